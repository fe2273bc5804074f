"""The figures of Sutton and Barto's book, second edition, made by rlterm's own agents with the book's settings."""

import pkgutil
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from rlterm.core.figures import Figure


class Entry(NamedTuple):
    summary: str
    source: str  # module:function, which takes a seed


FIGURES = {
    "figure-2.2": Entry("ε-greedy on the 10-armed testbed", "bandits:testbed"),
    "figure-3.2": Entry("the random policy's values in the gridworld", "planning:random_policy"),
    "figure-3.5": Entry("the gridworld's optimal values and policy", "planning:optimal_policy"),
    "figure-4.1": Entry("policy evaluation, sweep by sweep", "planning:evaluation_sweeps"),
    "figure-4.2": Entry("policy iteration on Jack's car rental", "planning:car_rental"),
    "figure-4.3": Entry("value iteration on the gambler's problem", "planning:gambler"),
    "figure-5.2": Entry("blackjack by Monte Carlo with exploring starts", "monte_carlo:exploring_starts"),
    "figure-5.3": Entry("ordinary and weighted importance sampling", "monte_carlo:importance_sampling"),
    "example-6.2": Entry("TD(0) and Monte Carlo on the random walk", "random_walks:td_and_monte_carlo"),
    "example-6.5": Entry("Sarsa in the windy gridworld", "control:windy"),
    "example-6.6": Entry("Sarsa and Q-learning by the cliff", "control:cliff"),
    "figure-6.5": Entry("maximization bias and Double Q-learning", "control:maximization_bias"),
    "figure-7.2": Entry("n-step TD on the 19-state walk", "random_walks:n_step_td"),
    "figure-8.2": Entry("Dyna-Q in a maze", "control:dyna_maze"),
    "figure-9.1": Entry("state aggregation on the 1,000-state walk", "approximation:state_aggregation"),
    "figure-10.2": Entry("semi-gradient Sarsa on mountain car", "approximation:mountain_car"),
    "figure-11.2": Entry("divergence on Baird's counterexample", "approximation:baird"),
    "figure-12.6": Entry("TD(λ) and the off-line λ-return", "random_walks:td_lambda"),
    "figure-13.1": Entry("REINFORCE in the short corridor", "policy_gradient:step_sizes"),
    "figure-13.2": Entry("REINFORCE with a baseline", "policy_gradient:baseline"),
}


def reproduce(name: str, seed: int = 0) -> Iterator["Figure"]:
    """A heading, the figure's parts, and a note of what was run and what came out."""
    from rlterm.core.figures import Note

    entry = FIGURES[name]
    yield Note([(f"Sutton and Barto, {name.replace('-', ' ')}: {entry.summary}", "strong")])
    yield from pkgutil.resolve_name(f"{__name__}.{entry.source}")(seed)
