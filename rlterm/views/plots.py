"""Bars, sparklines and charts."""

import math

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Bars, Chart, Series, Sparklines
from rlterm.core.words import brief, compact, number, printable
from rlterm.views.canvas import DIM, Line, Room, draw, fitted, merged
from rlterm.views.dots import Dots
from rlterm.views.text import wrapped

_RISE = " ▁▂▃▄▅▆▇█"
_EIGHTHS = " ▏▎▍▌▋▊▉"
COLORS = ("green", "cyan", "yellow", "magenta", "blue", "red")
_LETTERS = "123456789abcdefghijklmnopqrstuvwxyz"
_WAITING: list[Line] = [[("nothing yet", DIM)]]


@draw.register
def _bars(bars: Bars, room: Room) -> list[Line]:
    values = np.asarray(bars.values, float)
    if not len(values):
        return [[("none to show", DIM)]]
    shown = np.arange(len(values))
    if len(values) > room.height:
        shown = np.sort(np.argsort(-values, kind="stable")[: room.height])
    labels = [printable(bars.labels[int(i)])[: room.width // 3] for i in shown]
    margin = max(map(len, labels))
    span = max(3, min(room.width - margin - 10, 8 + room.width // 5))
    # Action values differ by little, so the bars show the differences and the numbers give the size.
    low, high = np.nanmin(values), np.nanmax(values)
    low -= (high - low) / 4
    lines: list[Line] = []
    for i, label in zip(shown, labels, strict=True):
        share = (values[i] - low) / (high - low) if high > low else 0.125
        full, rest = divmod(round(8 * span * share) if math.isfinite(share) else 0, 8)
        bar, chosen = ("█" * full + _EIGHTHS[rest])[:span].ljust(span), i == bars.marked
        name = (f"{'▸' if chosen else ' '}{label:<{margin}} ", "bold" if chosen else "")
        lines.append([name, (bar, "yellow" if chosen else "blue"), (f" {compact(values[i], 6):>6}", name[1])])
    return lines


def resampled(series: Series, columns: int, last: float, values: Array | None = None) -> Array:
    """The mean in each of `columns` equal spans of steps. Gaps hold the value before; NaN before the first."""
    values = series.values if values is None else values
    places = np.clip(np.ceil(series.steps * columns / max(last, 1)).astype(int) - 1, 0, columns - 1)
    weights = np.bincount(places, series.weights, columns)
    means = np.bincount(places, values * series.weights, columns) / np.where(weights, weights, np.nan)
    filled = means[np.maximum.accumulate(np.where(weights, np.arange(columns), 0))]
    filled[places[-1] + 1 :] = np.nan
    if len(places) > 1 and series.steps[0] <= series.steps[1] - series.steps[0]:  # the first sample spans the start
        filled[: places[0]] = filled[places[0]]
    return np.asarray(filled)


def _extent(values: Array, best: float | None) -> tuple[float, float]:
    known = np.append(values[np.isfinite(values)], [] if best is None else best)
    return (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)


def spark(series: Series, width: int, height: int = 1) -> tuple[list[str], float, float]:
    """Rows of rising blocks, and the values at their foot and their top."""
    values = resampled(series, width, series.steps[-1])
    low, high = _extent(values, series.best)
    low = 0 if low > 0 and not 0.7 < low / high < 0.98 else low
    eighths = np.nan_to_num(1 + (values - low) / (high - low or 1) * (8 * height - 1), posinf=0).round().astype(int)
    return (["".join(_RISE[e] for e in np.clip(eighths - 8 * row, 0, 8)) for row in range(height)][::-1], low, high)


def _heading(series: Series, low: float, high: float, width: int) -> Line:
    """The name and the recent value, then as much of the scale as fits."""
    top = f"best {compact(high, 4)}" if high == series.best else compact(high, 4)
    name, recent = printable(series.name), series.recent()
    for value in (number(recent), compact(recent, 4)):
        spare = width - len(name) - len(value) - 1
        for scale in (f"{compact(low, 4)} to {top}", f"{compact(low, 4)} to {compact(high, 4)}", f"≤{top}"):
            if len(scale) < spare:
                return [(f"{name} ", ""), (value, "bold"), (scale.rjust(spare), DIM)]
    scale = f"≤{compact(high, 4)}"
    return [(f"{name} ", ""), (value, "bold"), (scale.rjust(spare) * (len(scale) <= spare), DIM)]


@draw.register
def _sparklines(figure: Sparklines, room: Room) -> list[Line]:
    series = [each for each in figure.series if len(each.steps)][: max(1, room.height // 2)]
    if not series:
        return _WAITING
    marks = bool(figure.marks) and room.height > 2 * len(series)
    spare = room.height - 2 * len(series) - marks
    share = spare // (len(series) + 1)
    lines: list[Line] = []
    for i, each in enumerate(series):
        height = 1 + (share if i else spare - share * (len(series) - 1))
        rows, low, high = spark(each, room.width, max(1, min(height, 8)))
        lines.append(_heading(each, low, high, room.width))
        color = COLORS[i % len(COLORS)]
        lines += [[(row, color)] for row in rows]
        if high == each.best and len(rows) > 1:
            lines[-len(rows)] = merged(("┈", DIM) if block == " " else (block, color) for block in rows[0])
        if marks and not i:
            places = {min(room.width - 1, int(step * room.width / max(each.steps[-1], 1))) for step, _ in figure.marks}
            lines.append([("".join("▲" if x in places else " " for x in range(room.width)), "yellow")])
    return lines


@draw.register
def _chart(chart: Chart, room: Room) -> list[Line]:
    series = [each for each in chart.series if len(each.steps)][: len(_LETTERS)]
    if not series:
        return _WAITING
    keys: Line = []
    for i, each in enumerate(series):
        name = f"{_LETTERS[i] * (len(series) > 1)} {printable(each.name)} {number(each.recent())}".strip()
        keys.append((name.replace(" ", "\u00a0") + "   ", COLORS[i % len(COLORS)]))
    keys += [(f"▲\u00a0{brief(step)}:\u00a0{printable(text)}   ", "yellow") for step, text in chart.marks[-4:]]
    legend = wrapped(keys, room.width)[: max(1, room.height // 3)]
    plot = room.sized(room.width - 8, room.height - 2 - len(legend))
    last = max(float(each.steps[-1]) for each in series)
    x = np.arange(1, plot.width + 1) * last / plot.width
    means = [resampled(each, plot.width, last) for each in series]
    spreads = [0 * x if each.spread is None else resampled(each, plot.width, last, each.spread) for each in series]
    edges = [mean + sign * spread for mean, spread in zip(means, spreads, strict=True) for sign in (-1, 1)]
    low, high = _extent(np.concatenate(means), series[0].best)
    margin = (high - low) / 5  # a few seeds give intervals so wide that they would flatten the curves
    floor = max(low - margin, 0) if low >= 0 else low - margin
    low, high = _extent(np.concatenate(edges).clip(floor, high + margin), series[0].best)

    dots = Dots(plot, (0, last, low, high))
    if series[0].best is not None:
        dots.stroke([(0, series[0].best), (last, series[0].best)], DIM, "-")
        dots.write((0, series[0].best), f"best {number(series[0].best)} ", DIM)
    for i, (mean, spread) in enumerate(zip(means, spreads, strict=True)):
        color, known = COLORS[i % len(COLORS)], np.isfinite(mean)
        if known.any():
            for edge in (mean - spread, mean + spread) if spread.any() else ():
                dots.stroke(np.c_[x, edge][(low <= edge) & (edge <= high)], color, ".", joined=False)
            dots.stroke(np.c_[x, mean][known], color, _LETTERS[i] if len(series) > 1 else "*")
            if len(series) > 1:
                dots.write((x[known][-1], mean[known][-1]), _LETTERS[i], f"bold {color}")

    foot = max(plot.height - 1, 1)
    ticks = {row: high - (high - low) * row / foot for row in (0, foot // 2)} | {foot: low}
    lines = [
        [(f"{compact(ticks[row], 6):>6} ┤" if row in ticks else "       │", DIM), *line]
        for row, line in enumerate(dots.lines())
    ]
    places = {min(plot.width - 1, int(step * plot.width / last)) for step, _ in chart.marks}
    axis = merged([("       └", DIM), *(("▲", "yellow") if i in places else ("─", DIM) for i in range(plot.width))])
    end = f"{brief(last)} {chart.unit}"
    return [*lines, axis, fitted([("        0" + end.rjust(plot.width - 1), DIM)], room.width), *legend]
