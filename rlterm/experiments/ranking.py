"""A sweep's results: the settings ranked by their mean over seeds, and the curves of the best."""

from collections.abc import Sequence

import numpy as np

from rlterm.analysis.evaluate import half_width
from rlterm.core.figures import Chart, Figure, Note, Series, Sheet, Stack
from rlterm.core.words import number
from rlterm.experiments.run import CURVE_POINTS, Result

_CHARTED = 6


def ranking(results: Sequence[Result]) -> Figure:
    groups: dict[str, list[Result]] = {}
    for result in results:
        if "error" not in result:
            label = " ".join(f"{name}={value}" for name, value in result["settings"].items()) or "defaults"
            groups.setdefault(label, []).append(result)
    ranked = sorted(groups.items(), key=lambda group: -np.mean([result["mean"] for result in group[1]]))
    parts: list[Figure] = []
    if ranked:
        first = ranked[0][1][0]
        curves = [curve for label, group in ranked[:_CHARTED] if (curve := _band(label, group))]
        rows = [[str(rank), label, *_summary(group)] for rank, (label, group) in enumerate(ranked, 1)]
        parts += [
            Chart(curves, title=f"{first['curve_name']} while training, with 95% intervals across seeds"),
            Sheet(["#", "settings", "mean", "± 95%", "worst", "best", "seeds"], rows),
            Note(
                [(f"Each score is the greedy policy's {'exact expected' if first['exact'] else 'mean'} return.", "dim")]
            ),
        ]
    if errors := [result["error"] for result in results if "error" in result]:
        parts.append(Note([(line, "bad") for line in f"{len(errors)} failed. The first: {errors[0]}".splitlines()]))
    return Stack(parts)


def _summary(group: list[Result]) -> list[str]:
    scores = np.array([result["mean"] for result in group])
    spread = number(float(half_width(scores)), 2) if len(scores) > 1 else ""
    return [number(scores.mean(), 4), spread, number(scores.min(), 4), number(scores.max(), 4), str(len(scores))]


def _band(label: str, group: list[Result]) -> Series | None:
    curves = np.array([entry["curve"] for entry in group if entry["curve"]]).reshape(-1, CURVE_POINTS)
    known = np.isfinite(curves).all(axis=0)
    if not (len(curves) and known.any()):
        return None
    steps = np.linspace(0, np.mean([entry["steps"] for entry in group]), CURVE_POINTS + 1)[1:]
    spread = half_width(curves[:, known]) if len(curves) > 1 else None
    return Series(label, steps[known], curves[:, known].mean(axis=0), np.ones(known.sum()), spread=spread)
