"""The numbers behind a chart: means over spans of steps, the range worth showing, and round ticks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Series
from rlterm.core.words import brief

STATIONS = 50  # places along a curve at which the cursor stops
_ROUND = 1, 2, 2.5, 5  # times a power of ten, the steps between ticks
_HUGE = 1e300


def resampled(series: Series, columns: int, last: float, values: Array | None = None, window: int = 1) -> Array:
    """The mean in each of `columns` equal spans of steps, or in a `window` of them around it.

    A straight line bridges each gap. Before the first sample and after the last it is NaN.
    """
    values = series.values if values is None else values
    places = np.clip(np.ceil(series.steps * columns / max(last, 1)).astype(int) - 1, 0, columns - 1)
    weights: Array = np.bincount(places, series.weights, columns)
    sums: Array = np.bincount(places, values * series.weights, columns)
    if window > 1:
        weights, sums = (np.convolve(each, np.ones(min(window, columns)), "same") for each in (weights, sums))
    sampled = np.flatnonzero(weights)
    filled = np.interp(np.arange(columns), sampled, sums[sampled] / weights[sampled], left=np.nan)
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
    if max(map(len, known), default=0) < 10:
        return low, high
    foot, top = extent([*(curve[len(curve) // 2 :] for curve in known), levels])
    usual = float(np.quantile(np.concatenate(known), 0.97))
    size, reach = max(abs(foot), abs(top)), max(abs(usual), abs(top), abs(foot))
    if size and low < min(foot, 0) - 3 * size:
        low = foot - size
    return low, max(usual, top) + reach if reach and high > max(usual, top) + 5 * reach else high


def tick_step(low: float, high: float, most: int) -> float:
    """The least round number that parts a range into no more than `most`."""
    least = (high / 2 - low / 2) / max(most, 2) * 2
    return next(step for step in _round_steps(least) if step >= least * 0.999)


def _round_steps(near: float) -> list[float]:
    power = math.floor(math.log10(near))
    return [factor * 10.0 ** (power + more) for more in range(3) for factor in _ROUND]


def x_ticks(low: float, high: float, most: int, log: bool) -> list[tuple[float, str]]:
    """Round numbers within a range, with their labels."""
    step = math.ceil(tick_step(low, high, most)) if log else tick_step(low, high, most)
    places = [step * i for i in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    return [(min(max(place, low), high), _label(place, log)) for place in places]


class YAxis(NamedTuple):
    """Each row stands for a multiple of `step / pitch`, so that ticks are a whole number of rows apart."""

    step: float
    pitch: int  # rows from one tick to the next
    rows: range  # those multiples, from the bottom up

    @property
    def bounds(self) -> tuple[float, float]:
        """A row's own value is at the second of its four dots."""
        unit = self.step / self.pitch
        return (self.rows[0] - 0.25) * unit, (self.rows[-1] + 0.5) * unit

    def labels(self, log: bool) -> list[str]:
        """From the top down."""
        return ["" if row % self.pitch else _label(row // self.pitch * self.step, log) for row in self.rows[::-1]]


def y_axis(low: float, high: float, height: int, log: bool) -> YAxis:
    """Of those that hold a range in at most `height` rows, the one that best uses them. A constant's begins at zero."""
    low, high = (min(max(end, -_HUGE), _HUGE) for end in (low, high))
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-200):
        low, high = (min(0, 1.25 * low), max(0, 1.25 * low)) if low else (0, 1)
    if log and math.ceil(low) >= math.floor(high):
        low, high = math.floor(low), math.ceil(high)

    def axis(step: float, pitch: int) -> YAxis:
        bottom, top = math.floor(low / step * pitch + 0.25), math.ceil(high / step * pitch - 0.5)
        return YAxis(step, pitch, range(bottom, max(bottom, top) + 1))

    def merit(each: YAxis) -> float:
        ticks = each.rows[-1] // each.pitch - (each.rows[0] - 1) // each.pitch
        filled = (high - low) / each.step * each.pitch / height
        return filled - 0.25 * max(3 - ticks, 0) ** 2 - 0.25 * (each.pitch == 1) - 0.03 * abs(each.pitch - 4)

    steps = [step for step in _round_steps(max((high - low) / height, log)) if not (log and step % 1)]
    widest = {step: math.floor(min(step / (high - low) * height, height)) for step in steps}
    axes = (axis(step, pitch) for step, most in widest.items() for pitch in range(max(1, most - 2), most + 1))
    return max((each for each in axes if len(each.rows) <= height), key=merit, default=axis(steps[-1], 1))


def _label(place: float, log: bool) -> str:
    value = 10.0 ** min(place, 300) if log else place
    return f"{value:.6g}" if abs(value) < 1e3 else brief(value, 5) if abs(value) < 1e12 else f"{value:.3g}"
