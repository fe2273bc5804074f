"""Policies as users call them: a raw Gymnasium observation in, an action out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.settings import real
from rlterm.core.words import parse_value
from rlterm.envs import exact
from rlterm.envs.task import Task


class Policy:
    """Greedy on `values_of(observation)`. Subclasses may decide otherwise, and remember an episode."""

    label = "greedy policy"
    finished = False  # whether it has no more to do in this episode, as at the end of a route
    values: Array | None = None  # behind the latest decision

    def __init__(self, task: Task, values_of: Callable[[Any], Array] | None = None) -> None:
        self.task, self._values_of = task, values_of

    def __call__(self, observation: Any) -> Any:
        return self.task.actions.to_env(self.decide(observation))

    def decide(self, observation: Any) -> Any:
        assert self._values_of
        self.values = self._values_of(observation)
        return int(np.argmax(self.values))

    def reset(self) -> None:
        """Get ready for another episode."""

    def overruled(self, action: int) -> None:
        """The user took this action in place of the latest decision."""

    def chances(self) -> Array | None:
        """π(a | s) for every state and action, if the task has finitely many and the policy no memory."""
        if not self.task.states or self.task.model is None:
            return None
        return np.asarray(np.eye(len(self.task.actions))[[self.decide(s) for s in range(self.task.states)]])


class TablePolicy(Policy):
    """One action for each state."""

    def __init__(self, task: Task, q: Array, actions: Array | None = None) -> None:
        super().__init__(task)
        self._q, self._actions = q.copy(), q.argmax(axis=1) if actions is None else actions

    def decide(self, observation: Any) -> int:
        s = self.task.index(observation)
        self.values = self._q[s]
        return int(self._actions[s])

    def chances(self) -> Array:
        return np.asarray(np.eye(len(self.task.actions))[self._actions])


class GivenPolicy(Policy):
    """One that draws each action by its chance in the state."""

    def __init__(self, task: Task, chances: Array, seed: int, label: str = "given policy") -> None:
        super().__init__(task)
        self.label = label
        self._chances, self._rng = chances, np.random.default_rng(seed)

    def decide(self, observation: Any) -> int:
        row = self._chances[self.task.index(observation) if self.task.states else 0]
        return min(int(np.searchsorted(row.cumsum(), self._rng.random(), side="right")), len(row) - 1)

    def chances(self) -> Array | None:
        return self._chances if self.task.states else None


def given_chances(task: Task, policy: str, gamma: float) -> Array:
    """Read a `policy` setting: random, optimal, or for each state an action or its chances, as in 0,3,0.2/0.8."""
    certain = np.eye(len(task.actions))
    if policy.lower() == "random":
        allowed = np.ones((task.states or 1, len(certain))) if task.allowed is None else task.allowed
        return np.asarray(allowed / allowed.sum(axis=1, keepdims=True))
    if policy.lower() == "optimal":
        if task.model is None or (v := exact.state_values(task.model, gamma)) is None:
            raise Error(f"policy=optimal needs a model that can be solved, and {task.title} gives none.")
        return np.asarray(certain[exact.best_actions(task.model, exact.action_values(task.model, v, gamma), gamma)])
    entries = policy.strip("[]() ").split(",")
    if len(entries) != task.states:
        listed = f", a function, or {task.states} actions with commas between" if task.states else ""
        raise Error(f"policy must be random, optimal{listed}; {policy[:60]!r} is not.")
    read = {entry: _chances(task, entry.strip()) for entry in set(entries)}
    return np.array([read[entry] for entry in entries])


def _chances(task: Task, entry: str) -> Array:
    if "/" not in entry:
        return np.asarray(np.arange(len(task.actions)) == task.actions.parse(parse_value(entry)), float)
    chances = np.array([real("each chance of a policy", parse_value(each), 0, 1) for each in entry.split("/")])
    if len(chances) != len(task.actions) or abs(chances.sum() - 1) > 1e-4:
        raise Error(f"a policy's chances must be one for each of {len(task.actions)} actions and sum to 1: {entry}")
    return np.asarray(chances / chances.sum())


def importance_ratios(target: Array, behaviour: Array) -> Array:
    """ρ = π(a|s) / b(a|s)"""
    if (target[behaviour == 0] > 0).any():
        raise Error("the behaviour must give some chance to every action that the policy can take.")
    return np.asarray(np.divide(target, behaviour, out=np.zeros_like(target), where=behaviour > 0))
