"""Styled lines, the room that they must fit, and the colours that a terminal can show."""

import math
from collections.abc import Iterable, Sequence
from functools import singledispatch
from itertools import groupby
from typing import NamedTuple, TypeAlias

from rich.cells import cell_len, set_cell_size

from rlterm.core.figures import Figure, Phrase
from rlterm.core.words import printable

Span: TypeAlias = tuple[str, str]  # text and a Rich style; never markup
Line: TypeAlias = list[Span]

TONES = {"": "", "strong": "bold", "dim": "bright_black", "marked": "bold reverse yellow", "accent": "yellow"}
TONES |= {"good": "green", "warn": "bold yellow", "bad": "red", "cool": "cyan", "violet": "magenta"}
DIM = TONES["dim"]
SHADES = " ░▒▓█"

# Dark blue through green to yellow, rising in lightness so that it reads in grey too.
_HEAT = [f"color(231) on color({n})" for n in (234, 17, 18, 19, 25, 24, 30, 29)]
_HEAT += [f"color(16) on color({n})" for n in (35, 71, 77, 113, 149, 185, 227)]
_HEAT_16 = ["bright_white on black", "bright_white on blue", "black on cyan", "black on green", "black on yellow"]


class Room(NamedTuple):
    width: int
    height: int
    colors: int = 256  # 0, 16, or 256 for that many or more
    unicode: bool = True
    pan: tuple[int, int] = (0, 0)  # rows and columns scrolled
    zoomed: bool = False  # the other way to show a large map: whole if it scrolls, close if it is whole

    def sized(self, width: int, height: int) -> "Room":
        return self._replace(width=max(width, 1), height=max(height, 1))

    def heat(self, value: float, low: float, high: float) -> str:
        if not self.colors:
            return ""
        ramp = _HEAT if self.colors > 16 else _HEAT_16
        return ramp[level(value, low, high, len(ramp))]


@singledispatch
def draw(figure: Figure, room: Room) -> list[Line]:
    """A figure as lines. It may leave room unused; what it oversteps is cut by whoever places it."""
    raise NotImplementedError(type(figure))


def level(value: float, low: float, high: float, levels: int) -> int:
    share = (value - low) / (high - low) if high > low else 0
    return min(max(int(share * levels), 0), levels - 1) if math.isfinite(share) else 0


def span(phrase: Phrase) -> Span:
    text, tone = (phrase, "") if isinstance(phrase, str) else phrase
    return printable(text), TONES[tone]


def length(line: Line) -> int:
    return sum(cell_len(text) for text, _ in line)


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
    return [("".join(text for text, _ in run), style) for style, run in groupby(line, lambda each: each[1])]


def centred(lines: Sequence[Line], width: int, height: int) -> list[Line]:
    indent = max(0, (width - breadth(lines)) // 2)
    return [[] for _ in range((height - len(lines)) // 2)] + [[(" " * indent, ""), *line] for line in lines]


def captioned(lines: list[Line], caption: str, room: Room) -> list[Line]:
    if not caption or len(lines) >= room.height:
        return lines
    text = fitted([(printable(caption), DIM)], min(room.width, cell_len(caption)))
    width = max(breadth(lines), length(text))
    return centred(lines, width, 0) + centred([text], width, 0)


def window(size: int, shown: int, centre: int) -> range:
    """`shown` of `size` places, with `centre` as near the middle as the edges allow."""
    first = max(0, min(centre - shown // 2, size - shown))
    return range(first, min(size, first + max(shown, 1)))
