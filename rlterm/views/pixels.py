"""Pictures in quarter blocks, heat maps in half blocks, and sketches in dots."""

from functools import cache

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Cell, HeatMap, Picture, Sketch
from rlterm.core.words import brief
from rlterm.views.axes import extent
from rlterm.views.canvas import DIM, SHADES, TONES, Line, Room, captioned, centred, draw, measure, runs
from rlterm.views.dots import Dots

_SPECK = 16  # a colour with no more pixels than this is a ball or a bullet
_WALL = -1  # in place of a size, for a backdrop that few rows have
_GAP = "color(234)"  # where a heat map has no value
_QUARTERS = np.array([ord(block) for block in " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"])  # a bit for each, in reading order
_HASH = np.array([ord(" "), ord("#")])
_NONE = 1 << 15  # in place of a colour


def _fit(aspect: float, room: Room, caption: object) -> Room:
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
    objects = colors != usual[:, None]
    if 2 * width <= colors.shape[1]:  # or a thin object would often straddle two outputs, and look twice as wide
        inner = colors[:, 1:-1]
        objects[:, 1:-1] &= (inner != colors[:, :-2]) | (inner == colors[:, 2:])
    y, x = np.nonzero(objects)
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


@cache
def _style(pair: int) -> str:
    ink, ground = divmod(pair, 2 * _NONE)
    return " ".join([_color(ink)] * (ink != _NONE) + ["on", _color(ground)] * (ground != _NONE))


def _aspect(figure: Picture | Sketch) -> float:
    if isinstance(figure, Picture):
        return figure.aspect or float(figure.pixels.shape[1] / figure.pixels.shape[0])
    left, right, bottom, top = figure.bounds
    return (right - left) / (top - bottom)


@measure.register
def _size(figure: Picture | Sketch, room: Room) -> Cell:
    return _fit(_aspect(figure), room, "")[:2]


@draw.register
def _picture(picture: Picture, room: Room) -> list[Line]:
    """A cell has two colours: that of its smallest object, and that of what is most like a backdrop."""
    width, height = _fit(_aspect(picture), room, picture.caption)[:2]
    colors, sizes = (
        each.astype(np.int64).reshape(height, 2, width, 2).swapaxes(1, 2).reshape(height, width, 4)
        for each in shrink(picture.pixels, 2 * height, 2 * width)
    )
    order = np.where(sizes > 0, sizes, 1 << 30) * _NONE + colors
    ink, ground = order.min(axis=2) % _NONE, order.max(axis=2) % _NONE
    if room.colors <= 16:  # objects are drawn on nothing
        if 2 * np.sum(colors == 0) > colors.size:  # on a black backdrop, a black object is a gap, as among bricks
            sizes[colors == 0] = 0
        codes = _QUARTERS[(sizes > 0) @ (1, 2, 4, 8)] if room.unicode else _HASH[(sizes > 0).any(axis=2) * 1]
        codes[(codes == ord(" ")) & (sizes == _WALL).any(axis=2)] = ord("░")
        codes[((sizes > 0) & (sizes <= _SPECK)).any(axis=2)] = ord("●")
        ink, ground = np.where((sizes > 0).any(axis=2) & bool(room.colors), ink | 0x2108, _NONE), 0 * ink + _NONE
    elif room.unicode:
        inked = (_distance(colors, ink) < _distance(colors, ground)) @ (1, 2, 4, 8)
        codes, ink = _QUARTERS[inked], np.where(inked, ink, _NONE)
    else:
        codes, ink, ground = 0 * ink + ord(" "), 0 * ink + _NONE, ink
    return captioned(runs(codes, ink * 2 * _NONE + ground, _style), picture.caption, room)


def _distance(colors: Array, other: Array) -> Array:
    red, green, blue = (np.abs((colors >> shift & 31) - (other[..., None] >> shift & 31)) for shift in (10, 5, 0))
    return np.asarray(red + green + blue)


@draw.register
def _heat_map(heat: HeatMap, room: Room) -> list[Line]:
    (low, high), (rows, columns), ramp = extent([heat.values.ravel()]), heat.values.shape, room.ramp
    height = room.height - (room.height > 3)
    aspect = min(max(columns / rows, 0.75), 4)
    inner = (
        room.sized(room.width, height) if heat.glyphs is not None else _fit(aspect, room.sized(room.width, height), "")
    )
    halves = room.colors > 16 and room.unicode
    fine = halves and heat.glyphs is None
    down, across = _nearest(rows, inner.height * (1 + fine)), _nearest(columns, inner.width)
    values, steps = heat.values[np.ix_(down, across)], len(ramp) if room.colors else len(SHADES)
    levels = np.nan_to_num((values - low) / (high - low or 1) * steps).clip(0, steps - 1).astype(int)
    levels[np.isnan(values)] = steps
    if room.pointed:  # the entry nearest to it, of those on show
        row, column = (
            shown[np.abs(shown - at).argmin()] for shown, at in zip((down, across), room.pointed, strict=True)
        )
        levels[np.ix_(down == row, across == column)] = steps + 1
    if room.probing:
        lines = [[room.tagged([(" ", "")], y, x)[0] for x in across] for y in down[:: 1 + fine]]
    elif fine:
        grounds = [*(each.ground for each in ramp), _GAP, "color(201)"]
        pairs = levels[::2] * len(grounds) + levels[1::2]
        lines = runs(
            0 * pairs + ord("▀"), pairs, lambda n: f"{grounds[n // len(grounds)]} on {grounds[n % len(grounds)]}"
        )
    else:
        codes = np.array([ord(shade) for shade in (" " * steps if room.colors else SHADES) + " +"])[levels]
        if heat.glyphs is not None:
            glyphs = heat.glyphs.astype("U1").view(np.uint32)[np.ix_(down, across)]
            codes[:, ::2] = np.where(glyphs, glyphs, codes)[:, ::2]
        styles = [*(each.style for each in (ramp if room.colors else ramp * steps)), "", "bold reverse"]
        lines = runs(codes, levels, styles.__getitem__)
    if len(lines) < room.height:
        shades = [("▄", each.ground) if halves else (" ", each.style) for each in ramp[:: 1 + len(ramp) // 8]]
        shades = shades if room.colors else [(SHADES, "")]
        key: Line = [(f"{brief(low)} ", DIM), *shades, (f" {brief(high)}", DIM)]
        lines = centred(lines, max(inner.width, min(22, room.width)), 0)
        lines += centred([key], max(inner.width, min(22, room.width)), 0)
    return captioned(lines, heat.caption, room)


@draw.register
def _sketch(sketch: Sketch, room: Room) -> list[Line]:
    dots = Dots(_fit(_aspect(sketch), room, sketch.caption), sketch.bounds)
    for (points, tone), letter in zip(sketch.strokes, ".#*o+" * len(sketch.strokes), strict=False):
        dots.stroke(points, TONES[tone], letter)
    return captioned(dots.lines(), sketch.caption, room)
