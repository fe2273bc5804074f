"""Chapters 6 and 8: learning to act, with tables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Board, Figure, Plot
from rlterm.experiments.book.drawing import curve, listing, summary
from rlterm.experiments.book.runs import NO_LIMIT, Runs, for_each, new_agent


def _greedy_route(agent: Any, title: str) -> Board:
    """The greedy policy's way from the start, drawn on the map, until the end or until it comes round again."""
    task, route = agent.task, dict[int, int]()
    state = int(task.model.starts[0])
    while state < task.states and state not in route:
        route[state] = int(agent.q[state].argmax())
        state = int(task.model.successor[state, route[state], 0])
    board: Board = task.scene(task.model.starts[:1])
    tiles, legend = board.tiles.copy(), dict(board.legend)
    legend["↑"] = legend["⇈"] = "·", "dim"  # the wind would pass for moves
    for place, action in route.items():
        tiles.flat[place] = tile = str(action)
        legend[tile] = task.actions.glyphs[action], "marked"
    caption = f"{len(route)} steps" + ", and then it circles" * (state < task.states)
    return replace(board, tiles=tiles, agent=None, legend=legend, caption=caption, title=title)


def windy(seed: int) -> Iterator[Figure]:
    agent = new_agent("windy", "sarsa", seed, NO_LIMIT, epsilon=0.1, alpha=0.5, gamma=1)
    agent.advance(8000)
    lengths = agent.recording.episodes()[1]
    progress = curve("episodes", [*range(len(lengths) + 1), len(lengths)], [0, *lengths.cumsum(), 8000])
    yield Plot([progress], unit="time steps", y_label="episodes")
    yield _greedy_route(agent, "The greedy policy")
    yield summary(
        "One run of 8,000 steps, with ε=0.1 and α=0.5.",
        f"It ended {len(lengths)} episodes, and the last 20 took {lengths[-20:].mean():.1f} steps on average. "
        f"The shortest path takes {agent.task.path}.",
    )


def cliff(seed: int, runs: int = 500) -> Iterator[Figure]:
    settings = {"epsilon": 0.1, "alpha": 0.5, "gamma": 1}
    agents = {algo: new_agent("cliffwalking", algo, seed, NO_LIMIT, **settings) for algo in ("sarsa", "q-learning")}
    results = for_each(lambda algo: Runs(agents[algo]).returns(runs, 500).mean(axis=0), agents)
    curves = [curve(algo, returns) for algo, returns in results.items()]
    yield Plot(curves, unit="episodes", y_label="sum of rewards during episode", y_range=(-100, -10))
    for algo, agent in agents.items():
        yield _greedy_route(agent, f"{algo}: the last run's greedy policy")
    means = listing(f"{returns[-100:].mean():.1f} for {algo}" for algo, returns in results.items())
    yield summary(f"{runs} runs, with ε=0.1 and α=0.5.", f"The last 100 episodes average {means}.")


def maximization_bias(seed: int, runs: int = 10_000) -> Iterator[Figure]:
    def lefts(algo: str) -> Array:
        agent = new_agent("max-bias", algo, seed, epsilon=0.1, alpha=0.1, gamma=1)
        return np.asarray(100 * (Runs(agent).lengths(runs, 300) > 1).mean(axis=0))  # right ends an episode at once

    results = for_each(lefts, ("q-learning", "double-q-learning"))
    curves = [curve(algo, shares, best=5) for algo, shares in results.items()]
    yield Plot(curves, unit="episodes", y_label="% left actions from A", y_range=(0, 100))
    yield summary(
        f"{runs:,} runs, with ε=0.1, α=0.1 and 10 actions in B. With that ε, 5% is the best possible.",
        *(
            f"{algo} peaks at {shares.max():.0f}% in episode {shares.argmax() + 1}, and ends at {shares[-1]:.1f}%."
            for algo, shares in results.items()
        ),
    )


def dyna_maze(seed: int, runs: int = 30) -> Iterator[Figure]:
    def lengths(planning: int) -> Array:
        agent = new_agent("maze", "dyna-q", seed, NO_LIMIT, planning=planning, epsilon=0.1, alpha=0.1, gamma=0.95)
        return np.asarray(Runs(agent).lengths(runs, 50).mean(axis=0))

    results = for_each(lengths, (0, 5, 50))
    curves = [curve(f"{n} planning steps", steps[1:], range(2, 51), best=14) for n, steps in results.items()]
    yield Plot(curves, unit="episodes", y_label="steps per episode", y_range=(0, 850))
    needed = listing(f"{np.argmax(steps < 25) + 1} with {n}" for n, steps in results.items())
    yield summary(
        f"{runs} runs, with ε=0.1, α=0.1 and γ=0.95. The first episode is a random walk, and is left out.",
        f"The shortest path takes 14 steps. The first episode under 25 is number {needed} planning steps.",
    )
