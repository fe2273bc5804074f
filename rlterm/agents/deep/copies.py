"""Copies of an environment that step together. The agent learns between `send` and `receive`."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rlterm.agents.deep.screens import Arcade
from rlterm.agents.deep.senses import Pixels, Senses
from rlterm.core.arrays import Array, State, nested, part
from rlterm.core.figures import Figure
from rlterm.core.random import derive, generator
from rlterm.core.worker import Helper, Worker
from rlterm.envs.atari import Atari
from rlterm.envs.emulator import Emulator
from rlterm.envs.task import Task
from rlterm.envs.worlds import GymWorld


class Outcome(NamedTuple):
    """One step of every copy. Those whose episode ended have begun another."""

    rewards: Array
    terminated: Array
    truncated: Array
    reached: Array  # the frame that each step led to
    fresh: Array  # the frame to act on next: the same, or a new episode's first


class Copies(ABC):
    def __init__(self, task: Task, senses: Senses) -> None:
        self.task, self.senses = task, senses

    @abstractmethod
    def send(self, actions: list[int]) -> None: ...

    @abstractmethod
    def receive(self) -> Outcome: ...

    @abstractmethod
    def observations(self) -> Array:
        """Every copy's, encoded."""

    @abstractmethod
    def scene(self) -> Figure:
        """The first copy's."""

    @abstractmethod
    def states(self) -> list[State]: ...

    @abstractmethod
    def restore(self, states: list[State]) -> None: ...

    def obstacle(self) -> str:
        return ""

    def use_helpers(self, count: int) -> int:
        """Step in up to this many other processes from now on. Returns how many that will be."""
        return 0

    def close(self) -> None:  # noqa: B027
        """End those processes. The next step starts them again."""

    def frames(self) -> Array:
        return self.senses.frames(self.observations())

    def state(self) -> State:
        return {name: array for i, each in enumerate(self.states()) for name, array in nested(str(i), each).items()}

    def load(self, state: State, count: int) -> None:
        self.restore([part(str(i), state) for i in range(count)])


class Worlds(Copies):
    def __init__(self, task: Task, senses: Senses, seeds: list[int]) -> None:
        super().__init__(task, senses)
        self._worlds = [task.world(seed) for seed in seeds]

    def send(self, actions: list[int]) -> None:
        self._actions = actions

    def receive(self) -> Outcome:
        steps = [world.step(action) for world, action in zip(self._worlds, self._actions, strict=True)]
        rewards, terminated, truncated = map(np.array, zip(*steps, strict=True))
        reached = fresh = self.frames()
        if len(ended := np.flatnonzero(terminated | truncated)):
            for i in ended:
                self._worlds[i].reset()
            fresh = self.frames()
        return Outcome(rewards, terminated, truncated, reached, fresh)

    def observations(self) -> Array:
        return np.array([world.observation for world in self._worlds])

    def scene(self) -> Figure:
        first = self._worlds[0]
        return self.task.scene(first.observation.copy(), first.env if isinstance(first, GymWorld) else None)

    def states(self) -> list[State]:
        return [world.state() for world in self._worlds]

    def restore(self, states: list[State]) -> None:
        for world, state in zip(self._worlds, states, strict=True):
            world.restore(state)

    def obstacle(self) -> str:
        return self._worlds[0].obstacle() if isinstance(self._worlds[0], GymWorld) else ""


class Consoles(Copies):
    """Emulators take seconds to start, so until a step needs them the copies are parked as saved states."""

    senses: Pixels

    def __init__(self, task: Atari, senses: Pixels, seeds: list[int]) -> None:
        super().__init__(task, senses)
        self._spare, self._count, self._helpers = Emulator(task.rules, 0), len(seeds), 0
        self._workers: list[tuple[Worker, slice]] = []
        self._parked: list[State] = []
        self._waiting = False
        for seed in seeds:
            self._spare.rng.word[:] = generator(seed, "emulator").word
            self._spare.reset()
            self._parked.append(_copied(self._spare.state()))

    def _start(self) -> None:
        edges = np.linspace(0, self._count, max(1, self._helpers) + 1).astype(int).tolist()
        kind, setup = Helper if self._helpers else Worker, (Arcade, self._spare.rules, self.senses.lens)
        self._workers = [(kind(*setup, end - start), slice(start, end)) for start, end in pairwise(edges)]
        self._hand_over()

    def _hand_over(self) -> None:
        self._waiting = True
        for worker, share in self._workers:
            worker.call("restore", self._parked[share])
        self._waiting = False

    def send(self, actions: list[int]) -> None:
        if not self._workers:
            self._start()
        self._waiting = True
        for worker, share in self._workers:
            worker.send("step", actions[share])

    def receive(self) -> Outcome:
        *results, reached, fresh = zip(*(each for worker, _ in self._workers for each in worker.receive()), strict=True)
        self._waiting = False
        rewards, terminated, truncated = map(np.array, results)
        both = np.frombuffer(bytearray().join(reached + fresh), np.uint8).reshape(2 * self._count, -1)
        self.senses.unblanked(both)
        return Outcome(rewards, terminated, truncated, both[: self._count], both[self._count :])

    def observations(self) -> Array:
        return np.array([state["screen"] for state in self.states()])

    def scene(self) -> Figure:
        return self.task.scene(self._workers[0][0].call("screen") if self._workers else self._parked[0]["screen"])

    def states(self) -> list[State]:
        was_waiting, self._waiting = self._waiting, True
        states = [each for worker, _ in self._workers for each in worker.call("states")]
        self._waiting = was_waiting
        return states or self._parked

    def restore(self, states: list[State]) -> None:
        for state in states:
            self._spare.restore(state)  # which checks it
        self._parked = [_copied(state) for state in states]
        if self._waiting:  # a round was broken off, perhaps by a helper's death
            self._dismiss()
        self._hand_over()

    def use_helpers(self, count: int) -> int:
        if (count := min(count, self._count)) != self._helpers:
            self.close()
            self._helpers = count
        return count

    def close(self) -> None:
        self._parked = self.states()
        self._dismiss()

    def _dismiss(self) -> None:
        for worker, _ in self._workers:
            worker.close()
        self._workers = []


def _copied(state: State) -> State:
    return {name: array.copy() for name, array in state.items()}


def copies_of(task: Task, senses: Senses, count: int, seed: int, purpose: str) -> Copies:
    seeds = [derive(seed, f"{purpose} {i}") for i in range(count)]
    if isinstance(task, Atari) and isinstance(senses, Pixels):
        return Consoles(task, senses, seeds)
    return Worlds(task, senses, seeds)


def random_frames(task: Task, senses: Senses, seed: int, count: int = 200) -> Array:
    """What a random player sees."""
    world = Emulator(task.rules, seed) if isinstance(task, Atari) else task.world(seed)
    rng, frames = generator(seed, "background"), []
    for _ in range(count):
        if any(world.step(rng.below(len(task.actions)))[1:]):
            world.reset()
        frames.append(senses.frames(world.observation[None]))
    return np.concatenate(frames)
