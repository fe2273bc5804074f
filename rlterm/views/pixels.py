"""Pictures and heat maps in half blocks, two pixels to a cell, and sketches in dots."""

from functools import cache
from math import isnan

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import HeatMap, Picture, Sketch
from rlterm.core.words import compact
from rlterm.views.canvas import SHADES, TONES, Line, Room, captioned, draw, level, merged
from rlterm.views.dots import Dots

_SPECK = 16  # a colour with no more pixels than this is a ball or a bullet
_WALL = -1  # in place of a size, for a backdrop that few rows have
_GAP = "#3a3a3a"  # where a heat map has no value


def _fit(aspect: float, room: Room, caption: str) -> Room:
    """The largest part of the room with this shape, given that a cell is twice as tall as it is wide."""
    height = room.height - bool(caption and room.height > 5)
    width = min(room.width, round(2 * height * aspect))
    return room.sized(width, min(height, round(width / aspect / 2)))


def _nearest(size: int, count: int) -> Array:
    return (np.arange(count) * 2 + 1) * size // (2 * count)


def shrink(pixels: Array, height: int, width: int) -> tuple[Array, Array]:
    """15-bit colours, and for each the size of the object that it belongs to, or 0 or less for the backdrop.

    Sampling or averaging would lose a ball in most frames. So whatever differs from its row's usual colour
    counts as an object, and each output pixel goes to the rarest object in it. The backdrop is dimmed,
    so that a white ball still shows beside a white wall.
    """
    red, green, blue = np.moveaxis(pixels >> 3, -1, 0).astype(np.int16)
    colors = red << 10 | green << 5 | blue
    usual = np.sort(colors, axis=1)[:, colors.shape[1] // 2]
    rows, columns = _nearest(len(colors), height), _nearest(colors.shape[1], width)
    if height >= len(colors) and width >= colors.shape[1]:
        return colors[rows][:, columns], (colors != usual[:, None])[rows][:, columns] * colors.size
    dimmed = (usual >> 1 & 0x3DEF) + (usual >> 3 & 0x0C63)
    walls = _WALL * (np.bincount(usual)[usual] < len(usual) // 6)
    small, sizes = (np.repeat(each[rows, None], width, axis=1) for each in (dimmed, walls))
    y, x = np.nonzero(colors != usual[:, None])
    counts = np.bincount(colors[y, x])[colors[y, x]]
    order = np.argsort(-counts, kind="stable")
    y, x, counts = y[order], x[order], counts[order]
    # When enlarging along one axis, a pixel covers a run of outputs.
    for down in range(-(-height // len(colors))):
        for right in range(-(-width // colors.shape[1])):
            place = (
                np.minimum(y * height // len(colors) + down, height - 1),
                np.minimum(x * width // colors.shape[1] + right, width - 1),
            )
            small[place], sizes[place] = colors[y, x], counts
    return small, sizes


@cache
def _color(color: int) -> str:
    return "#" + "".join(f"{(color >> shift & 31) * 255 // 31:02x}" for shift in (10, 5, 0))


def _colored(top: int, bottom: int, top_size: int, bottom_size: int, room: Room) -> tuple[str, str]:
    if not room.unicode:  # one colour a cell: the smaller object's
        top = bottom = bottom if bottom_size > 0 and not 0 < top_size < bottom_size else top
    return (" ", f"on {_color(top)}") if top == bottom else ("▀", f"{_color(top)} on {_color(bottom)}")


def _plain(top: int, bottom: int, top_size: int, bottom_size: int, room: Room) -> tuple[str, str]:
    """With 16 colours or none, objects are drawn on nothing."""
    if 0 < top_size <= _SPECK or 0 < bottom_size <= _SPECK:
        return "●", "bold"
    if max(top_size, bottom_size) <= 0 and _WALL in (top_size, bottom_size):
        return "░", ""
    block = " ▀▄█"[(top_size > 0) + 2 * (bottom_size > 0)]
    brightened = (top if top_size > 0 else bottom) | 0x2108
    return block, _color(brightened) if room.colors and block != " " else ""


@draw.register
def _picture(picture: Picture, room: Room) -> list[Line]:
    height, width = picture.pixels.shape[:2]
    inner = _fit(picture.aspect or width / height, room, picture.caption)
    colors, sizes = (array.tolist() for array in shrink(picture.pixels, 2 * inner.height, inner.width))
    paint = _colored if room.colors > 16 else _plain
    rows = zip(colors[::2], colors[1::2], sizes[::2], sizes[1::2], strict=True)
    lines = [merged(paint(a, b, c, d, room) for a, b, c, d in zip(*row, strict=True)) for row in rows]
    return captioned(lines, picture.caption, room)


@draw.register
def _heat_map(heat: HeatMap, room: Room) -> list[Line]:
    known = heat.values[np.isfinite(heat.values)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    rows, columns = heat.values.shape
    inner = _fit(min(max(columns / rows, 0.75), 4), room, "caption")
    fine = room.colors > 16 and room.unicode and heat.glyphs is None
    part = np.ix_(_nearest(rows, inner.height * (1 + fine)), _nearest(columns, inner.width))
    values = heat.values[part].tolist()
    lines: list[Line] = []
    if fine:
        backs = [[_GAP if isnan(v) else room.heat(v, low, high).partition(" on ")[2] for v in row] for row in values]
        for tops, bottoms in zip(backs[::2], backs[1::2], strict=True):
            lines.append(merged(("▀", f"{a} on {b}") for a, b in zip(tops, bottoms, strict=True)))
    else:
        glyphs = np.full(heat.values.shape, "")[part] if heat.glyphs is None else heat.glyphs[part]
        for row, signs in zip(values, glyphs.tolist(), strict=True):
            shades = [" " if room.colors else SHADES[level(value, low, high, len(SHADES))] for value in row]
            cells = zip(signs, shades, row, strict=True)
            lines.append(merged((sign or shade, room.heat(value, low, high)) for sign, shade, value in cells))
    return captioned(lines, f"{heat.caption}  {compact(low, 5)} to {compact(high, 5)}".strip(), room)


@draw.register
def _sketch(sketch: Sketch, room: Room) -> list[Line]:
    left, right, bottom, top = sketch.bounds
    dots = Dots(_fit((right - left) / (top - bottom), room, sketch.caption), sketch.bounds)
    for (points, tone), letter in zip(sketch.strokes, ".#*o+" * len(sketch.strokes), strict=False):
        dots.stroke(points, TONES[tone], letter)
    return captioned(dots.lines(), sketch.caption, room)
