"""Policies as users call them: a raw Gymnasium observation in, an action out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlterm.agents.exploration import draw
from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.random import generator
from rlterm.core.settings import real, setting
from rlterm.core.usercode import blamed
from rlterm.core.words import parse_value
from rlterm.envs import exact
from rlterm.envs.task import Task
from rlterm.envs.truth import live_states

_QUESTIONS = 2000  # that a policy is asked in all, to see whether it draws at random
_MOST_TABULATED = 100_000


class Policy:
    """Greedy on `values_of(observation)`. Subclasses may decide otherwise, and remember an episode."""

    label = "greedy policy"
    finished = False  # whether it has no more to do in this episode, as at the end of a route
    values: Array | None = None  # behind the latest decision

    def __init__(self, task: Task, values_of: Callable[[Any], Array] | None = None, draws: int | None = None) -> None:
        """With a seed as `draws`, the values are chances, and actions are drawn by them."""
        self.task, self._values_of = task, values_of
        self._rng = None if draws is None else generator(draws, "policy")
        self.label = self.label if draws is None else "learned policy"

    def __call__(self, observation: Any) -> Any:
        return self.task.actions.to_env(self.decide(observation))

    def decide(self, observation: Any) -> Any:
        assert self._values_of
        self.values = self._values_of(observation)
        return int(np.argmax(self.values)) if self._rng is None else draw(self.values, self._rng)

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
        super().__init__(task, lambda observation: chances[task.index(observation) if task.states else 0], seed)
        self._chances, self.label = chances, label

    def chances(self) -> Array | None:
        return self._chances if self.task.states else None


def policy_setting(default: str, meaning: str) -> str:
    forms = "random, optimal, a function as file.py:name, or an action for each state, as in 0,3,3,..."
    return setting(default, f"{meaning}: {forms}", fixed=True, per_state=True)


def tabulated(task: Task, function: Callable[[Any], Any]) -> str:
    """A `policy` setting, from a function of the observation that returns an action, or each action's chance."""
    if not 0 < task.states <= _MOST_TABULATED:
        raise Error(f"a policy given as a function needs discrete states, and at most {_MOST_TABULATED:,} of them.")
    entries, repeats = [task.actions[0]] * task.states, max(2, _QUESTIONS // task.states)
    with blamed("the policy"):
        for s in live_states(task).tolist():
            answer, *again = (function(task.decode(s)) for _ in range(repeats))
            if answer is None:
                raise Error(f"the policy gave no action for state {task.describe(s)}.")
            if any(repr(each) != repr(answer) for each in again):
                raise Error(
                    f"the policy gave different answers for state {task.describe(s)}. "
                    "Return each action's chance, as a list, and rlterm draws by those."
                )
            if isinstance(answer, dict):
                by_number = {task.actions.parse(action): chance for action, chance in answer.items()}
                answer = [by_number.get(a, 0) for a in range(len(task.actions))]
            if np.ndim(answer):
                entries[s] = "/".join(map(str, np.asarray(answer, float).tolist()))
            else:
                entries[s] = task.actions[
                    task.actions.parse(int(answer) if isinstance(answer, bool | np.bool_) else answer)
                ]
    return ",".join(entries)


def given_chances(task: Task, policy: str, gamma: float, own: Array | None = None) -> Array:
    """Read a `policy` setting: random, optimal, or for each state an action or its chances, as in 0,3,0.2/0.8.

    The word `task` means the task's `own`, or its target policy.
    """
    if policy.lower() == "task" and (own := task.target if own is None else own) is not None:
        return np.array(own)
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
    if "/" not in entry or entry in task.actions:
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
