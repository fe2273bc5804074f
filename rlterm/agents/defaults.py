"""What the defaults of several algorithms share."""

import math

from rlterm.envs.book.gridworld import Gridworld
from rlterm.envs.lake import Lake
from rlterm.envs.task import Task


def is_large_lake(task: Task) -> bool:
    return isinstance(task, Lake) and task.path > 14


def suitable_gamma(task: Task) -> float:
    """The task's own. On a large lake, a horizon as long as the step limit, or the goal's worth would vanish."""
    if isinstance(task, Lake) and is_large_lake(task):
        return round(1 - float(f"{1 / (100 * math.ceil(task.path / 7)):.1g}"), 9)
    return 0.99 if task.gamma is None else task.gamma


def step_of_change(task: Task) -> int:
    """The step at which a maze changes, or 0."""
    return int(task.definition.dynamics.change_at) if isinstance(task, Gridworld) and task.definition.later_map else 0


def only_costs(task: Task) -> bool:
    """Whether the best that an episode can do is to end soon."""
    return task.rewards is not None and task.rewards[0] < 0 and task.rewards[1] <= 0


def rounded(count: float) -> int:
    return int(float(f"{count:.1g}"))
