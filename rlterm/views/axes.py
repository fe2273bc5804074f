"""The numbers behind a chart: means over spans of steps, the range worth showing, and round ticks."""

import math
from collections.abc import Sequence

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Series
from rlterm.core.words import brief

STATIONS = 50  # places along a curve at which the cursor stops


def resampled(series: Series, columns: int, last: float, values: Array | None = None, window: int = 1) -> Array:
    """The mean in each of `columns` equal spans of steps, or in a `window` of them around it.

    Gaps hold the value before; NaN before the first.
    """
    values = series.values if values is None else values
    places = np.clip(np.ceil(series.steps * columns / max(last, 1)).astype(int) - 1, 0, columns - 1)
    weights: Array = np.bincount(places, series.weights, columns)
    sums: Array = np.bincount(places, values * series.weights, columns)
    if window > 1:
        weights, sums = (np.convolve(each, np.ones(min(window, columns)), "same") for each in (weights, sums))
    filled = (sums / np.where(weights, weights, np.nan))[
        np.maximum.accumulate(np.where(weights, np.arange(columns), 0))
    ]
    filled[places[-1] + 1 :] = np.nan
    if len(places) > 1 and series.steps[0] <= series.steps[1] - series.steps[0]:  # the first sample spans the start
        filled[: places[0]] = filled[places[0]]
    return np.asarray(filled)


def extent(parts: Sequence[Array | Sequence[float]]) -> tuple[float, float]:
    known = np.concatenate([np.zeros(0), *parts])
    known = known[np.isfinite(known)]
    return (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)


def telling_range(curves: Sequence[Array], levels: Sequence[float] = ()) -> tuple[float, float]:
    """All of the curves, less what would flatten the rest: the huge costs of a poor start, or a rare spike."""
    low, high = extent([*curves, levels])
    known = [curve[np.isfinite(curve)] for curve in curves]
    if min(map(len, known), default=0) < 10:
        return low, high
    foot, top = extent([*(curve[len(curve) // 2 :] for curve in known), levels])
    usual = float(np.quantile(np.concatenate(known), 0.97))
    size, reach = max(abs(foot), abs(top)), max(abs(usual), abs(top), abs(foot))
    if size and low < min(foot, 0) - 3 * size:
        low = foot - size
    return low, max(usual, top) + reach if reach and high > max(usual, top) + 5 * reach else high


def _tick_step(low: float, high: float, most: int) -> float:
    least = (high / 2 - low / 2) / max(most, 1) * 2
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= least * 0.999)


def rounded_out(low: float, high: float, most: int) -> tuple[float, float]:
    """A range that ends on ticks, or near them. That of a constant begins at zero."""
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-200):
        low, high = (min(0, 1.25 * low), max(0, 1.25 * low)) if low else (0, 1)
    step = _tick_step(low, high, max(most, 2))
    foot, top = step * math.floor(low / step + 1e-9), step * math.ceil(high / step - 1e-9)
    if top - foot > 3.5 * step:  # with ticks to spare, an end is not worth most of a step
        foot, top = low if low - foot > 0.7 * step else foot, high if top - high > 0.7 * step else top
    return foot, top


def ticks(low: float, high: float, most: int, log: bool = False) -> list[tuple[float, str]]:
    """Round numbers within a range, with their labels."""
    step = _tick_step(low, high, max(most, 2))
    step = math.ceil(step) if log else step
    places = [step * i for i in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    return [(min(max(place, low), high), _label(10.0 ** min(place, 300) if log else place)) for place in places]


def _label(value: float) -> str:
    return f"{value:.6g}" if abs(value) < 1e3 else brief(value, 5) if abs(value) < 1e12 else f"{value:.3g}"
