"""Chapter 2: multi-armed bandits."""

from collections.abc import Iterator

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Figure, Plot
from rlterm.core.random import derive
from rlterm.experiments.book.drawing import curve, listing, summary
from rlterm.experiments.book.runs import Runs, for_each, new_agent


def testbed(seed: int, runs: int = 2000) -> Iterator[Figure]:
    problems, steps = np.random.default_rng(derive(seed, "testbed")).normal(size=(runs, 10)), 1000

    def averages(epsilon: float) -> Array:
        agent = new_agent("bandit", "epsilon-greedy", seed, epsilon=epsilon)
        each, totals = Runs(agent), np.zeros((2, steps))
        for run in each.repeat(runs):
            agent.task.arm_values(agent.world)[:] = problems[run]
            each.until(steps)
            pulls = agent.recording.steps(steps)
            totals += pulls["reward"], 100 * (pulls["action"] == problems[run].argmax())
        return totals / runs

    results, best = for_each(averages, (0.1, 0.01, 0)), float(problems.max(axis=1).mean())
    rewards = [curve(f"ε={epsilon}", result[0], best=best) for epsilon, result in results.items()]
    yield Plot(rewards, y_label="average reward", y_range=(0, 1.6))
    optimal = [curve(f"ε={epsilon}", result[1]) for epsilon, result in results.items()]
    yield Plot(optimal, y_label="% optimal action", y_range=(0, 100))
    shares = listing(f"{each.values[-1]:.0f}% with {each.name}" for each in optimal)
    yield summary(
        f"{runs:,} problems, with sample averages as estimates.",
        f"Their best arms average {best:.2f}. At step {steps:,} the best is pulled {shares}.",
    )
