"""Chapters 3 and 4: values from a known model. Nothing here is random, so the seed does not matter."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Figure, HeatMap, Plot, Stack
from rlterm.envs import exact
from rlterm.experiments.book.drawing import curve, greedy_arrows, is_greedy, listing, on_grid, summary
from rlterm.experiments.book.runs import new_agent


def _sweeps(planner: Any) -> Iterator[int]:
    """Count the sweeps from 0, as they are made, until the planner has converged."""
    yield 0
    while not planner.halted():
        planner.advance(planner.task.states)
        yield planner.steps // planner.task.states


def _lookahead(planner: Any, v: Array) -> Array:
    return exact.action_values(planner.model, np.append(v, 0), planner.settings.gamma)


def random_policy(seed: int) -> Iterator[Figure]:
    planner = new_agent("gridworld", "policy-evaluation", seed, policy="random", gamma=0.9)
    sweeps = max(_sweeps(planner))
    yield on_grid(planner.task.grid(0), planner.v, "v of the random policy")
    yield summary(
        f"γ=0.9. Policy evaluation, {sweeps} sweeps.",
        f"A is worth {planner.v[1]:.2f}, less than its reward of 10, and B {planner.v[3]:.2f}, more than its 5.",
    )


def optimal_policy(seed: int) -> Iterator[Figure]:
    planner = new_agent("gridworld", "value-iteration", seed, gamma=0.9, theta=1e-12)
    sweeps, task = max(_sweeps(planner)), planner.task
    yield Stack([on_grid(task.grid(0), planner.v, "v*"), greedy_arrows(task, planner.q, "π*")], across=True)
    yield summary(f"γ=0.9. Value iteration, {sweeps} sweeps.", f"A is worth {planner.v[1]:.2f}.")


def evaluation_sweeps(seed: int) -> Iterator[Figure]:
    planner = new_agent("small-gridworld", "policy-evaluation", seed, gamma=1, synchronous=True, theta=1e-12)
    values, task = [planner.v.copy() for _ in _sweeps(planner)], planner.task
    for k in (0, 1, 2, 3, 10, -1):
        name = f"k={k}" if k >= 0 else "k=∞"
        greedy = greedy_arrows(task, _lookahead(planner, values[k]), "greedy policy")
        yield Stack([on_grid(task.grid(0), values[k], f"v at {name}"), greedy], across=True)
    optimal = is_greedy(_lookahead(planner, exact.state_values(planner.model, 1.0)[:-1]))  # type: ignore[index]
    first = next(k for k, v in enumerate(values) if (is_greedy(_lookahead(planner, v)) <= optimal).all())
    yield summary(
        "The random policy, with γ=1 and synchronous sweeps.",
        f"The greedy policy is optimal after {first} sweeps. The values settle after {len(values) - 1}.",
    )


def car_rental(seed: int) -> Iterator[Figure]:
    planner = new_agent("car-rental", "policy-iteration", seed, evaluations=10**6, synchronous=True, theta=1e-6)
    task, policies = planner.task, list[Array]()
    for _ in _sweeps(planner):
        if not (policies and np.array_equal(policies[-1], planner.pi)):
            policies.append(planner.pi.copy())
    grid = task.grid(0)
    for number, policy in enumerate(policies[1:], 1):
        yield on_grid(grid, policy + task.actions.first, f"π{number}: cars moved from the first lot to the second")
    yield HeatMap(grid.of(planner.v), caption=grid.caption, title=f"v of π{len(policies) - 1}")
    values = listing(f"V({task.describe(state)}) = {planner.v[state]:.2f}" for state in (0, 220, 440))
    yield summary(
        "γ=0.9, from the policy π0 that moves no cars. The Poisson tails are counted in full.",
        f"The policy changes {len(policies) - 1} times. {values}.",
    )


def gambler(seed: int) -> Iterator[Figure]:
    planner = new_agent("gambler", "value-iteration", seed, gamma=1, order="forward", theta=1e-14)
    values = [planner.v[1:-1].copy() for _ in _sweeps(planner)]
    curves = [curve(f"sweep {k}", values[k]) for k in (1, 2, 3, len(values) - 1)]
    yield Plot(curves, unit="capital", y_label="value estimates", y_range=(0, 1))
    best = is_greedy(planner.q)[1:-1]
    yield Plot([curve("stake", 1 + best.argmax(axis=1))], unit="capital", y_label="smallest best stake")
    yield summary(
        "Heads with chance 0.4.",
        listing(f"V({capital}) = {planner.v[capital]:.5g}" for capital in (1, 25, 50, 75, 99)) + ".",
        f"Several stakes tie in {(best.sum(axis=1) > 1).sum()} of the 99 states, so other policies are as good.",
    )
