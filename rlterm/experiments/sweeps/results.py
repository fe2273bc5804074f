"""A sweep's results: the combinations ranked by their mean over seeds, and their curves."""

import dataclasses
import json
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlterm.analysis.evaluate import half_width
from rlterm.core.errors import Error
from rlterm.core.figures import Chart, Figure, Note, Series, Sheet, Stack
from rlterm.core.words import number, plural
from rlterm.experiments.sweeps.curves import NAMES, Curve, across_seeds, chosen
from rlterm.experiments.sweeps.run import Result
from rlterm.store import output
from rlterm.views import Shown, View, paper

_CHARTED = 6
_COLUMNS = ("seed", "mean", "exact", "distance", "steps", "episodes", "ending", "session", "error")


def endings_for(what: str) -> tuple[str, ...]:
    return (".csv", ".json", *(() if what == "runs" else paper.ENDINGS))


def _score(groups: dict[str, list[Result]]) -> str:
    """Prediction methods all play the policy that they were given, so they are ranked by their distance instead."""
    done = [run for runs in groups.values() for run in runs if "error" not in run]
    return "distance" if done and all("distance" in run for run in done) else "mean"


def _best_first(scores: dict[Any, float], score: str) -> list[Any]:
    return sorted(scores, key=scores.__getitem__, reverse=score == "mean")


def ranked(groups: dict[str, list[Result]]) -> dict[str, list[Result]]:
    """The runs that did not fail, with the best combination first."""
    done, score = {label: [run for run in runs if "error" not in run] for label, runs in groups.items()}, _score(groups)
    means = {label: float(np.mean([run[score] for run in runs])) for label, runs in done.items() if runs}
    return {label: done[label] for label in _best_first(means, score)}


def best(groups: dict[str, list[Result]]) -> Result | None:
    """The best run of the winning combination. Another's luckiest run may score more."""
    runs, score = next(iter(ranked(groups).values()), []), _score(groups)
    return runs[_best_first({i: run[score] for i, run in enumerate(runs)}, score)[0]] if runs else None


class Results(Shown):
    """It prints as a ranked table with curves, and iterates over `runs`."""

    def __init__(self, groups: dict[str, list[Result]], by: str) -> None:
        self._groups, self._ranked, self._score = groups, ranked(groups), _score(groups)
        firsts = (runs[0]["curves"] for runs in self._ranked.values())
        self._by = by if any(f"return by {by}" in curves for curves in firsts) else "step"  # planners have no episodes
        self.runs = [_public(run) for runs in groups.values() for run in runs]
        self.best = (found := best(groups)) and _public(found)

    def __len__(self) -> int:
        return len(self.runs)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.runs)

    def __getitem__(self, index: int) -> Result:
        return self.runs[index]

    def _chosen(self, curve: str | None, by: str | None, smooth: int) -> Curve:
        return chosen(
            curve or ("distance" if self._score == "distance" and by != "episode" else "return"), by, smooth, self._by
        )

    def curves(self, curve: str | None = None, by: str | None = None, smooth: int = 1) -> list[Series]:
        """One for each combination: `steps` holds the steps or episodes, `values` the mean, `spread` the ± 95%."""
        wanted = self._chosen(curve, by, smooth)
        groups = [(label, self._ranked[label]) for label in self._groups if label in self._ranked]
        return [found for label, runs in groups if (found := across_seeds(label, runs, wanted))]

    def show(self, curve: str | None = None, by: str | None = None, smooth: int = 1) -> View:
        return View(self._chart(self._chosen(curve, by, smooth), _CHARTED))

    def _chart(self, curve: Curve, most: int) -> Chart:
        """Of the best combinations, as far as they measure the same thing."""
        measures = {label: runs[0]["curves"]["label"] for label, runs in self._ranked.items()}
        found = {each.name: each for each in self.curves(*curve)}
        order = [label for label in measures if label in found]
        measure = measures[order[0]] if order else curve.name
        shown = [label for label in order if measures[label] == measure][:most]
        names = {"return": measure, "length": "steps in an episode", "distance": "distance from the true values"}
        name = names.get(curve.name, f"{curve.name} {measure}")
        name += f" (mean of {curve.smooth})" * (curve.smooth > 1)
        title = "While training, with 95% intervals across seeds"
        series = [each for label, each in found.items() if label in shown]
        return Chart(series, unit=f"{curve.by}s", y_label=name, y_range=_telling_range(series), title=title)

    def figure(self, curve: str | None = None, by: str | None = None, smooth: int = 1) -> Figure:
        parts: list[Figure] = []
        if self._ranked:
            rows = [
                [str(rank), label, *_summary([run[self._score] for run in runs], self._score)]
                for rank, (label, runs) in enumerate(self._ranked.items(), 1)
            ]
            kinds = {"exact expected" if run["exact"] else "mean" for runs in self._ranked.values() for run in runs}
            meaning = f"the greedy policy's {' or '.join(sorted(kinds))} return"
            if self._score == "distance":
                meaning = "the final distance from the true values: less is better"
            parts += [
                self.show(curve, by, smooth).figure(),
                Sheet(["#", "settings", "mean", "± 95%", "worst", "best", "seeds"], rows),
                Note([(f"Each score is {meaning}.", "dim")]),
            ]
        if endings := [run["ending"] for run in self.runs if run.get("cut_short")]:
            parts.append(Note([(f"{plural(len(endings), 'run')} stopped early. The first: {endings[0]}", "warn")]))
        if errors := [run["error"] for run in self.runs if "error" in run]:
            told = f"{plural(len(errors), 'run')} failed. The first: {errors[0]}"
            parts.append(Note([(line, "bad") for line in told.splitlines()]))
        return Stack(parts)

    def export(
        self,
        file: str | os.PathLike[str],
        what: str = "curves",
        by: str | None = None,
        smooth: int = 1,
        overwrite: bool = False,
    ) -> Path:
        """Write the `runs`, or a curve across seeds, as .csv or .json; or draw the curve as .png or .pdf."""
        path, ending = output.target(file, endings_for(what), overwrite)
        curve = None if what == "runs" else self._chosen(None if what == "curves" else what, by, smooth)
        if not (rows := self._curve_rows(curve) if curve else self._run_rows()):
            raise Error(f"these runs have no {curve}.")
        if curve and ending in paper.ENDINGS:
            paper.write(dataclasses.replace(self._chart(curve, 4 * _CHARTED), title=""), path)
        elif ending == ".csv":
            output.write(path, output.as_csv([list(rows[0]), *(list(row.values()) for row in rows)]))
        else:
            finite = [
                {key: None if value in (math.inf, -math.inf) else value for key, value in row.items()} for row in rows
            ]
            output.write(path, json.dumps(finite).encode())
        return path

    def _named(self, run: Result) -> dict[str, Any]:
        """A column for each setting, under a name that no other column has."""
        names = dict.fromkeys(name for runs in self._groups.values() for name in runs[0]["settings"] if name != "algo")
        taken = (*_COLUMNS, *NAMES, "low", "high", "seeds")
        return {"algo": run["algo"]} | {
            "setting." * (name in taken) + name: run["settings"].get(name) for name in names
        }

    def _run_rows(self) -> list[dict[str, Any]]:
        named = [(self._named(runs[0]), runs) for runs in self._groups.values()]
        return [settings | {key: run.get(key) for key in _COLUMNS} for settings, runs in named for run in runs]

    def _curve_rows(self, curve: Curve) -> list[dict[str, Any]]:
        rows = []
        for each in self.curves(*curve):
            runs = self._ranked[each.name]
            settings, spreads = self._named(runs[0]), [None] * len(each.steps) if each.spread is None else each.spread
            for x, mean, spread in zip(each.steps.tolist(), each.values, spreads, strict=True):
                low, high = (None if spread is None else _rounded(mean + sign * spread) for sign in (-1, 1))
                point = {curve.by: round(x, 2), "mean": _rounded(mean), "low": low, "high": high, "seeds": len(runs)}
                rows.append(settings | point)
        return rows


def _telling_range(series: Sequence[Series]) -> tuple[float, float] | None:
    """A range that leaves out the first few points, where they are so far off that they would flatten the rest."""
    if not series:
        return None
    rest = np.concatenate([each.values[len(each.values) // 20 :] for each in series])
    room, every = np.ptp(rest), np.concatenate([each.values for each in series])
    if not room or np.ptp(every) < 4 * room:
        return None
    return max(every.min(), rest.min() - room / 2) - room / 10, min(every.max(), rest.max() + room / 2) + room / 10


def _public(run: Result) -> Result:
    return {key: value for key, value in run.items() if key not in ("curves", "key")}


def _rounded(value: float) -> float:
    """Curves are kept to seven digits."""
    return float(f"{value:.7g}")


def _summary(values: list[float], score: str) -> list[str]:
    scores = np.array(sorted(values, reverse=score != "mean"))
    spread = number(round(float(half_width(scores)), 12), 2) if len(scores) > 1 and np.isfinite(scores).all() else ""
    return [number(scores.mean(), 4), spread, number(scores[0], 4), number(scores[-1], 4), str(len(scores))]
