"""One cell of a map: a coloured tile with a name, a sign in its corner, and a few lines of text."""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

from rlterm.core.figures import Tone
from rlterm.views.canvas import DIM, TONES, Line, Paint, Room, Span, clipped, length, merged, paint

Text: TypeAlias = tuple[Span, ...]  # a style here is added to the tile's own

FLOOR, CHECKED, VISITED, WALL = paint(250, 237), paint(250, 236), paint(250, 239), paint(16, 244)
_TONED = {"good": paint(231, 28), "bad": paint(231, 124), "violet": paint(231, 54), "warn": paint(231, 94)}
_BY_SIGN = {"█": (WALL, ""), "○": (paint(217, 52), "hole"), "▒": (paint(217, 88), "cliff"), "·": (FLOOR, "")}
_BY_SIGN |= {"G": (_TONED["good"], "goal"), "S": (FLOOR, "start")}
_CHIPS = {"state": paint(16, 208), "next": paint(16, 171), "cursor": paint(16, 231), "plain": paint(16, 229)}
_CHIPS |= {"first": paint(16, 117), "second": paint(231, 95)}
_GAP_FROM = 5  # rows in a tile, at which one of them can go to the gap below it


class Tile(NamedTuple):
    paint: Paint
    body: tuple[Text, ...] = ()
    name: Span = ("", "")
    corner: Span = ("", "")
    fence: bool = False
    solid: bool = False  # a wall
    joined: bool = False  # with no gap: rows of tiles one line high would look like stripes


def chip(kind: str, room: Room) -> Paint:
    """Colours that stand out from any tile."""
    return _CHIPS[kind] if room.colors else Paint("reverse")


def is_lined(room: Room) -> bool:
    """Without many colours and block characters, lines part the tiles."""
    return room.colors <= 16 or not room.unicode


def body_rows(height: int) -> int:
    return max(1, height - 1 - (height >= _GAP_FROM))


def terrain(text: str, tone: Tone, width: int, room: Room) -> Tile:
    """A tile of the map itself. The usual signs are spelt out where there is room."""
    colors, word = _BY_SIGN.get(text, (_TONED.get(tone, FLOOR), ""))
    colors = _TONED.get(tone, colors) if text.isalpha() else colors
    if text.isalpha() and tone != ("good" if text == "G" else ""):
        colors, word = _TONED.get(tone, FLOOR), ""
    if text == "█":
        return Tile(Paint(DIM if room.colors else "") if is_lined(room) else WALL, solid=True)
    shown = word if 0 < len(word) <= width else text if len(text) <= width else text.split()[0]
    if tone == "marked":
        return Tile(chip("state", room), (((shown, "bold"),),))
    if room.colors > 16:
        blank = text == "·"
        return Tile(colors, () if blank else (((shown, "color(117)" if colors is FLOOR and tone == "cool" else ""),),))
    plain, colors = colors is FLOOR or not room.colors, colors._replace(ink="bright_white")
    return Tile(Paint(TONES[tone] if room.colors else "") if plain else colors, (((shown, ""),),))


@lru_cache(maxsize=4096)
def painted(tile: Tile, width: int, height: int, lined: bool) -> list[Line]:
    """`width` includes any gap on the right."""
    inner, style = width - (width > 1 and (tile.fence or not tile.joined)), tile.paint.style
    gap: Line = [("┃", "bold") if tile.fence else ("│", DIM) if lined and height > 1 else (" ", "")] * (width > inner)
    if tile.solid and lined:
        return [[("█" * inner, style), *gap]] * height

    def row(text: Text) -> Line:
        line = clipped([(part, f"{style} {extra}".strip()) for part, extra in text], inner)
        spare = inner - length(line)
        return merged([(" " * (spare // 2), style), *line, (" " * (spare - spare // 2), style), *gap])

    rows = body_rows(height)
    above = max(0, rows - len(tile.body) - (height > 3 and rows % 2 == 0)) // 2
    lines = [row(text) for text in ((),) * above + tile.body[:rows]]
    lines += [row(())] * (height - 1 - len(lines) - (height >= _GAP_FROM and not lined)) if height > 1 else []
    if height == 1:
        return lines or [row(())]

    (name, name_style), (corner, corner_style) = tile.name, tile.corner
    corner = corner if len(corner) <= inner else ""
    name = name if len(name) + len(corner) <= inner else ""
    filler = ("─", DIM) if lined else (" ", style) if height >= _GAP_FROM else ("▇", tile.paint.ground)
    head = [
        (name, name_style or (DIM if lined else tile.paint.faint)),
        (filler[0] * (inner - len(name) - len(corner)), filler[1]),
    ]
    head += [(corner, corner_style or style), *([("┼", DIM)] if lined and not tile.fence else gap)]
    foot: list[Line] = [[("▀" * inner, tile.paint.ground), *gap]] * (height >= _GAP_FROM and not lined)
    return [[span for span in head if span[0]], *lines, *foot]
