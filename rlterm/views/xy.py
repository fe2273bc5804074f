"""Plots of one quantity against another, point by point."""

import math

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Plot
from rlterm.core.words import brief, number, printable
from rlterm.views.canvas import DIM, Line, Room, draw
from rlterm.views.dots import Dots
from rlterm.views.plots import COLORS
from rlterm.views.text import wrapped

_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_MARGIN = 8


@draw.register
def _plot(plot: Plot, room: Room) -> list[Line]:
    series = [each for each in plot.series if len(each.steps)][: len(_LETTERS)]
    several, best = len(series) > 1, series[0].best if series else None
    keys: Line = [
        (f"{_LETTERS[i]} {printable(each.name)}".replace(" ", "\u00a0") + "   ", COLORS[i % len(COLORS)])
        for i, each in enumerate(series * several)
    ]
    keys += [] if best is None else [(f"┈\u00a0{number(best, 4)}", DIM)]
    legend = wrapped(keys, room.width) if keys else []
    heading: list[Line] = [[(printable(plot.y_label), DIM)]] if plot.y_label else []
    area = room.sized(room.width - _MARGIN, room.height - 2 - len(legend) - len(heading))

    xs = [_scaled(each.steps, plot.log_x) for each in series]
    ys = [_scaled(each.values, plot.log_y) for each in series]
    level = _scaled(np.array([] if best is None else [best]), plot.log_y)
    left, right = _extent(xs)
    low, high = _extent([*ys, level] if plot.y_range is None else [_scaled(np.array(plot.y_range), plot.log_y)])
    dots = Dots(area, (left, right, low, high))
    for y in level:
        dots.stroke(np.c_[np.linspace(left, right, area.width), np.full(area.width, y)], DIM, "-", joined=False)
    names = []
    for i, (x, y) in enumerate(zip(xs, ys, strict=True)):
        color = COLORS[i % len(COLORS)]
        points = _traced(x, y, (right - left) / (2 * area.width), (high - low) / (4 * area.height))
        points = points[(low <= points[:, 1]) & (points[:, 1] <= high)]
        dots.stroke(points, color, _LETTERS[i] if several else "*", joined=False)
        if several and len(points):  # at staggered places, because curves often end together
            place = np.searchsorted(points[:, 0], np.interp(i + 1, (0, len(series) + 1), points[[0, -1], 0]))
            names.append((points[place], _LETTERS[i], f"bold {color}"))
    for point, letter, style in names:
        dots.write(point, letter, style)

    ticks = _ticks(low, high, area.height // 2, plot.log_y)
    rows = {round((high - y) / (high - low) * (4 * area.height - 1)) // 4: text for y, text in ticks}
    lines: list[Line] = [
        [(f"{rows[row]:>6} ┤" if row in rows else "       │", DIM), *line] for row, line in enumerate(dots.lines())
    ]
    unit = f" {printable(plot.unit)}"
    axis, labels = ["─"] * area.width, ""
    for x, text in _ticks(left, right, area.width // 12, plot.log_x):
        column = round((x - left) / (right - left) * (2 * area.width - 1)) // 2
        start = min(_MARGIN + column - len(text) // 2, room.width - len(text))
        if start > len(labels):
            axis[column], labels = "┬", labels.ljust(start) + text
    middle = max(0, (area.width - len(unit) - 1) // 2)
    axis[middle : middle + len(unit) + 1] = f"{unit} "
    return [*heading, *lines, [("       └" + "".join(axis[: area.width]), DIM)], [(labels, DIM)], *legend]


def _scaled(values: Array, log: bool) -> Array:
    with np.errstate(all="ignore"):
        return np.log10(values) if log else np.asarray(values, float)


def _extent(parts: list[Array]) -> tuple[float, float]:
    known = np.concatenate([np.zeros(0), *(part[np.isfinite(part)] for part in parts)])
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    return (low, high) if high > low else (low - 1 - abs(low), high + 1 + abs(high))


def _traced(x: Array, y: Array, across: float, up: float) -> Array:
    """Points along a curve, a dot apart. Samples that share a column of dots are averaged."""
    known = np.isfinite(x) & np.isfinite(y)
    if not known.any():
        return np.zeros((0, 2))
    _, column, count = np.unique(x[known] // across, return_inverse=True, return_counts=True)
    x, y = np.bincount(column, x[known]) / count, np.bincount(column, y[known]) / count
    lengths = np.maximum(np.diff(x) / across, np.abs(np.diff(y)) / up).clip(max=10_000)
    along = np.concatenate([[0], lengths.cumsum()])
    at = np.union1d(along, np.arange(along[-1]))
    return np.c_[np.interp(at, along, x), np.interp(at, along, y)]


def _ticks(low: float, high: float, most: int, log: bool) -> list[tuple[float, str]]:
    """Round numbers within a range, with their labels."""
    least = (high - low) / max(most + 1, 2)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * 0.999)
    step = max(step, 1.0) if log else step
    places = step * np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [(min(max(place, low), high), brief(10**place if log else place)) for place in places]
