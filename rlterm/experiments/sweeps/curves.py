"""A run's curves, short enough to keep for thousands of runs, and their means across seeds."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlterm.analysis.evaluate import half_width
from rlterm.core.arrays import Array
from rlterm.core.figures import Series
from rlterm.panels.actions import GREEDY
from rlterm.session import Session

STEP_POINTS, EPISODE_POINTS = 100, 1024
NAMES = {"step": ("return", GREEDY), "episode": ("return", "length")}  # the curves that each axis has


def of_run(session: Session) -> dict[str, Any]:
    """Plain data. The curve called `return` is the agent's own first one where it has no episodes."""
    parts, recording = session.agent.parts(), session.agent.recording
    first = "return" if "return" in parts.curves else parts.curves[0]
    kept: dict[str, Any] = {"label": session.task.score if first == "return" else parts.labels.get(first, first)}
    for name, curve in (("return", recording.curve(first)), (GREEDY, recording.curve(GREEDY))):
        if curve.steps.size:
            kept[f"{name} by step"] = _encoded(_by_step(curve, session.steps))
    returns, lengths = recording.episodes()
    if 0 < len(returns) == session.episodes:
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


def across_seeds(label: str, runs: Sequence[Mapping[str, Any]], name: str, by: str) -> Series | None:
    """The mean and its 95% interval, over the stretch that every run has, so that no point leaves a seed out."""
    if any(f"{name} by {by}" not in run["curves"] for run in runs):
        return None
    each = [np.frombuffer(base64.b64decode(run["curves"][f"{name} by {by}"]), "<f4").astype(float) for run in runs]
    if by == "episode":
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
    spread = half_width(table[:, known]) if len(runs) > 1 else None
    return Series(label, x[known], table[:, known].mean(axis=0), np.full(known.sum(), len(runs)), spread=spread)


def _at(x: Array, steps: Array, values: Array) -> Array:
    known = ~np.isnan(values)
    return np.interp(x, steps[known], values[known], left=np.nan) if known.any() else np.full(len(x), np.nan)
