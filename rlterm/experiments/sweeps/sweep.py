"""`rlterm.sweep`. Each finished run is kept at once, so a sweep can be resumed."""

import contextlib
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlterm.core.errors import Error
from rlterm.core.machine import cores
from rlterm.core.settings import whole
from rlterm.experiments import progress
from rlterm.experiments.sweeps import log, results
from rlterm.experiments.sweeps.backlog import Backlog
from rlterm.experiments.sweeps.code import is_plain
from rlterm.experiments.sweeps.executors import on_cluster, on_this_machine
from rlterm.experiments.sweeps.grid import Lengths, Point, points
from rlterm.experiments.sweeps.processes import Processes
from rlterm.experiments.sweeps.results import Results
from rlterm.experiments.sweeps.run import Batch, Result

ALL_SAVED = 200  # a sweep of up to this many runs saves every session


def sweep(
    env: Any,
    algo: Any,
    grid: Mapping[str, Any] | None = None,
    *,
    seeds: int = 5,
    steps: int | None = None,
    episodes: int | None = None,
    eval_episodes: int | None = None,
    env_args: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    tls: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Results:
    """Train every combination of the algorithms and values listed, with seeds 0 to `seeds` - 1, on all cores.

    A setting given a list takes each value in turn. `grid` holds more of them, such as "env.is_slippery", while
    `env_args` are the same for every run. Each run trains for its default budget, or `steps`, or `episodes`.
    """
    listed = {name: _alternatives(name, value) for name, value in {**(grid or {}), **settings}.items()}
    listed = {f"env.{name}": [value] for name, value in (env_args or {}).items()} | listed
    counts = {"steps": steps, "episodes": episodes, "eval_episodes": eval_episodes, "jobs": jobs}
    *lengths, jobs = (None if count is None else whole(name, count, 1) for name, count in counts.items())
    with Processes() as processes, progress.bar() as bar:
        plan = Sweep(env, algo, listed, whole("seeds", seeds, 1), Lengths(*lengths))
        return plan.perform(processes, jobs, cluster, os.fspath(tls) if tls else None, bar)


def _alternatives(name: str, given: Any) -> list[Any]:
    if isinstance(given, np.ndarray | np.generic):
        given = given.tolist()
    values = list(given) if isinstance(given, list | tuple | range) else [given]
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if len(set(map(repr, values))) < len(values):
        raise Error(f"{name} lists a value twice. If the list is one value, put it in a list: {name}=[{values}].")
    return [os.fspath(value) if isinstance(value, os.PathLike) else value for value in values]


class Sweep:
    def __init__(self, env: Any, algo: Any, grid: Mapping[str, list[Any]], seeds: int, lengths: Lengths) -> None:
        algos = list(algo) if isinstance(algo, list | tuple) else [algo]
        if isinstance(algo, str):
            algos = [name.strip() for name in algo.split(",") if name.strip()]
        self._points = {point.combination.key: point for point in points(env, algos, grid, seeds, lengths)}
        self._seeds, self._by = range(seeds), "episode" if lengths.episodes else "step"
        self._varied = [name for name, values in grid.items() if len(values) > 1]
        self._compares = len(algos) > 1
        self.total = len(self._points) * seeds
        self.done: dict[tuple[str, int], Result] = {}

    def perform(
        self, processes: Processes, jobs: int | None, cluster: str | None, tls: str | None, bar: progress.Bar
    ) -> Results:
        """Do the runs that have no result yet. One that fails has an `error`, and is tried again next time."""
        if tls and not cluster:
            raise Error("a TLS certificate is for a cluster. Give the scheduler's address too.")
        with contextlib.ExitStack() as stack:
            names = dict.fromkeys((point.env, point.algo) for point in self._points.values())
            folders = {name: log.folder(*name) for name in names}
            opened = {folder: stack.enter_context(log.opened(folder)) for folder in dict.fromkeys(folders.values())}
            logs = {key: opened[folders[point.env, point.algo]] for key, point in self._points.items()}

            def show_progress() -> None:
                bar("sweep", len(self.done) / self.total, f"{len(self.done):,}/{self.total:,} runs")

            def work(batches: Iterable[Batch]) -> None:
                if not (backlog := Backlog(batches)):
                    return
                here = on_this_machine(backlog, processes, jobs or cores())
                with contextlib.closing(on_cluster(backlog, cluster, tls, _say) if cluster else here) as outcomes:
                    for batch, done in outcomes:
                        key = batch.combination.key
                        for seed, result in logs[key].add(batch, done, self._label(self._points[key], ",")):
                            self.done[key, seed] = result
                        show_progress()

            save = self.total <= ALL_SAVED
            for key, seed, result in (entry for each in opened.values() for entry in each.earlier(set(logs))):
                if seed in self._seeds and (result["session"] or not save):
                    self.done[key, seed] = result
            if self.done:
                _say(f"{len(self.done):,} of {self.total:,} runs were already done.")
            show_progress()
            work(
                Batch(point.combination, [seed for seed in self._seeds if (key, seed) not in self.done], save)
                for key, point in self._points.items()
            )
            if (best := results.best(self._groups())) and not best["session"]:
                work([Batch(self._points[best["key"]].combination, [best["seed"]], save=True)])
        return Results(self._groups(), self._by)

    def _label(self, point: Point, gap: str) -> str:
        return gap.join(f"{name}={_plain(point.chosen[name])}" for name in self._varied if name in point.chosen)

    def _groups(self) -> dict[str, list[Result]]:
        """Each combination's runs, under a label that no other has."""
        groups: dict[str, list[Result]] = {}
        for key, point in self._points.items():
            algo, chosen = Path(point.algo).name, {name: _plain(value) for name, value in point.chosen.items()}
            label = f"{algo * self._compares} {self._label(point, ' ')}".strip() or "defaults"
            label += f" ({len(groups) + 1})" * (label in groups)
            about = {"settings": {"algo": algo} | chosen if self._compares else chosen, "algo": algo, "key": key}
            groups[label] = [{**about, "seed": seed, **self.done[key, seed]} for seed in self._seeds]
        return groups


def _plain(value: object) -> object:
    return value if is_plain(value) else getattr(value, "__name__", type(value).__name__)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
