"""The linear methods' defaults for each kind of task."""

from typing import Any

from rlterm.agents.defaults import suitable_gamma
from rlterm.envs.control import Acrobot, CartPole, MountainCar
from rlterm.envs.task import Task


def _over(budget: int, alpha: float = 0.01, **settings: Any) -> dict[str, Any]:
    """Schedules that span the whole budget. The step size never reaches 0, so that more training still learns."""
    steps = {"budget": budget, "alpha_steps": budget, "epsilon_steps": budget}
    return {**steps, "alpha": alpha, "alpha_end": alpha / 100, **settings}


def _general(task: Task) -> dict[str, Any]:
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
    return _general(task)


def gradient_mc(task: Task) -> dict[str, Any]:
    if isinstance(task.original, CartPole):
        return _over(1_000_000, epsilon=0.5)
    if isinstance(task.original, MountainCar):
        return _over(20_000_000, features="tiles", tiles=12, alpha=0.001, epsilon=0.2, epsilon_end=0.05)
    if isinstance(task.original, Acrobot):
        return _over(2_000_000, alpha=0.001, epsilon=0.3, epsilon_end=0.1)
    return _general(task)
