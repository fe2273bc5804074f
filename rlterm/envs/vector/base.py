"""What every vector env has."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State, nested, part
from rlterm.core.figures import Figure
from rlterm.envs.task import Task


class Outcome(NamedTuple):
    """The latest step of every copy, overwritten by the next. A copy whose episode ended has begun another."""

    rewards: Array
    terminated: Array
    truncated: Array
    life_lost: Array
    lives: Array  # now; 0 where the env has none
    reached: Array  # the observation that each step led to
    observations: Array  # to act on next: the same, or a new episode's first


class VectorEnv(ABC):
    """Kernels step `batch`, which has `send`, `receive`, `active` and `outcome` too.

    A learner works between `send` and `receive`. A copy that is not `active` is left as it is, with its outcome.
    """

    batch: Any
    worlds: Sequence[Any] = (None,)  # if each copy is one

    def __init__(self, task: Task, first: Array) -> None:
        count = len(first)
        flags = np.zeros((3, count), bool)
        self.task, self.active = task, np.ones(count, bool)
        self.outcome = Outcome(np.zeros(count), *flags, np.zeros(count, np.int64), first.copy(), first.copy())  # type: ignore[call-arg]

    def __len__(self) -> int:
        return len(self.outcome.rewards)

    def running(self, threads: int = 1) -> contextlib.AbstractContextManager[object]:
        """Put this around all stepping. `threads` is the most that may step, counting the caller's."""
        return contextlib.nullcontext()

    def send(self, actions: Array) -> None:
        """Begin a step, with a number or a vector for each copy."""
        self.batch.send(actions)

    def receive(self) -> Outcome:
        self.batch.receive()
        return self.outcome

    def step(self, actions: Array) -> Outcome:
        self.send(actions)
        return self.receive()

    @abstractmethod
    def scene(self) -> Figure:
        """The first copy's."""

    @abstractmethod
    def states(self) -> list[State]: ...

    @abstractmethod
    def restore_each(self, states: list[State]) -> None: ...

    def state(self) -> State:
        return {name: array for i, each in enumerate(self.states()) for name, array in nested(str(i), each).items()}

    def restore(self, state: State) -> None:
        self.restore_each([part(str(i), state) for i in range(len(self))])

    def why_inexact(self) -> str:
        """Why restoring this moment would not be exact, or nothing if it would."""
        return ""

    def why_restarted(self) -> str:
        """Why the latest `restore` began new episodes, if it did."""
        return ""

    def close(self) -> None:  # noqa: B027
        """End any other threads. `running` starts them again."""
