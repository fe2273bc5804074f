"""What is true of a task whose model is known, worked out once."""

import math
from functools import lru_cache

import numpy as np

from rlterm.core.arrays import Array
from rlterm.envs import exact
from rlterm.envs.task import Task

MAX_STATES = 20_000  # past this, solving the model to draw a curve would rival the run itself


def true_values(task: Task, gamma: float, policy: Array | None = None) -> Array | None:
    """A policy's values, or the optimal ones, with a last entry of 0 for the end."""
    if task.model is None or task.states > MAX_STATES:
        return None
    return _solved(task, gamma, b"" if policy is None else policy.tobytes())


@lru_cache(maxsize=4)
def _solved(task: Task, gamma: float, policy: bytes) -> Array | None:
    assert task.model is not None
    return exact.state_values(task.model, gamma, np.frombuffer(policy).reshape(-1, len(task.actions)).copy())


@lru_cache(maxsize=2)
def live_states(task: Task) -> Array:
    """Those that an agent can act in, as far as is known."""
    return np.arange(task.states) if task.possible_states is None else task.possible_states


def distance(task: Task, v: Array, truth: Array) -> float:
    """The root mean square error over those states."""
    errors = (v - truth[:-1])[live_states(task)]
    return math.sqrt(errors @ errors / len(errors))


@lru_cache(maxsize=2)
def best_possible(task: Task) -> float | None:
    """The best expected return within the step limit. A task's own features may hide what that would take."""
    return None if task.model is None or task.features is not None else exact.return_within(task.model, task.limit)
