"""Chapter 13: REINFORCE in the short corridor."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Figure, Plot
from rlterm.experiments.book.drawing import curve, listing, summary
from rlterm.experiments.book.runs import Runs, for_each, new_agent

BEST = -6 - 4 * math.sqrt(2)  # v*(s₀), for going right with chance 2 − √2
_FIRST_POLICY = (0.95, 0.05)  # left and right


def _compare(methods: Mapping[str, dict[str, Any]], seed: int, runs: int) -> Iterator[Figure]:
    def returns(name: str) -> Array:
        agent = new_agent("short-corridor", "reinforce", seed, gamma=1, **methods[name])
        agent.w[:, 0] = np.log(_FIRST_POLICY)
        return np.asarray(Runs(agent).returns(runs, 1000).mean(axis=0))

    curves = [curve(name, result, best=BEST) for name, result in for_each(returns, methods).items()]
    yield Plot(curves, unit="episodes", y_label="total reward on episode", y_range=(-90, -10))
    means = listing(f"{each.values[-100:].mean():.1f} ({each.name})" for each in curves)
    yield summary(
        f"{runs} runs. The book does not give its first policy; this one goes right 5% of the time, which starts "
        "the curves about where the book's do. Episodes are cut at 1,000 steps.",
        f"The last 100 episodes average {means}. The best possible is {BEST:.2f}.",
    )


def step_sizes(seed: int, runs: int = 100) -> Iterator[Figure]:
    return _compare({f"α=2^{power}": {"alpha": 2**power, "baseline": False} for power in (-12, -13, -14)}, seed, runs)


def baseline(seed: int, runs: int = 100) -> Iterator[Figure]:
    methods = {
        "baseline, α=2^-9 for θ and 2^-6 for w": {"alpha": 2**-9, "alpha_value": 2**-6, "baseline": True},
        "no baseline, α=2^-13": {"alpha": 2**-13, "baseline": False},
    }
    return _compare(methods, seed, runs)
