"""What the book's tasks share: a Gymnasium env that runs compiled dynamics, and a task that reads that env."""

import copy
import dataclasses
import re
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.figures import Phrase
from rlterm.core.random import Random
from rlterm.core.words import parse_value
from rlterm.envs.model import Model, Table, build_model
from rlterm.envs.task import Task
from rlterm.envs.worlds import Env, World, simulator

MAX_REWARD = 1e9


class BookEnv(gym.Env[Any, Any]):
    """`dynamics` moves `body`, whose first entry is the state. `model` is p(s', r | s, a), for good if `fixed`."""

    def __init__(
        self, model: Model, dynamics: Any = None, body: Array | None = None, first_action: int = 0, fixed: bool = True
    ) -> None:
        states, actions = model.expected_reward.shape
        self.observation_space = gym.spaces.Discrete(states)
        self.action_space = gym.spaces.Discrete(actions, start=first_action)
        self.model, self.dynamics = model, model if dynamics is None else dynamics
        self.first_body = np.zeros(1, np.int64) if body is None else body
        self._actions = range(first_action, first_action + actions)
        self._rng: Random | None = None
        if fixed:  # under the names of Gymnasium's own tabular envs
            self.P = Table(model, first_action)
            self.initial_state_distrib = np.bincount(model.starts, model.start_chances(), states)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        """What drifts carries on from one episode to the next, until a seed begins a new run."""
        super().reset(seed=seed)
        if seed is not None or self._rng is None:
            self._rng = Random(np.array([self.np_random.bit_generator.random_raw()], np.uint64))
            self._body = self.first_body.copy()
        self.dynamics.reset(self._body, self._rng)
        return int(self._body[0]), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._rng is None:
            raise gym.error.ResetNeeded("call reset() before step().")
        if action not in self._actions:
            raise Error(f"the action {action!r} is not in {self.action_space}.")
        reward, terminated = self.dynamics.move(self._body, int(action) - self._actions.start, self._rng)
        return int(self._body[0]), reward, terminated, False, {}


class Book(Task):
    pace = 4.0
    compiled = True

    @cached_property
    def definition(self) -> Any:
        """The bare env, which checks the settings and builds the model. Every other env is a copy that shares it."""
        return super().make().unwrapped

    def make(self, **overrides: Any) -> Env:
        definition = self.definition
        spec = dataclasses.replace(self.spec, entry_point=lambda **_: copy.copy(definition), kwargs={})
        return gym.make(spec, **{"disable_env_checker": True, "max_episode_steps": self.limit, **overrides})

    @cached_property
    def model(self) -> Model | None:
        return self.definition.model if hasattr(self.definition, "P") else None

    def world(self, seed: int, starts: Array | None = None) -> World:
        dynamics = self.definition.dynamics
        if isinstance(dynamics, Model):
            return super().world(seed, starts)
        if starts is not None:  # such dynamics leave the starts to their `model`
            dynamics = dynamics._replace(model=dynamics.model.starting_among(checked_starts(self, starts)))
        return simulator(dynamics, self.definition.first_body.copy(), np.zeros(1, np.int64), self.limit, seed)


def checked_starts(task: Task, starts: Array) -> Array:
    if not len(starts) or task.possible_states is None or not np.isin(starts, task.possible_states).all():
        raise Error(f"episodes must begin in states that {task.name} can be in.")
    return np.array(starts, np.int64)


def episodic_model(probability: ArrayLike, next_state: Array, reward: ArrayLike, final: Array, start: Array) -> Model:
    """From arrays that broadcast to [state, action, outcome]. Episodes end in `final` states, which lead nowhere."""
    over = final[:, None, None]
    next_state = np.where(over, np.arange(len(final), dtype=next_state.dtype)[:, None, None], next_state)
    probability, next_state, reward = np.broadcast_arrays(probability, next_state, np.where(over, 0.0, reward))
    return build_model(probability, next_state, reward, final[next_state], start)


def listed(value: object) -> list[Any]:
    """The items of a setting that takes several: one alone, a nested list, or text such as 1:21:10."""
    if isinstance(value, str):
        return [parse_value(word) for word in re.findall(r"[^\s,;:()\[\]]+", value)]
    if isinstance(value, list | tuple | np.ndarray):
        return [item for each in value for item in listed(each)]
    return [] if value is None else [value.item() if isinstance(value, np.generic) else value]


def meter(filled: int, size: int) -> list[Phrase]:
    return [("▮" * filled, "accent"), ("·" * (size - filled), "dim")]
