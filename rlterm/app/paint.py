"""Painting styled lines, and only the parts of them that changed."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, zip_longest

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

_WORTH_SKIPPING = 3  # unchanged cells, that cost more to send than a jump over them
_style = lru_cache(maxsize=4096)(Style.parse)


def strip(line: Line) -> Strip:
    return Strip([Segment(text, _style(style)) for text, style in line if text])


def _placed(line: Line) -> dict[int, tuple[str, str]]:
    """Each span, by the column that it starts in."""
    starts = accumulate((cell_len(text) for text, _ in line), initial=0)
    return {start: (text, style) for start, (text, style) in zip(starts, line, strict=False) if text}


def _changes(before: Line, after: Line, width: int) -> Iterator[tuple[int, int]]:
    """Where each change starts and ends."""
    was, end = _placed(before), 0
    for start, (text, style) in _placed(after).items():
        (old, old_style), end = was.get(start, ("", "")), start + cell_len(text)
        if old_style != style or not len(old) == len(text) == end - start:
            yield start, end
        elif old != text:
            changed = [x for x, (a, b) in enumerate(zip(old, text, strict=True)) if a != b]
            yield start + changed[0], start + changed[-1] + 1
    if end < width:
        yield end, width


class Lines(Widget):
    ALLOW_SELECT = False

    class Resized(Message):
        def __init__(self, lines: "Lines") -> None:
            super().__init__()
            self.lines = lines

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []

    def paint(self, lines: list[Line]) -> None:
        old, self.lines, regions = self.lines, lines, list[Region]()
        for y, (before, after) in enumerate(zip_longest(old, lines, fillvalue=list[tuple[str, str]]())):
            for start, end in _changes(before, after, self.size.width) if before != after else ():
                if regions and regions[-1].y == y and start <= regions[-1].right + _WORTH_SKIPPING:
                    start = regions.pop().x
                regions.append(Region(start, y, end - start, 1))
        if regions:
            self.refresh(*regions)

    def on_resize(self) -> None:
        self.post_message(self.Resized(self))

    def render_line(self, y: int) -> Strip:
        return strip(self.lines[y] if y < len(self.lines) else []).adjust_cell_length(self.size.width, Style())


class Legible(LineFilter):
    """Keeps everything on screen within an ASCII locale, Textual's own widgets included."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(terminal.legible(text), style, control) for text, style, control in segments]
