"""Chapters 6, 7 and 12: predicting the random walk."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Figure, Plot
from rlterm.envs.truth import true_values
from rlterm.experiments.book.drawing import curve, summary
from rlterm.experiments.book.runs import Runs, for_each, new_agent

# Closer together near 0, where the curves of long returns turn sharply.
STEP_SIZES = (0, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
LENGTHS = tuple(2**k for k in range(10))
_WALK = {"states": 19, "max_episode_steps": 10_000}  # no walk is that long
_AVERAGED = "RMS error over 19 states and the first 10 episodes"


def _errors(agent: Any, v: Array, runs: int, episodes: int) -> Array:
    """The root mean square error of `v`, which is live, after each episode and averaged over runs."""
    truth = true_values(agent.task, 1.0, agent.given)
    assert truth is not None
    estimates = Runs(agent).snapshots(v[1:-1], runs, episodes)
    return np.asarray(np.sqrt(((estimates - truth[1:-2]) ** 2).mean(axis=2)).mean(axis=0))


def td_and_monte_carlo(seed: int, runs: int = 100) -> Iterator[Figure]:
    agent = new_agent("random-walk", "td-prediction", seed, alpha=0.1, initial=0.5)
    values = [agent.v[1:-1].copy(), *Runs(agent).snapshots(agent.v[1:-1], 1, 100)[0]]
    curves = [*(curve(f"after {k}", values[k]) for k in (0, 1, 10, 100)), curve("true", np.arange(1, 6) / 6)]
    yield Plot(curves, unit="state, A to E", y_label="TD(0)'s estimates after some episodes, α=0.1", y_range=(0, 1))

    def errors(method: tuple[str, float]) -> Array:
        algo, own = ("td-prediction", {}) if method[0] == "TD" else ("mc-prediction", {"every_visit": True})
        agent = new_agent("random-walk", algo, seed, alpha=method[1], initial=0.5, **own)
        return _errors(agent, agent.v, runs, 100)

    results = for_each(errors, [*product(["TD"], (0.05, 0.1, 0.15)), *product(["MC"], (0.01, 0.02, 0.03, 0.04))])
    curves = [curve(f"{name} α={alpha}", result) for (name, alpha), result in results.items()]
    yield Plot(curves, unit="episodes", y_label="RMS error over states", y_range=(0, 0.25))
    td, mc = (min(result[-1] for (name, _), result in results.items() if name == kind) for kind in ("TD", "MC"))
    yield summary(
        f"{runs} runs, from values of 0.5.",
        f"After 100 episodes the least error is {td:.3f} for TD and {mc:.3f} for Monte Carlo.",
    )


def _by_step_size(name: str, settings: Sequence[float], error: Callable[[float, float], float], title: str) -> Plot:
    """A curve for each setting. One that has left the top of the plot is followed no further."""

    def errors(setting: float) -> list[float]:
        found: list[float] = []
        for alpha in STEP_SIZES:
            found.append(error(setting, alpha))
            if found[-1] > 0.56:
                break
        return found

    results = for_each(errors, settings)
    curves = [curve(f"{name}={setting}", found, STEP_SIZES[: len(found)]) for setting, found in results.items()]
    return Plot(curves, unit="α", y_label=_AVERAGED, y_range=(0.25, 0.55), title=title)


def _least(plot: Plot) -> str:
    best = min(plot.series, key=lambda each: each.values.min())
    alpha = best.steps[best.values.argmin()]
    return f"{plot.title}: the least error is {best.values.min():.3f}, with {best.name} and α={alpha:g}."


def n_step_td(seed: int, runs: int = 100, lengths: Sequence[int] = LENGTHS) -> Iterator[Figure]:
    def error(n: float, alpha: float) -> float:
        agent = new_agent("random-walk", "td-prediction", seed, _WALK, n_step=n, alpha=alpha)
        return float(_errors(agent, agent.v, runs, 10).mean())

    yield (plot := _by_step_size("n", lengths, error, "n-step TD"))
    yield summary(f"{runs} runs, with the same walks for every setting.", _least(plot))


def td_lambda(
    seed: int, runs: int = 100, lambdas: Sequence[float] = (0, 0.4, 0.8, 0.9, 0.95, 0.975, 0.99, 1)
) -> Iterator[Figure]:
    def on_line(trace: float, alpha: float) -> float:
        settings = {"features": "one-hot", "policy": "random", "trace": trace, "alpha": alpha}
        agent = new_agent("random-walk", "semi-gradient-td", seed, _WALK, **settings)
        return float(_errors(agent, agent.w[0], runs, 10).mean())

    def off_line(trace: float, alpha: float) -> float:
        agent = new_agent("random-walk", "lambda-return", seed, _WALK, trace=trace, alpha=alpha)
        return float(_errors(agent, agent.v, runs, 10).mean())

    plots = [_by_step_size("λ", lambdas, on_line, "TD(λ)"), _by_step_size("λ", lambdas, off_line, "Off-line λ-return")]
    yield from plots
    yield summary(f"{runs} runs, with the same walks for every setting.", *map(_least, plots))
