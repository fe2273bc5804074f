"""Asking a copy of a script's network what it would do. How the script feeds it is not known, so it is tried."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rlterm.agents.policy import Policy
from rlterm.agents.script.variables import has_role
from rlterm.core.arrays import Array
from rlterm.core.errors import NoPolicyError
from rlterm.envs.task import Task

_ACTOR = r"(actor|pi|policy|action|q)(_?(net|network|mean|head))?|network|net|model"
Feed = Callable[[Sequence[Any]], Array]


class Player:
    """`feed` turns observations, as the script gets them, into a batch that the module takes."""

    def __init__(self, name: str, module: Any, task: Task, observation: Any) -> None:
        self.name, self.module, self._task, self._observation = name, module, task, observation

    def _feeds(self) -> list[Feed]:
        task = self._task
        if task.states:
            return [
                lambda seen: (np.array([task.index(each) for each in seen])[:, None] == range(task.states)) * 1.0,
                np.array,
                lambda seen: np.array(seen, float).reshape(len(seen), -1),
            ]
        return [lambda seen: np.array(seen, float), lambda seen: np.array(seen, float).reshape(len(seen), -1)]

    def _try(self, module: Any) -> tuple[Feed, Array] | None:
        from rlterm.networks.probes import traces

        for feed in self._feeds()[::-1] if self._is_sb3 and self._task.states else self._feeds():
            try:
                return feed, traces(module, feed([self._observation]))[1]
            except Exception:  # whatever someone's `forward` makes of an input that it does not expect
                continue
        return None

    @property
    def _is_sb3(self) -> bool:
        return type(self.module).__module__.startswith("stable_baselines3")

    @cached_property
    def feed(self) -> Feed | None:
        return (tried := self._try(self.module)) and tried[0]

    @cached_property
    def _actor(self) -> tuple[Any, Feed] | None:
        """The module, or a child of it, that gives a number for each action."""
        whole = self.module
        candidates = [whole, *(child for name, child in whole.named_children() if has_role(name, _ACTOR))]
        if self._is_sb3 and hasattr(whole, "action_dist"):  # its own output is a draw
            from torch.nn import Sequential

            path = ("pi_features_extractor", "mlp_extractor.policy_net", "action_net")
            candidates = [Sequential(*map(whole.get_submodule, path))] if hasattr(whole, "action_net") else []
        for module in candidates:
            if (tried := self._try(module)) and tried[1].size == len(self._task.actions):
                return module, tried[0]
        return None

    @property
    def gives_values(self) -> bool:
        return not self._task.continuous and self._actor is not None

    def outputs(self, observations: Sequence[Any]) -> Array:
        from rlterm.networks.probes import traces

        assert self._actor
        module, feed = self._actor
        return traces(module, feed(observations))[1].reshape(len(observations), -1)

    def policy(self) -> Policy:
        from rlterm.networks.probes import copy_of, output_of

        if self._is_sb3 and hasattr(self.module, "predict"):
            return _Predicting(self._task, copy_of(self.module))
        if not self.gives_values or not self._actor:
            raise NoPolicyError(
                f"rlterm cannot tell how the script gets an action from {self.name}. `use` picks another."
            )
        module, feed = copy_of(self._actor[0]), self._actor[1]
        policy = _ByState(self._task, lambda observation: output_of(module, feed([observation])).ravel())
        policy.label = f"the largest output of {self.name}, given plain observations"
        return policy


class _ByState(Policy):
    def chances(self) -> Array | None:
        if self.task.model is None:
            return None
        actions = [self.decide(self.task.decode(state)) for state in range(self.task.states)]
        return np.asarray(np.eye(len(self.task.actions))[actions])


class _Predicting(_ByState):
    """Stable-Baselines3's own deterministic choice."""

    def __init__(self, task: Task, policy: Any) -> None:
        super().__init__(task)
        self._policy = policy

    def decide(self, observation: Any) -> Any:
        return action_as_held(self.task, self._policy.predict(observation, deterministic=True)[0])


def action_as_held(task: Task, action: Any) -> Any:
    """An action that an env was given, as its number or as a flat vector."""
    if type(action) is int:
        return np.array([action], float) if task.continuous else action - task.actions.first
    values = np.ravel(action.detach().cpu() if hasattr(action, "detach") else action)
    if task.continuous:
        return values.astype(float)
    combinations = getattr(task.actions, "values", None)
    return combinations.index(tuple(values.tolist())) if combinations else int(values[0]) - task.actions.first
