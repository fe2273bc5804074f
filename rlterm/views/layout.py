"""Placing figures: in boxes, side by side, stacked, and on the main screen."""

from collections.abc import Sequence
from itertools import zip_longest

from rlterm.core.figures import (
    Bars,
    Board,
    Chart,
    Dashboard,
    Field,
    Figure,
    HeatMap,
    Note,
    Picture,
    Sheet,
    Sketch,
    Stack,
)
from rlterm.core.words import printable
from rlterm.views.canvas import DIM, Line, Room, breadth, centred, draw, fitted, length

_CURVES_WIDTH = 20  # the least that leaves sparklines readable


def beside(*columns: list[Line], gap: int = 0) -> list[Line]:
    widths = [breadth(column) + gap for column in columns]
    rows = zip_longest(*columns, fillvalue=[])
    return [[span for line, width in zip(row, widths, strict=True) for span in fitted(line, width)] for row in rows]


def boxed(figure: Figure, room: Room, snug: bool = False) -> list[Line]:
    """A figure in a titled frame that fills the room. A `snug` frame is only as wide as the figure."""
    pad = 0 if isinstance(figure, Picture | Field | Board) else 1
    inner = room.sized(room.width - 2 - 2 * pad, room.height - 2)
    lines = draw(figure, inner)
    if len(lines) > inner.height:
        first = max(0, min(room.pan[0], len(lines) - inner.height))
        hidden = len(lines) - first - inner.height
        lines = lines[first : first + inner.height]
    else:
        hidden = 0
    title = f" {printable(figure.title)} " if figure.title else ""
    width = min(inner.width, max(breadth(lines), len(title) + 2 - 2 * pad)) if snug else inner.width
    if isinstance(figure, Board | Field | Picture | HeatMap | Sketch | Bars) or getattr(figure, "centred", False):
        lines = centred(lines, width, inner.height)
    span = width + 2 * pad
    heading = fitted([(title, "bold")], min(length([(title, "")]), span - 1))
    edge, more = ("│" + " " * pad, DIM), f" {hidden} more ↓ " if hidden and span > 14 else ""
    return [
        [("╭─", DIM), *heading, ("─" * (span - 1 - length(heading)) + "╮", DIM)],
        *([edge, *fitted(line, width), (edge[0][::-1], DIM)] for line in lines + [[]] * (inner.height - len(lines))),
        [("╰" + more.rjust(span, "─") + "╯", DIM)],
    ]


def _titled(figure: Figure, room: Room) -> list[Line]:
    if not figure.title:
        return draw(figure, room)
    return [[(printable(figure.title), "bold")], *draw(figure, room.sized(room.width, room.height - 1))]


@draw.register
def _stack(stack: Stack, room: Room) -> list[Line]:
    if stack.across:
        columns: list[list[Line]] = []
        for i, part in enumerate(stack.parts):
            left = room.width - sum(breadth(column) + 2 for column in columns)
            share = room.sized(left // (len(stack.parts) - i) - 2, room.height)
            columns.append([fitted(line, min(length(line), share.width)) for line in _titled(part, share)])
        return beside(*columns, gap=2)
    # Text takes the lines that it needs, and pictures and plots share the rest.
    still = room._replace(pan=(0, 0))
    text = {i: _titled(part, still) for i, part in enumerate(stack.parts) if isinstance(part, Note | Sheet | Bars)}
    spare = room.height - sum(map(len, text.values()))
    least = 11 if any(isinstance(part, Chart) for part in stack.parts) else 6
    share = still.sized(room.width, max(least, spare // max(1, len(stack.parts) - len(text))))
    return [line for i, part in enumerate(stack.parts) for line in (text[i] if i in text else _titled(part, share))]


def _row(figures: Sequence[Figure], room: Room) -> list[Line]:
    """Boxes side by side. Each is as wide as it needs, within its share, and the last takes what is left."""
    columns: list[list[Line]] = []
    for i, figure in enumerate(figures):
        left, later = room.width - sum(map(breadth, columns)), len(figures) - 1 - i
        share = left * 27 // 100 if isinstance(figure, Board) else left * 2 // 5
        if later == 1:
            share = left - max(_CURVES_WIDTH, left // 4) if isinstance(figure, Field) else left * 11 // 20
        columns.append(boxed(figure, room.sized(share if later else left, room.height), snug=later > 0))
    return beside(*columns)


@draw.register
def _dashboard(board: Dashboard, room: Room) -> list[Line]:
    if room.height < 4:
        return []
    top = list(board.top if room.width >= 60 else board.top[:2])
    if isinstance(top[0], Picture) and len(top) > 1:  # a game gets the full height
        game = boxed(top[0], room.sized(room.width * (10 if board.why else 13) // 20, room.height), snug=True)
        rest = room.sized(room.width - breadth(game), room.height)
        return beside(game, _column(top[1:], board, rest, stacked=rest.width < 60))
    return _column(top, board, room, stacked=False)


def _column(top: list[Figure], board: Dashboard, room: Room, stacked: bool) -> list[Line]:
    why: list[Line] = []
    if board.why and room.height >= 11:
        needed = len(draw(board.why, room.sized(room.width - 4, room.height)))
        why = boxed(board.why, room.sized(room.width, 2 + min(max(3, needed), room.height // 3)))
    height = room.height - len(why)
    if stacked:
        first = min(len(draw(top[0], room)) + 2, height // 2) if height >= 9 and len(top) > 1 else height
        rest = boxed(top[1], room.sized(room.width, height - first)) if first < height else []
        return boxed(top[0], room.sized(room.width, first)) + rest + why
    if height < 26 or not board.more:
        return _row(top, room.sized(room.width, height)) + why
    lower = height * 2 // 5
    more = [make() for make in board.more[: max(1, room.width // 50)]]
    return _row(top, room.sized(room.width, height - lower)) + why + _row(more[::-1], room.sized(room.width, lower))
