"""A run's curves, short enough to keep for thousands of runs, and their means across seeds."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlterm.analysis.evaluate import half_width
from rlterm.core.arrays import Array
from rlterm.core.errors import find
from rlterm.core.figures import Series
from rlterm.core.settings import whole
from rlterm.panels.actions import GREEDY
from rlterm.session import Session

STEP_POINTS, EPISODE_POINTS = 100, 1024
NAMES = {"step": ("return", GREEDY, "distance"), "episode": ("return", "length")}  # the curves that each axis has


class Curve(NamedTuple):
    name: str
    by: str
    smooth: int  # each point is the mean of this many, up to itself

    def __str__(self) -> str:
        return f"{self.name} by {self.by}"


def chosen(name: str, by: str | None, smooth: int, usual: str) -> Curve:
    """With no axis given, the `usual` one if it has this curve."""
    name = find(name, dict.fromkeys(each for names in NAMES.values() for each in names), "curve")
    by = by or next(axis for axis in (usual, *NAMES) if name in NAMES[axis])
    by = find(by.removesuffix("s"), NAMES, "axis")
    return Curve(find(name, NAMES[by], f"curve by {by}"), by, whole("smooth", smooth, 1))


def distance_curve(session: Session) -> str:
    """For a method that predicts and does not improve its policy, the curve of how far it is from the true values."""
    return next((name for name in session.agent.parts().curves[:1] if name in ("distance", "value error")), "")


def of_run(session: Session) -> dict[str, Any]:
    """Plain data. The curve called `return` is the agent's own first one where it has no episodes."""
    parts, recording = session.agent.parts(), session.agent.recording
    first = "return" if "return" in parts.curves else parts.curves[0]
    kept: dict[str, Any] = {"label": session.task.score if first == "return" else parts.labels.get(first, first)}
    for name, own in {"return": first, GREEDY: GREEDY, "distance": distance_curve(session)}.items():
        if own and (curve := recording.curve(own)).steps.size:
            kept[f"{name} by step"] = _encoded(_by_step(curve, session.steps))
    returns, lengths = recording.episodes()
    if parts.acts and 0 < len(returns) == session.episodes:
        width = _width(len(returns))
        for name, values in (("return", returns), ("length", lengths)):
            kept[f"{name} by episode"] = _encoded(_means(values, width))
    return kept


def _by_step(curve: Series, steps: int) -> Array:
    """The mean in each of the equal spans of the run, or NaN where nothing fell."""
    spans = np.maximum((curve.steps * STEP_POINTS - 1) // max(steps, 1), 0)
    weights = np.bincount(spans, curve.weights, STEP_POINTS)
    return np.bincount(spans, curve.values * curve.weights, STEP_POINTS) / np.where(weights, weights, np.nan)


def _width(episodes: int) -> int:
    """Episodes to a point: a power of two, so that runs of any lengths can be put on one axis."""
    return 1 << ((episodes - 1) // EPISODE_POINTS).bit_length()


def _means(values: Array, width: int) -> Array:
    return values if width == 1 else values[: len(values) // width * width].reshape(-1, width).mean(axis=1)


def _encoded(values: Array) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def across_seeds(label: str, runs: Sequence[Mapping[str, Any]], curve: Curve) -> Series | None:
    """The mean and its 95% interval, over the stretch that every run has, so that no point leaves a seed out."""
    if any(str(curve) not in run["curves"] for run in runs):
        return None
    each = [np.frombuffer(base64.b64decode(run["curves"][str(curve)]), "<f4").astype(float) for run in runs]
    if curve.by == "episode":
        width = _width(max(run["episodes"] for run in runs))
        each = [_means(values, width // _width(run["episodes"])) for run, values in zip(runs, each, strict=True)]
        x = width * np.arange(1, min(map(len, each)) + 1)
        table = np.array([values[: len(x)] for values in each])
    else:
        shares = np.arange(1, STEP_POINTS + 1) / STEP_POINTS
        x = shares * min(run["steps"] for run in runs)
        table = np.array([_at(x, shares * run["steps"], values) for run, values in zip(runs, each, strict=True)])
    if not (known := np.isfinite(table).all(axis=0)).any():
        return None
    x, table = x[known], _smoothed(table[:, known], curve.smooth)
    spread = half_width(table) if len(runs) > 1 else None
    return Series(label, x, table.mean(axis=0), np.full(len(x), len(runs)), spread=spread)


def _smoothed(table: Array, points: int) -> Array:
    """Each run on its own, so that the interval is that of the smoothed curve."""
    if points == 1:
        return table
    sums = table.cumsum(axis=1)
    sums[:, points:] -= sums[:, :-points].copy()
    return np.asarray(sums / np.minimum(np.arange(1, table.shape[1] + 1), points))


def _at(x: Array, steps: Array, values: Array) -> Array:
    known = ~np.isnan(values)
    return np.interp(x, steps[known], values[known], left=np.nan) if known.any() else np.full(len(x), np.nan)
