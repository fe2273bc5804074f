"""A figure as something to print: plain with `str`, styled through Rich, and as HTML in Jupyter."""

import shutil
from collections.abc import Iterator

from rich.console import Console, ConsoleOptions
from rich.jupyter import JupyterMixin
from rich.segment import Segment
from rich.style import Style

from rlterm.core.figures import Bars, Board, Explanation, Field, Figure, Note, Sheet, Stack, Tone
from rlterm.views.canvas import Line, Room, draw, fitted, length
from rlterm.views.layout import boxed, leaves

PRINTED_HEIGHT = 20


def printed(figure: Figure, room: Room) -> list[Line]:
    """A figure in the flow of other output: as tall as it needs, and framed if it has a title."""
    room = room.sized(room.width, min(room.height, PRINTED_HEIGHT))
    if isinstance(figure, Bars):
        room = room.sized(room.width, len(figure.values) + 2 * bool(figure.title))
    if tables := [len(leaf.row_labels) for leaf in leaves(figure) if isinstance(leaf, Field)]:
        room = room.sized(room.width, max(room.height, max(tables) + 4))  # a labelled table prints whole
    if not figure.title:
        return [fitted(line, min(length(line), room.width)) for line in draw(figure, room)]
    needed = len(draw(figure, room.sized(room.width - 4, room.height - 2)))
    prose = isinstance(figure, Note | Sheet | Stack | Explanation | Bars)
    return boxed(
        figure,
        room.sized(room.width, 2 + (needed if prose else min(needed + isinstance(figure, Board), room.height - 2))),
        snug=True,
    )


def segments(figure: Figure, room: Room) -> Iterator[Segment]:
    for line in printed(figure, room):
        yield from (Segment(text, Style.parse(style)) for text, style in line)
        yield Segment.line()


class Shown(JupyterMixin):
    """A result that prints as its figure."""

    __slots__ = ()

    def figure(self) -> Figure:
        raise NotImplementedError

    def brief(self) -> Figure:
        """The figure, less what the app's panels already show."""
        return self.figure()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        colors = {None: 0, "standard": 16}.get(console.color_system, 256)
        return segments(self.figure(), Room(options.max_width, PRINTED_HEIGHT, colors))

    def __repr__(self) -> str:
        lines = printed(self.figure(), Room(max(80, shutil.get_terminal_size().columns), PRINTED_HEIGHT, colors=0))
        return "\n".join("".join(text for text, _ in line).rstrip() for line in lines)


class View(Shown):
    def __init__(self, figure: Figure) -> None:
        self._figure = figure

    def figure(self) -> Figure:
        return self._figure


def message(text: str, tone: Tone = "") -> View:
    return View(Note([(line, tone) for line in text.splitlines()]))
