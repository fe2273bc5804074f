"""From the algorithms and values that a user lists to the combinations that a sweep runs."""

import hashlib
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from typing import Any, NamedTuple

from rlterm import catalog
from rlterm.core.errors import Error, spelling
from rlterm.core.machine import cores
from rlterm.envs.sources import is_object
from rlterm.experiments.sweeps.code import code_of, is_plain, pickled
from rlterm.experiments.sweeps.run import Combination, version
from rlterm.session.setup import prepare, split_env_args

MAX_RUNS = 100_000
_CORE_SETTINGS = ("threads", "workers")  # each counts cores, with 0 for all


class Lengths(NamedTuple):
    steps: int | None
    episodes: int | None
    eval_episodes: int | None


class Point(NamedTuple):
    """A combination, and how the user knows it."""

    combination: Combination
    env: str
    algo: str
    chosen: dict[str, Any]


def points(env: Any, algos: Sequence[Any], grid: Mapping[str, list[Any]], seeds: int, lengths: Lengths) -> list[Point]:
    """Any mistake stops the sweep here, before it starts."""
    if "seed" in map(spelling, grid):
        raise Error("a sweep chooses the seeds itself. Give their number, as in --seeds 20.")
    grids = _grid_of_each(algos, grid)
    if not 0 < (count := seeds * sum(math.prod(map(len, each.values())) for each in grids)) <= MAX_RUNS:
        raise Error(f"that is {count:,} runs, and a sweep may have 1 to {MAX_RUNS:,}.")
    found: dict[str, Point] = {}
    for algo, own in zip(algos, grids, strict=True):
        for values in itertools.product(*own.values()):
            point = _point(env, algo, dict(zip(own, values, strict=True)), lengths)
            found.setdefault(point.combination.key, point)
    return list(found.values())


def _grid_of_each(algos: Sequence[Any], grid: Mapping[str, list[Any]]) -> list[dict[str, list[Any]]]:
    """A setting goes to the algorithms that have it. One that none has goes to all, to be refused."""
    if len(algos) == 1:
        return [dict(grid)]
    known = [set(map(spelling, catalog.algorithm(algo)[1].settings_class.declarations())) for algo in algos]
    anyones = set().union(*known)
    return [{name: values for name, values in grid.items() if spelling(name) not in anyones - own} for own in known]


def _point(env: Any, algo: Any, chosen: dict[str, Any], lengths: Lengths) -> Point:
    env_args, given = split_env_args(chosen)
    name, _, task, settings = prepare(env, algo, env_args, given)
    every, width = settings.values(), 1
    for setting in every.keys() & _CORE_SETTINGS if name in catalog.ALGORITHMS else ():
        every[setting] = every[setting] if setting in map(spelling, given) else 1  # the sweep fills the cores with runs
        width = max(width, every[setting] or cores())
    objects = {spelling(key): value for key, value in given.items() if not is_plain(value)}
    every = {key: objects.get(spelling(key), value) for key, value in every.items()}
    env, algo = env if is_object(task.name) else task.name, name if isinstance(algo, str) else algo
    code, arguments = code_of(env, task.spec, [algo, *every.values()]), (env, algo, task.args, every)
    facts = [version(), _libraries(), arguments, lengths, code.sources, code.spec]
    key = hashlib.sha1(json.dumps(facts, sort_keys=True, default=_fingerprint).encode()).hexdigest()
    return Point(Combination(key, version(), code, pickled(arguments), *lengths, width), task.name, name, chosen)


@cache
def _libraries() -> list[str]:
    return [metadata.version(name) for name in ("numpy", "numba", "gymnasium", "ale-py", "torch")]


def _fingerprint(value: object) -> str:
    return hashlib.sha1(value if isinstance(value, bytes) else pickled(value)).hexdigest()
