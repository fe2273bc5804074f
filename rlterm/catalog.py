"""Every algorithm, and the runs that the picker offers. Agents load only when they are used."""

import pkgutil
from typing import TYPE_CHECKING, NamedTuple

from rlterm.core.errors import find
from rlterm.core.usercode import names_a_file

if TYPE_CHECKING:
    from rlterm.agents.base import Agent


class Algorithm(NamedTuple):
    source: str  # module:Class, under rlterm.agents
    summary: str
    envs: tuple[str, ...]  # where it is at home; the first is its showcase
    on_atari: str = ""  # the class that runs it there, if that is another


_MODELS = ("frozenlake", "frozenlake8x8", "cliffwalking", "taxi")
_TABLES = (*_MODELS, "blackjack")
_CONTROL = ("cartpole", "mountaincar", "acrobot")

ALGORITHMS = {
    # Tables
    "q-learning": Algorithm("tabular.q_learning:QLearning", "learns from the best next action", _TABLES),
    "sarsa": Algorithm("tabular.sarsa:Sarsa", "learns from the action it takes next", _TABLES),
    "expected-sarsa": Algorithm("tabular.expected_sarsa:ExpectedSarsa", "learns from its policy's average", _TABLES),
    "monte-carlo": Algorithm("tabular.monte_carlo:MonteCarlo", "learns from whole episodes", _TABLES),
    "mc-prediction": Algorithm(
        "tabular.mc_prediction:MonteCarloPrediction", "averages a given policy's returns", _TABLES
    ),
    "value-iteration": Algorithm("planning.value_iteration:ValueIteration", "solves a known model", _MODELS),
    "policy-iteration": Algorithm(
        "planning.policy_iteration:PolicyIteration", "evaluates and improves in turn", _MODELS
    ),
    # Linear functions
    "semi-gradient-td": Algorithm("linear.semi_gradient_td:SemiGradientTD", "linear, learning at each step", _CONTROL),
    "gradient-mc": Algorithm("linear.gradient_mc:GradientMC", "linear, learning from whole episodes", _CONTROL),
    # Networks
    "dqn": Algorithm(
        "deep.dqn:DQN",
        "a network that learns from replay",
        ("pong-classic", "pong", "flickering-pong", *_CONTROL, "frozenlake"),
    ),
    # Search
    "pomcp": Algorithm("search.pomcp:POMCP", "searches a tree from a belief", ("rocksample", "tiger", "foggy-lake")),
    "neural-pomcp": Algorithm(
        "search.neural_pomcp:NeuralPOMCP",
        "trains a network to guide that search",
        ("rocksample", "tiger", "foggy-lake", "montezuma"),
        on_atari="search.montezuma.agent:MontezumaPOMCP",
    ),
    "go-explore": Algorithm("search.go_explore.agent:GoExplore", "returns to rare places and explores", ("montezuma",)),
}

SHOWCASE = (
    ("frozenlake", "q-learning"),
    ("frozenlake8x8", "value-iteration"),
    ("cartpole", "dqn"),
    ("pong-classic", "dqn"),
    ("rocksample", "pomcp"),
)


def algorithm(name: str, on_atari: bool = False) -> tuple[str, "type[Agent]"]:
    if names_a_file(name):
        from rlterm.agents.custom import custom_agent

        return custom_agent(name)
    name = find(name, ALGORITHMS, "algorithm")
    entry = ALGORITHMS[name]
    cls: type[Agent] = pkgutil.resolve_name(f"rlterm.agents.{(on_atari and entry.on_atari) or entry.source}")
    return name, cls


def advice(env: str) -> str:
    """A sentence that names the algorithms at home on an environment, if there are any."""
    fitting = [name for name, entry in ALGORITHMS.items() if env in entry.envs]
    return f" Try {', '.join(fitting)}." if fitting else ""
