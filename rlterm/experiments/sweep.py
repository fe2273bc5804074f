"""A grid of settings over several seeds. Each finished run is kept at once, so a sweep can be resumed."""

import contextlib
import dataclasses
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any

from rlterm.core.errors import Error
from rlterm.core.machine import cores
from rlterm.core.words import parse_value
from rlterm.experiments.executors import on_cluster, on_this_machine
from rlterm.experiments.run import Result, Run, sources_of
from rlterm.session.setup import prepare, split_env_args
from rlterm.store import lock, places

MAX_RUNS = 100_000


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
            every = settings.values()
            if "threads" in every and "threads" not in given:  # the sweep fills the cores with runs
                every["threads"] = 1
            run = Run(task.name, name, task.args, every, 0, steps, episodes, sources_of(task.name, name))
            self.runs += [(dataclasses.replace(run, seed=seed), chosen) for seed in range(seeds)]
        stem = re.sub(r"\W+", "-", f"{task.name.rpartition(':')[2]} {name.rpartition(':')[2]}").lower()
        self.folder = places.folder() / f"sweep-{stem}"
        self.done: dict[str, Result] = {}

    def perform(self, jobs: int | None, cluster: str | None, progress: Callable[[int, int], None]) -> list[Result]:
        """Do the runs that have no result yet. One that fails has an `error`, and is tried again next time."""
        log, runs = self.folder / "results.jsonl", {run.key: (run, chosen) for run, chosen in self.runs}
        held = lock.acquire(log)
        try:
            earlier = _entries(log.read_text() if log.exists() else "")
            self.done = {
                key: result for key, result in earlier if key in runs and (self.folder / result["session"]).exists()
            }
            left = [run for key, (run, _) in runs.items() if key not in self.done]
            progress(len(self.done), len(runs))
            with log.open("a", buffering=1) as lines:
                for run, future in on_cluster(left, cluster) if cluster else on_this_machine(left, jobs or cores()):
                    self.done[run.key] = result = self._keep(*runs[run.key], future)
                    if "error" not in result:  # the first newline ends any line that a kill cut short
                        lines.write(f"\n{json.dumps([run.key, result])}\n")
                    progress(len(self.done), len(runs))
        except OSError as error:
            raise Error(f"cannot write in {self.folder}: {error.strerror}. Finished runs are kept.") from None
        finally:
            held.release()
        results = [{"settings": chosen, "seed": run.seed, **self.done[run.key]} for run, chosen in self.runs]
        return [result | {"session": result["session"] and str(self.folder / result["session"])} for result in results]

    def _keep(self, run: Run, chosen: Mapping[str, Any], future: "Future[tuple[Result, bytes]]") -> Result:
        if error := future.exception():
            return {"mean": None, "session": None, "error": str(error) if isinstance(error, Error) else repr(error)}
        result, data = future.result()
        label = re.sub(r"[^\w.=,+-]+", "_", ",".join(f"{name}={value}" for name, value in chosen.items()))[:60]
        file = self.folder / f"{label}{',' * bool(label)}seed={run.seed}-{run.key[:8]}{places.SUFFIX}"
        file.touch(0o600)
        file.write_bytes(data)
        return {**result, "session": file.name}


def _entries(log: str) -> Iterator[tuple[str, Result]]:
    for line in log.splitlines():
        with contextlib.suppress(ValueError):
            yield json.loads(line)
