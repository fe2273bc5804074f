"""Chapters 9 to 11: linear function approximation."""

from collections.abc import Iterator

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Figure, Plot
from rlterm.envs.truth import true_values
from rlterm.experiments.book.drawing import curve, listing, summary
from rlterm.experiments.book.runs import NO_LIMIT, Runs, for_each, new_agent


def state_aggregation(seed: int) -> Iterator[Figure]:
    settings = {"features": "aggregation", "groups": 10, "policy": "random", "alpha": 2e-5}
    agent = new_agent("random-walk", "gradient-mc", seed, {"states": 1000}, **settings)
    Runs(agent).until(100_000)
    truth = true_values(agent.task, 1.0, agent.given)
    assert truth is not None
    v, estimate, mu = truth[1:-2], agent.tables().v[1:-1], agent.visits[1:-1] / agent.steps
    yield Plot([curve("true value", v), curve("approximate value", estimate)], unit="state", y_range=(-1, 1))
    yield Plot([curve("μ", mu)], unit="state", y_label="state distribution μ", y_range=(0, 0.0025))
    yield summary(
        "Gradient Monte Carlo with 10 groups of 100 states, α=0.00002 and 100,000 episodes.",
        f"√VE is {np.sqrt(mu @ (v - estimate) ** 2):.3f}. State 500, the start, has μ={mu[499]:.4f}, off the scale.",
    )


def mountain_car(seed: int, runs: int = 100) -> Iterator[Figure]:
    def lengths(share: float) -> Array:
        settings = {"features": "tiles", "tilings": 8, "tiles": 8, "trace": 0, "epsilon": 0, "gamma": 1}
        agent = new_agent("mountaincar", "semi-gradient-td", seed, NO_LIMIT, alpha=share / 8, **settings)
        return np.asarray(Runs(agent).lengths(runs, 500).mean(axis=0))

    results = for_each(lengths, (0.1, 0.2, 0.5))
    curves = [curve(f"α={share}/8", steps) for share, steps in results.items()]
    yield Plot(curves, unit="episodes", y_label="steps per episode", y_range=(100, 1000), log_y=True)
    means = listing(f"{each.values[-50:].mean():.0f} steps with {each.name}" for each in curves)
    yield summary(f"{runs} runs, with 8 tilings of 8x8 tiles and ε=0.", f"The last 50 episodes take {means}.")


def baird(seed: int) -> Iterator[Figure]:
    findings = []
    for algo, title in (("semi-gradient-td", "Semi-gradient off-policy TD"), ("semi-gradient-dp", "Semi-gradient DP")):
        agent = new_agent("baird", algo, seed, alpha=0.01, gamma=0.99)
        history = [agent.w[0].copy()]
        for _ in range(1000):
            agent.advance(1)
            history.append(agent.w[0].copy())
        curves = [curve(f"w{i}", weight, range(1001)) for i, weight in enumerate(np.transpose(history), 1)]
        yield Plot(curves, unit=f"{agent.layout.unit}s", title=title)
        findings.append(f"{title} ends at w = {', '.join(f'{weight:.2f}' for weight in agent.w[0])}.")
    yield summary("α=0.01 and γ=0.99, from w = 1, 1, 1, 1, 1, 1, 10, 1. Every true value is 0.", *findings)
