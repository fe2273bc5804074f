"""A grid of settings over several seeds. Each finished run is kept at once, so a sweep can be resumed."""

import dataclasses
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from rlterm.analysis.evaluate import half_width
from rlterm.core.errors import Error
from rlterm.core.figures import Chart, Figure, Note, Series, Sheet, Stack
from rlterm.core.words import number, parse_value
from rlterm.core.worker import cores
from rlterm.experiments import executors
from rlterm.experiments.run import CURVE_POINTS, Run, sources_of
from rlterm.session.setup import prepare, split_env_args
from rlterm.store import lock, places

MAX_RUNS = 100_000
_CHARTED = 6
Result = dict[str, Any]


def alternatives(text: str) -> list[Any]:
    """The values in `a,b,c`. Brackets keep a list together: `[64,64],[128,56]`."""
    values = [parse_value(part.strip()) for part in re.findall(r"(?:\[[^\]]*\]|\([^)]*\)|[^,])+", text)]
    return [value for i, value in enumerate(values) if value not in values[:i]]


class Sweep:
    def __init__(
        self, env: str, algo: str, grid: Mapping[str, list[Any]], seeds: int, steps: int | None, episodes: int | None
    ) -> None:
        if (count := seeds * math.prod(map(len, grid.values()))) > MAX_RUNS or not count:
            raise Error(f"that is {count:,} runs, and a sweep may have 1 to {MAX_RUNS:,}.")
        if "seed" in grid:
            raise Error("a sweep chooses the seeds itself. Give their number with --seeds.")
        self.runs: list[tuple[Run, dict[str, Any]]] = []
        for values in itertools.product(*grid.values()):
            chosen = dict(zip(grid, values, strict=True))
            env_args, given = split_env_args(chosen)
            name, _, task, settings = prepare(env, algo, env_args, given)  # a mistake stops the sweep before it starts
            exact = settings.values() | (
                {"threads": 1} if "threads" in settings.rules() and "threads" not in given else {}
            )
            run = Run(task.name, name, task.args, exact, 0, steps, episodes, sources_of(task.name, name))
            self.runs += [(dataclasses.replace(run, seed=seed), chosen) for seed in range(seeds)]
        stem = re.sub(r"\W+", "-", f"{task.name.rpartition(':')[2]} {name.rpartition(':')[2]}").lower()
        self.folder = places.folder() / f"sweep-{stem}"
        self.results: dict[str, Result] = {}

    def perform(self, jobs: int | None, cluster: str | None, progress: Callable[[int, int], None]) -> list[Result]:
        """Do the runs that have no result yet. One that fails has an `error`, and is tried again next time."""
        log = self.folder / "results.jsonl"
        held = lock.acquire(log)
        try:
            self.results = {entry["key"]: entry for entry in _entries(log.read_text() if log.exists() else "")}
            keyed = {run.key: (run, chosen) for run, chosen in self.runs}
            self.results = {
                key: entry
                for key, entry in self.results.items()
                if key in keyed and (self.folder / entry["file"]).exists()
            }
            left = [run for key, (run, _) in keyed.items() if key not in self.results]
            progress(len(self.results), len(keyed))
            outcomes = (
                executors.on_cluster(left, cluster) if cluster else executors.on_this_machine(left, jobs or cores())
            )
            with log.open("a", buffering=1) as lines:
                for run, future in outcomes:
                    self.results[run.key] = entry = self._keep(run, keyed[run.key][1], future)
                    if "error" not in entry:
                        lines.write(f"\n{json.dumps(entry)}\n")  # the first newline ends any line that a kill cut short
                    progress(len(self.results), len(keyed))
        except OSError as error:
            raise Error(f"cannot write in {self.folder}: {error.strerror}. Finished runs are kept.") from None
        finally:
            held.release()
        return [self._public(run, chosen) for run, chosen in self.runs]

    def _keep(self, run: Run, chosen: Mapping[str, Any], future: Any) -> Result:
        if error := future.exception():
            return {"mean": None, "error": str(error) if isinstance(error, Error) else repr(error)}
        result, data = future.result()
        label = re.sub(r"[^\w.=,+-]+", "_", ",".join(f"{name}={value}" for name, value in chosen.items()))[:60]
        file = self.folder / f"{label}{',' * bool(label)}seed={run.seed}-{run.key[:8]}{places.SUFFIX}"
        file.touch(0o600)
        file.write_bytes(data)
        return {"key": run.key, "file": file.name, **result}

    def _public(self, run: Run, chosen: Mapping[str, Any]) -> Result:
        entry = self.results[run.key]
        kept: Result = {name: entry[name] for name in ("mean", "exact", "steps", "ending", "error") if name in entry}
        return {
            "settings": chosen,
            "seed": run.seed,
            **kept,
            "session": ("file" in entry and str(self.folder / entry["file"])) or None,
        }

    def figure(self) -> Figure:
        """The settings ranked by their mean over seeds, and the curves of the best."""
        groups: dict[str, list[Result]] = {}
        for run, chosen in self.runs:
            label = " ".join(f"{name}={value}" for name, value in chosen.items()) or "defaults"
            groups.setdefault(label, []).append(self.results[run.key])
        errors = [entry["error"] for group in groups.values() for entry in group if "error" in entry]
        groups = {
            label: done
            for label, group in groups.items()
            if (done := [entry for entry in group if "error" not in entry])
        }
        means = {label: np.array([entry["mean"] for entry in group]) for label, group in groups.items()}
        ranked = sorted(groups, key=lambda label: -means[label].mean())
        rows = [
            [
                str(rank),
                label,
                number(scores.mean(), 4),
                number(float(half_width(scores)), 2),
                number(scores.min(), 4),
                number(scores.max(), 4),
                str(len(scores)),
            ]
            for rank, label in enumerate(ranked, 1)
            for scores in [means[label]]
        ]
        parts: list[Figure] = []
        if ranked:
            best = groups[ranked[0]][0]
            curves = [curve for label in ranked[:_CHARTED] if (curve := _band(label, groups[label]))]
            how = "the greedy policy's exact expected return" if best["exact"] else "the greedy policy's mean return"
            parts += [
                Chart(curves, title=f"{best['curve_name']} while training, with 95% intervals across seeds"),
                Sheet(["#", "settings", "mean", "± 95%", "worst", "best", "seeds"], rows),
                Note([(f"Each score is {how}.", "dim")]),
            ]
        if errors:
            parts.append(Note([(line, "bad") for line in f"{len(errors)} failed. The first: {errors[0]}".splitlines()]))
        return Stack(parts)


def _entries(log: str) -> Iterator[Result]:
    for line in log.splitlines():
        try:
            yield json.loads(line)
        except ValueError:
            continue


def _band(label: str, group: list[Result]) -> Series | None:
    curves = np.array([entry["curve"] for entry in group if entry["curve"]]).reshape(-1, CURVE_POINTS)
    known = np.isfinite(curves).all(axis=0)
    if not (len(curves) and known.any()):
        return None
    steps = np.linspace(0, np.mean([entry["steps"] for entry in group]), CURVE_POINTS + 1)[1:]
    spread = half_width(curves[:, known]) if len(curves) > 1 else None
    return Series(label, steps[known], curves[:, known].mean(axis=0), np.ones(known.sum()), spread=spread)
