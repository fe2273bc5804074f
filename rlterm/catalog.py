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


_MODELS = ("frozenlake", "frozenlake8x8", "cliffwalking", "taxi", "gridworld", "small-gridworld", "windy", "maze")
_PLANNED = (*_MODELS, "gambler", "car-rental")
_TABLES = (*_MODELS, "blackjack", "max-bias")
_PREDICTED = ("random-walk", "small-gridworld", "gridworld", "blackjack", "frozenlake")
_CONTROL = ("cartpole", "mountaincar", "acrobot")
_SOFTMAX = ("short-corridor", "cartpole", "small-gridworld", "gridworld", "maze", "frozenlake")


def _at(first: str, others: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((first, *others)))


ALGORITHMS = {
    # Tables of action values
    "q-learning": Algorithm("tabular.q_learning:QLearning", "learns from the best next action", _TABLES),
    "sarsa": Algorithm("tabular.sarsa:Sarsa", "learns from the action it takes next", _TABLES),
    "expected-sarsa": Algorithm("tabular.expected_sarsa:ExpectedSarsa", "learns from its policy's average", _TABLES),
    "double-q-learning": Algorithm("tabular.double_q_learning:DoubleQLearning", "two tables, for no bias", _TABLES),
    "n-step-sarsa": Algorithm("tabular.n_step_sarsa:NStepSarsa", "learns from several rewards", _at("windy", _TABLES)),
    "sarsa-lambda": Algorithm(
        "tabular.sarsa_lambda:SarsaLambda", "sends errors back along a trace", _at("maze", _TABLES)
    ),
    "monte-carlo": Algorithm("tabular.monte_carlo:MonteCarlo", "learns from whole episodes", _TABLES),
    "off-policy-mc": Algorithm(
        "tabular.off_policy_mc:OffPolicyMC",
        "reweighs another policy's episodes",
        ("blackjack", "small-gridworld"),
    ),
    "dyna-q": Algorithm("tabular.dyna_q:DynaQ", "also learns from a model that it builds", _at("maze", _TABLES)),
    "prioritized-sweeping": Algorithm(
        "tabular.prioritized_sweeping:PrioritizedSweeping", "plans where values have changed", _at("maze", _TABLES)
    ),
    # A given policy's values
    "mc-prediction": Algorithm(
        "tabular.mc_prediction:MonteCarloPrediction", "averages a given policy's returns", _at("frozenlake", _PREDICTED)
    ),
    "td-prediction": Algorithm(
        "tabular.td_prediction:TDPrediction", "estimates a policy's values step by step", _PREDICTED
    ),
    "lambda-return": Algorithm("tabular.lambda_return:LambdaReturn", "blends the returns of every length", _PREDICTED),
    # A known model
    "value-iteration": Algorithm("planning.value_iteration:ValueIteration", "solves a known model", _PLANNED),
    "policy-iteration": Algorithm(
        "planning.policy_iteration:PolicyIteration", "evaluates and improves in turn", _PLANNED
    ),
    "policy-evaluation": Algorithm(
        "planning.policy_evaluation:PolicyEvaluation",
        "works out a given policy's values",
        _at("small-gridworld", _PLANNED),
    ),
    # Bandits
    "epsilon-greedy": Algorithm(
        "bandit.epsilon_greedy:SimpleBandit", "the best arm so far, or at times any", ("bandit",)
    ),
    "ucb": Algorithm("bandit.ucb:UCB", "the arm that could be the best", ("bandit",)),
    "gradient-bandit": Algorithm("bandit.gradient_bandit:GradientBandit", "learns which arms to prefer", ("bandit",)),
    # Linear functions
    "semi-gradient-td": Algorithm(
        "linear.semi_gradient_td:SemiGradientTD", "linear, learning at each step", (*_CONTROL, "random-walk", "baird")
    ),
    "gradient-mc": Algorithm(
        "linear.gradient_mc:GradientMC", "linear, learning from whole episodes", (*_CONTROL, "random-walk")
    ),
    "semi-gradient-dp": Algorithm(
        "linear.semi_gradient_dp:SemiGradientDP", "linear, from a known model", ("baird", "random-walk")
    ),
    "reinforce": Algorithm("linear.reinforce:Reinforce", "makes good episodes' actions likelier", _SOFTMAX),
    "actor-critic": Algorithm(
        "linear.actor_critic:ActorCritic", "a policy that learns from TD errors", _at("cartpole", _SOFTMAX)
    ),
    # Networks
    "dqn": Algorithm(
        "deep.dqn:DQN",
        "a network that learns from replay",
        ("pong-classic", "pong", "flickering-pong", *_CONTROL, "frozenlake"),
    ),
    "ppo": Algorithm(
        "deep.ppo:PPO",
        "a policy network, improved by clipped steps",
        ("pendulum", "lunarlander", "cartpole", "acrobot", "frozenlake", "pong-classic"),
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


def algorithm(name: object, on_atari: bool = False) -> tuple[str, "type[Agent]"]:
    if not isinstance(name, str) or ":" in name or names_a_file(name):
        from rlterm.agents.own.loading import own_agent

        return own_agent(name)
    name = find(name, ALGORITHMS, "algorithm")
    entry = ALGORITHMS[name]
    cls: type[Agent] = pkgutil.resolve_name(f"rlterm.agents.{(on_atari and entry.on_atari) or entry.source}")
    return name, cls


def advice(env: str, refused: str) -> str:
    """A sentence that names the algorithms at home on an environment, unless its settings have made it another."""
    fitting = [name for name, entry in ALGORITHMS.items() if env in entry.envs]
    return f" Try {', '.join(fitting)}." if fitting and refused not in fitting else ""
