"""Placing figures: in frames, side by side, and stacked."""

from dataclasses import replace
from itertools import accumulate, zip_longest

from rlterm.core.figures import Bars, Board, Cell, Chart, Field, Figure, HeatMap, Note, Picture, Sheet, Sketch, Stack
from rlterm.core.words import printable
from rlterm.views.canvas import DIM, Line, Room, breadth, centred, clipped, draw, fits, fitted, length, measure

Drawing = Board | Field | Picture | HeatMap | Sketch
_FOCUSED = "bold yellow"


def leaves(figure: Figure) -> list[Figure]:
    """The figures that a stack is made of, or else the figure itself."""
    return [leaf for part in figure.parts for leaf in leaves(part)] if isinstance(figure, Stack) else [figure]


def _beside(columns: list[list[Line]]) -> list[Line]:
    widths = [breadth(column) + 2 * (column is not columns[-1]) for column in columns]
    rows = zip_longest(*columns, fillvalue=[])
    return [[span for line, width in zip(row, widths, strict=True) for span in fitted(line, width)] for row in rows]


def _is_drawing(figure: Figure) -> bool:
    return all(isinstance(leaf, Drawing) for leaf in leaves(figure))


def _inside(figure: Figure, room: Room) -> tuple[Room, int]:
    """The room within a frame, and the padding at its sides."""
    pad = 0 if _is_drawing(figure) else 1
    return room.sized(room.width - 2 - 2 * pad, room.height - 2), pad


def framed_size(figure: Figure, room: Room) -> Cell:
    inner, pad = _inside(figure, room)
    width, height = measure(figure, inner)
    return min(room.width, max(width + 2 + 2 * pad, 18)), height + 2


def fits_framed(figure: Figure, room: Room) -> bool:
    return fits(figure, _inside(figure, room)[0])


def boxed(figure: Figure, room: Room, snug: bool = False, focused: bool = False) -> list[Line]:
    """A figure in a frame that fills the room, with its caption in the foot. A `snug` frame is only as wide as it."""
    (inner, pad), title, caption = _inside(figure, room), figure.title, ""
    if isinstance(figure, Drawing) and figure.caption:
        figure, caption = replace(figure, caption=""), figure.caption
    lines = draw(figure, inner)
    if len(lines) > inner.height:
        first = max(0, min(room.pan[0], len(lines) - inner.height))
        hidden = len(lines) - first - inner.height
        lines, caption = lines[first : first + inner.height], f"{hidden} more ↓" if hidden else f"{first} more ↑"
    words = max(len(title), len(caption)) + 4 - 2 * pad
    width = min(inner.width, max(breadth(lines), words)) if snug else inner.width
    if _is_drawing(figure) or isinstance(figure, Bars) or getattr(figure, "centred", False):
        lines = centred(lines, width, inner.height)
    span, style = width + 2 * pad, _FOCUSED if focused else DIM

    def edge(corners: str, text: str, text_style: str) -> Line:
        shown = clipped([(f" {printable(text)} " * bool(text), text_style)], span - 1)
        return [(corners[0] + "─", style), *shown, ("─" * (span - 1 - length(shown)) + corners[1], style)]

    left, right = ("│" + " " * pad, style), (" " * pad + "│", style)
    body = ([left, *fitted(line, width), right] for line in lines + [[]] * (inner.height - len(lines)))
    return [edge("╭╮", title, "bold reverse" if focused else "bold"), *body, edge("╰╯", caption, "")]


def _titled(figure: Figure, room: Room) -> list[Line]:
    if not figure.title:
        return draw(figure, room)
    return [[(printable(figure.title), "bold")], *draw(figure, room.sized(room.width, room.height - 1))]


def _share(stack: Stack, room: Room) -> Room:
    return room.sized((room.width + 2) // len(stack.parts) - 2, room.height)


@measure.register
def _stack_size(stack: Stack, room: Room) -> Cell:
    if not (stack.across and stack.parts):
        return room.width, room.height
    heads = [bool(part.title or getattr(part, "caption", "")) for part in stack.parts]
    sizes = [measure(part, _share(stack, room.sized(room.width, room.height - max(heads)))) for part in stack.parts]
    if any(height + max(heads) >= room.height for _, height in sizes):  # its captions may have to go
        sizes = [measure(part, _share(stack, room)) for part in stack.parts]
    return sum(width + 2 for width, _ in sizes) - 2, min(room.height, max(height for _, height in sizes) + max(heads))


@fits.register
def _stack_fits(stack: Stack, room: Room) -> bool:
    return not stack.across or all(fits(part, _share(stack, room)) for part in stack.parts)


@draw.register
def _stack(stack: Stack, room: Room) -> list[Line]:
    firsts = accumulate((len(leaves(part)) for part in stack.parts), initial=room.part)
    rooms = [room._replace(part=first) for first in firsts]
    if stack.across:
        columns: list[list[Line]] = []
        for i, part in enumerate(stack.parts):
            left = room.width - sum(breadth(column) + 2 for column in columns)
            width = _share(stack, room).width if _is_drawing(stack) else (left + 2) // (len(stack.parts) - i) - 2
            columns.append([clipped(line, width) for line in _titled(part, rooms[i].sized(width, room.height))])
        return _beside(columns)
    # Text takes the lines that it needs, and pictures and plots share the rest.
    rooms = [each._replace(pan=(0, 0)) for each in rooms]
    text = {
        i: _titled(part, rooms[i].sized(room.width, len(part.values) if isinstance(part, Bars) else room.height))
        for i, part in enumerate(stack.parts)
        if isinstance(part, Note | Sheet | Bars)
    }
    spare = room.height - sum(map(len, text.values()))
    least = 11 if any(isinstance(part, Chart) for part in stack.parts) and (text or room.height > 14) else 6
    height = max(least, spare // max(1, len(stack.parts) - len(text)))
    parts = (
        text[i] if i in text else _titled(part, rooms[i].sized(room.width, height))
        for i, part in enumerate(stack.parts)
    )
    return [line for part in parts for line in part]
