"""Painting styled lines, and only the parts of them that changed."""

from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from rlterm.link import terminal
from rlterm.link.wire import Line

_style = lru_cache(maxsize=4096)(Style.parse)


def strip(line: Line) -> Strip:
    return Strip([Segment(text, _style(style)) for text, style in line if text])


def _cells(line: Line) -> list[tuple[str, str]]:
    return [(letter, style) for text, style in line for letter in text]


class Lines(Widget):
    ALLOW_SELECT = False

    class Resized(Message):
        def __init__(self, lines: "Lines") -> None:
            super().__init__()
            self.lines = lines

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []

    def paint(self, lines: list[Line]) -> int:
        """Show these lines. Returns about how many bytes that sends to the terminal."""
        old, self.lines, sent = self.lines, lines, 0
        for y in range(max(len(old), len(lines))):
            before, after = (each[y] if y < len(each) else [] for each in (old, lines))
            if before == after:
                continue
            was, now = _cells(before), _cells(after)
            start, end = 0, self.size.width
            if len(was) == len(now) == cell_len("".join(text for text, _ in after)):
                changed = [x for x, (a, b) in enumerate(zip(was, now, strict=True)) if a != b] or [0]
                start, end = changed[0], changed[-1] + 1
            self.refresh(Region(start, y, end - start, 1))
            part = now[start:end]
            sent += 10 + 2 * len(part) + 24 * sum(a[1] != b[1] for a, b in zip([("", "?"), *part], part, strict=False))
        return sent

    def on_resize(self) -> None:
        self.post_message(self.Resized(self))

    def render_line(self, y: int) -> Strip:
        return strip(self.lines[y] if y < len(self.lines) else []).adjust_cell_length(self.size.width, Style())


class Legible(LineFilter):
    """Keeps everything on screen within an ASCII locale, Textual's own widgets included."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(terminal.legible(text), style, control) for text, style, control in segments]
