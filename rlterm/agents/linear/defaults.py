"""The linear methods' defaults for each kind of task."""

from typing import Any

from rlterm.agents.defaults import only_costs, suitable_gamma
from rlterm.envs.book.random_walk import RandomWalk
from rlterm.envs.control import Acrobot, CartPole, MountainCar
from rlterm.envs.task import Task
from rlterm.envs.toy_text import Cliff


def _over(budget: int, alpha: float = 0.01, **settings: Any) -> dict[str, Any]:
    """Schedules that span the whole budget. The step size never reaches 0, so that more training still learns."""
    return {
        "budget": budget,
        "alpha_steps": budget,
        "epsilon_steps": budget,
        "alpha": alpha,
        "alpha_end": alpha / 100,
        **settings,
    }


def _general(task: Task) -> dict[str, Any]:
    if task.target is not None:  # a counterexample, with the book's settings
        return {"budget": 1000, "features": "task", "policy": "task", "alpha": 0.01, "gamma": suitable_gamma(task)}
    if isinstance(task, RandomWalk):
        return _over(10_000_000, 1e-3, features="aggregation", policy="random", gamma=suitable_gamma(task))
    if task.states:
        budget = 10_000_000 if task.compiled else 300_000
        return _over(budget, features="one-hot", alpha=0.05, gamma=suitable_gamma(task))
    tiled = len(task.variables) <= 4
    return _over(
        300_000, 0.02 if tiled else 1e-3, features="tiles" if tiled else "fourier", epsilon=0.5, epsilon_end=0.02
    )


def semi_gradient_td(task: Task) -> dict[str, Any]:
    if isinstance(task.original, CartPole):
        return _over(1_000_000, epsilon=0.5)
    if isinstance(task.original, MountainCar):
        return _over(1_000_000, features="tiles", alpha=0.01, trace=0.9, gamma=1, epsilon=0)
    if isinstance(task.original, Acrobot):
        return _over(500_000, features="tiles", tiles=3, alpha=0.01, trace=0.9, gamma=1, epsilon=0)
    return _general(task) | ({} if task.behaviour is None else {"behaviour": "task"})


def gradient_mc(task: Task) -> dict[str, Any]:
    if isinstance(task.original, CartPole):
        return _over(1_000_000, epsilon=0.5)
    if isinstance(task.original, MountainCar):
        return _over(20_000_000, features="tiles", tiles=12, alpha=0.001, epsilon=0.2, epsilon_end=0.05)
    if isinstance(task.original, Acrobot):
        return _over(2_000_000, alpha=0.001, epsilon=0.3, epsilon_end=0.1)
    return _general(task)


def _without_exploration(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if not name.startswith("epsilon")}


def semi_gradient_dp(task: Task) -> dict[str, Any]:
    usual = _without_exploration(_general(task))
    return usual if task.target is not None else usual | {"budget": 10_000, "alpha": 1.0, "alpha_end": 1.0}


def _policy_gradient(task: Task, alpha: float, alpha_value: float) -> dict[str, Any]:
    """The step sizes are for returns of about 1."""
    if task.features is not None:  # states look alike, so the best policy may be a random one
        return {"budget": 1_000_000, "features": "task", "greedy": False, "gamma": suitable_gamma(task)} | {
            "alpha": 2**-9,
            "alpha_end": 2**-13,
            "alpha_steps": 500_000,
            "alpha_value": 2**-6,
        }
    usual, size = _general(task), _size_of_returns(task)
    features, budget = usual["features"], min(usual["budget"], 5_000_000)
    share = 1 if task.states else 1 / 8  # of tiles or waves, many are active at once
    chosen = _over(
        budget, share * alpha / size, features=features, alpha_value=share * alpha_value, gamma=suitable_gamma(task)
    )
    return _without_exploration(chosen)


def _size_of_returns(task: Task) -> float:
    """How far a first, random episode's return is from 0, roughly."""
    least, most = task.rewards or (-1, 1)
    horizon = min(task.limit, 1 / max(1 - suitable_gamma(task), 1e-9))
    return max(most, -least, horizon * only_costs(task), 1e-9)


def reinforce(task: Task) -> dict[str, Any]:
    if isinstance(task.original, CartPole):
        return _without_exploration(_over(1_000_000, 0.001, features="raw", alpha_value=0.001))
    if isinstance(task.original, Cliff):  # falls make first returns huge, and γᵗ would hide a goal that is reached late
        return _without_exploration(_over(5_000_000, 1e-6, features="one-hot", alpha_value=0.02, gamma=1))
    return _policy_gradient(task, 0.1, 0.02)


def actor_critic(task: Task) -> dict[str, Any]:
    if isinstance(task.original, CartPole):
        return _without_exploration(_over(3_000_000, 0.01, alpha_value=0.01))
    aliased = (
        {} if task.features is None else {"trace": 1.0, "alpha": 2**-11, "alpha_end": 2**-15, "alpha_value": 2**-12}
    )
    return _policy_gradient(task, 1.0, 0.1) | aliased  # a critic that cannot tell states apart misleads in one step
