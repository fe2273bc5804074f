"""What an agent gets when it asks for the env."""

import copy
import inspect
import types
from functools import cached_property
from typing import Any

from rlterm.core.errors import Error
from rlterm.envs.task import Task


class EnvView:
    """It has the spaces, and all else that stays the same.

    The run steps another copy, so reading what changes, or stepping this one, would be silently wrong.
    """

    def __init__(self, task: Task) -> None:
        self._task, self.is_running = task, False
        self.observation_space, self.action_space = copy.deepcopy((task.observation_space, task.action_space))

    @cached_property
    def _env(self) -> Any:
        return self._task.make()

    @cached_property
    def _changing(self) -> set[str]:
        with self._task.make() as env:
            states = [{name: repr(value) for name, value in vars(env.unwrapped).items()}]
            env.reset(seed=0), env.action_space.seed(0)
            for _ in range(20):
                if any(env.step(env.action_space.sample())[2:4]):
                    env.reset()
                states.append({name: repr(v) for name, v in vars(env.unwrapped).items() if name != "P"})
        return {name for state in states[1:] for name in state if state[name] != states[0].get(name)} | {"np_random"}

    @property
    def unwrapped(self) -> "EnvView":
        return self

    env = unwrapped

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_task":
            raise AttributeError(name)
        if name in ("reset", "step", "spec") and (name == "spec" or not self.is_running):
            return getattr(self._env, name)
        if self.is_running and (name in ("reset", "step", "render") or name in self._changing):
            raise Error(
                f"the agent uses env.{name}, but rlterm steps the env itself. Use the state that act and learn get."
            )
        value = self._env.get_wrapper_attr(name)
        if inspect.ismethod(value) and value.__self__ is self._env.unwrapped:
            return types.MethodType(value.__func__, self)
        return value
