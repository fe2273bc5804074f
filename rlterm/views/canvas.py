"""Styled lines, the room that they must fit, and the colours that a terminal can show."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import singledispatch
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import numpy as np
from rich.cells import cell_len, set_cell_size

from rlterm.core.arrays import Array
from rlterm.core.figures import Cell, Figure, Phrase
from rlterm.core.words import printable

Span: TypeAlias = tuple[str, str]  # text and a Rich style; never markup
Line: TypeAlias = list[Span]

TONES = {"": "", "strong": "bold", "dim": "bright_black", "marked": "bold reverse yellow", "accent": "yellow"}
TONES |= {"good": "green", "warn": "bold yellow", "bad": "red", "cool": "cyan", "violet": "magenta"}
TONES |= {"state": "bold color(208)", "next": "bold color(171)"}
DIM = TONES["dim"]
SHADES = " ░▒▓█"
_MAYBE_WIDE = re.compile("[^ -~\u00a0-\u00ac\u00ae-\u017f\u0391-\u03c9′…\u2190-\u22ff\u2500-\u25fc\u2800-\u28ff]")
_FAINT = {"color(231)": "color(250)", "color(16)": "color(238)", "color(250)": "color(246)"}
TAG = "\0"  # in a style, before the spot that the span shows


class Paint(NamedTuple):
    """The colours of text and of what is behind it."""

    ink: str = ""
    ground: str = ""

    @property
    def style(self) -> str:
        return f"{self.ink} on {self.ground}" if self.ground else self.ink

    @property
    def faint(self) -> str:
        """A style for lesser text."""
        return f"{_FAINT.get(self.ink, self.ink)} on {self.ground}" if self.ground else self.ink


def paint(ink: int, ground: int) -> Paint:
    return Paint(f"color({ink})", f"color({ground})")


# Dark blue through green to yellow, rising in lightness so that it reads in grey too.
_HEAT = [paint(231, n) for n in (236, 17, 18, 19, 25, 24, 30, 29)]
_HEAT += [paint(16, n) for n in (35, 71, 77, 113, 149, 185, 227)]
_HEAT_16 = [paint(15, 0), paint(15, 4), paint(0, 6), paint(0, 2), paint(0, 3)]


class Spot(NamedTuple):
    """A place that the cursor can be. `part` counts through the figures in a stack."""

    part: int
    row: int
    column: int


class Room(NamedTuple):
    width: int
    height: int
    colors: int = 256  # 0, 16, or 256 for that many or more
    unicode: bool = True
    pan: tuple[int, int] = (0, 0)  # rows and columns scrolled
    zoomed: bool = False  # the other way to show a large map: whole if it scrolls, close if it is whole
    cursor: Spot | None = None
    part: int = 0  # of a stack, that is being drawn
    probing: bool = False  # whether spans are to say which spot they show, so that a click can find it

    def sized(self, width: int, height: int) -> "Room":
        return Room(max(width, 1), max(height, 1), *self[2:])

    @property
    def ramp(self) -> list[Paint]:
        return _HEAT if self.colors > 16 else _HEAT_16 if self.colors else [Paint()]

    def heat(self, value: float, low: float, high: float) -> Paint:
        return self.ramp[level(value, low, high, len(self.ramp))]

    @property
    def pointed(self) -> Cell | None:
        """The cell of this figure that the cursor is on."""
        return self.cursor[1:] if self.cursor and self.cursor.part == self.part else None

    def tagged(self, line: Line, row: int, column: int = 0) -> Line:
        if not self.probing:
            return line
        return [(text, f"{style}{TAG}{self.part} {row} {column}") for text, style in line]

    def tagged_across(self, line: Line, row: int, columns: int) -> Line:
        """A line whose width stands for so many columns."""
        if not self.probing:
            return line
        width = length(line)
        return [self.tagged([(" ", "")], row, x * columns // width)[0] for x in range(width)]


@singledispatch
def draw(figure: Figure, room: Room) -> list[Line]:
    """A figure as lines. It may leave room unused; what it oversteps is cut by whoever places it."""
    raise NotImplementedError(type(figure))


@singledispatch
def measure(figure: Figure, room: Room) -> tuple[int, int]:
    """The width and height that a figure would make use of, found without drawing it."""
    return room.width, room.height


@singledispatch
def fits(figure: Figure, room: Room) -> bool:
    """Whether it can be drawn as it is meant to be, and not cropped, shrunk or wrapped."""
    return True


def level(value: float, low: float, high: float, levels: int) -> int:
    share = (value - low) / (high - low) if high > low else 0
    return min(max(int(share * levels), 0), levels - 1) if math.isfinite(share) else 0


def span(phrase: Phrase) -> Span:
    text, tone = (phrase, "") if isinstance(phrase, str) else phrase
    return printable(text), TONES[tone]


def length(line: Line) -> int:
    text = "".join([text for text, _ in line])
    return cell_len(text) if _MAYBE_WIDE.search(text) else len(text)


def breadth(lines: Iterable[Line]) -> int:
    return max(map(length, lines), default=0)


def fitted(line: Line, width: int, indent: int = 0) -> Line:
    """Exactly `width` cells, padded, or cut with an ellipsis."""
    line = [(" " * indent, ""), *line] if indent else line
    spare = width - length(line)
    if spare >= 0:
        return [*line, (" " * spare, "")] if spare else line
    kept: Line = []
    for text, style in line:
        if cell_len(text) >= width:
            return [*kept, (set_cell_size(text, width - 1) + "…", style)] if width > 0 else kept
        kept.append((text, style))
        width -= cell_len(text)
    return kept


def merged(line: Iterable[Span]) -> Line:
    """Neighbours of one style as one span, which saves most of a picture's bytes."""
    return [("".join([text for text, _ in run]), style) for style, run in groupby(line, itemgetter(1))]


def runs(codes: Array, inks: Array, style: Callable[[int], str]) -> list[Line]:
    """Lines from each cell's code point and a number that stands for its style."""
    texts = np.ascontiguousarray(codes, np.uint32).view(f"U{codes.shape[1]}")[:, 0].tolist()
    starts = np.ones(inks.shape, bool)
    starts[:, 1:] = inks[:, 1:] != inks[:, :-1]
    rows, columns = (places.tolist() for places in np.nonzero(starts))
    lines: list[Line] = [[] for _ in texts]
    for row, start, end, ink in zip(rows, columns, [*columns[1:], 0], inks[starts].tolist(), strict=True):
        lines[row].append((texts[row][start : end or None], style(ink)))
    return lines


def clipped(line: Line, width: int) -> Line:
    return line if length(line) <= width else fitted(line, width)


def centred(lines: Sequence[Line], width: int, height: int) -> list[Line]:
    indent = max(0, (width - breadth(lines)) // 2)
    return [[] for _ in range((height - len(lines)) // 2)] + [[(" " * indent, ""), *line] for line in lines]


def captioned(lines: list[Line], caption: str, room: Room) -> list[Line]:
    if not caption or len(lines) >= room.height:
        return lines
    text = clipped([(printable(caption), DIM)], room.width)
    width = max(breadth(lines), length(text))
    return centred(lines, width, 0) + centred([text], width, 0)


def window(size: int, shown: int, centre: int) -> range:
    """`shown` of `size` places, with `centre` as near the middle as the edges allow."""
    first = max(0, min(centre - shown // 2, size - shown))
    return range(first, min(size, first + max(shown, 1)))
