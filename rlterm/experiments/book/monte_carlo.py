"""Chapter 5: Monte Carlo methods, on blackjack."""

from collections.abc import Iterator

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Figure, Plot, Stack
from rlterm.envs.book.blackjack import HIT, SHAPE, STICK
from rlterm.experiments.book.drawing import curve, listing, on_grid, summary
from rlterm.experiments.book.runs import Runs, for_each, new_agent

SOFT_13_AGAINST_2 = int(np.ravel_multi_index((13, 2, 1), SHAPE))
ITS_VALUE = -0.27726  # as the book gives it, for the policy that sticks on 20


def stick_on_20(observation: tuple[int, int, int]) -> int:
    return STICK if observation[0] >= 20 else HIT


def exploring_starts(seed: int, episodes: int = 30_000_000) -> Iterator[Figure]:
    averaging = {"alpha": 1, "alpha_end": 0, "alpha_visits": 1}
    agent = new_agent("blackjack", "monte-carlo", seed, exploring_starts=True, epsilon=0, gamma=1, **averaging)
    Runs(agent).until(episodes)
    task, q = agent.task, agent.q
    grids = task.grids(0)
    yield Stack([on_grid(grid, q, "π*: Hit or Stick", glyphs=task.actions.glyphs) for grid in grids], across=True)
    for grid in grids:
        yield on_grid(grid, q.max(axis=1), "v*")
    # A return is within ±1, so 1/√n bounds the standard error of a mean of n.
    shown = np.concatenate([grid.states for grid in grids])
    close = shown[np.ptp(q[shown], axis=1) < 2 * np.sqrt((1 / agent.visits[shown].clip(1)).sum(axis=1))]
    doubts = [f"Too close to call with so many: {listing(map(task.describe, close))}."] if len(close) else []
    yield summary(f"{episodes:,} episodes. Rows are the player's sum, and columns the dealer's card.", *doubts)


def importance_sampling(seed: int, runs: int = 100) -> Iterator[Figure]:
    episodes, entry = np.unique(np.logspace(0, 4, 61).round().astype(int)), (SOFT_13_AGAINST_2, HIT)

    def estimates(sampling: str) -> Array:
        settings = {"policy": stick_on_20, "epsilon": 1, "gamma": 1, "sampling": sampling, "start": entry[0]}
        agent = new_agent("blackjack", "off-policy-mc", seed, **settings)
        each, table = Runs(agent), np.empty((runs, len(episodes)))
        for run in each.repeat(runs):
            for i, count in enumerate(episodes):
                each.until(count)
                # The agent learns Q(s, hit). V(s) also weighs the first action: by 2 for a hit, and by 0 for a stick.
                first_ratio = 2 * agent.visits[entry] / count if sampling == "ordinary" else 1
                table[run, i] = first_ratio * agent.q[entry]
        return table

    results = for_each(estimates, ("ordinary", "weighted"))
    errors = [curve(name, ((table - ITS_VALUE) ** 2).mean(axis=0), episodes) for name, table in results.items()]
    yield Plot(errors, unit="episodes", y_label="mean square error", y_range=(0, 5), log_x=True)
    means = listing(f"{table[:, -1].mean():.4f} ({name})" for name, table in results.items())
    yield summary(
        f"{runs} runs from a soft 13 against a 2. The target policy sticks on 20, and the behaviour is random.",
        f"After {episodes[-1]:,} episodes the estimates average {means}. The book's value is {ITS_VALUE}.",
    )
