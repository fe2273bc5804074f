"""Copies of a compiled simulator, or of a Gymnasium env. One thread steps them, so `send` does all the work."""

import itertools
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlterm.core.arrays import Array, State
from rlterm.core.callback import Callback, callback
from rlterm.core.compiled import compiled
from rlterm.core.figures import Figure
from rlterm.core.random import Random
from rlterm.envs.task import Task
from rlterm.envs.vector.base import Outcome, VectorEnv
from rlterm.envs.worlds import Simulator


class WorldVectorEnv(VectorEnv):
    def __init__(self, task: Task, worlds: list[Any]) -> None:
        super().__init__(task, np.array([world.observation for world in worlds]))
        self.worlds = worlds

    def states(self) -> list[State]:
        return [world.state() for world in self.worlds]

    def restore_each(self, states: list[State]) -> None:
        for i, (world, state) in enumerate(zip(self.worlds, states, strict=True)):
            world.restore(state)
            self.outcome.observations[i] = world.observation


@compiled
class SimulatorBatch(NamedTuple):
    copies: Simulator  # whose arrays have a row for each copy
    active: Array
    outcome: Outcome

    def send(self, actions: Array) -> None:
        copies, outcome = self.copies, self.outcome
        for i in range(len(actions)):
            if not self.active[i]:
                continue
            seen, rng = outcome.observations[i], Random(copies.rng.word[i])
            world = Simulator(copies.dynamics, copies.body[i], seen, copies.elapsed[i], copies.limit, rng)
            outcome.rewards[i], outcome.terminated[i], outcome.truncated[i] = world.step(actions[i])
            for k in range(len(seen)):
                outcome.reached[i, k] = seen[k]
            if outcome.terminated[i] or outcome.truncated[i]:
                world.reset()

    def receive(self) -> None:
        pass


class SimulatorVectorEnv(WorldVectorEnv):
    def __init__(self, task: Task, worlds: list[Any]) -> None:
        super().__init__(task, worlds)
        first: Simulator = worlds[0]

        def simulator(body: Array, observation: Array, elapsed: Array, word: Array) -> Simulator:
            return first._replace(body=body, observation=observation, elapsed=elapsed, rng=Random(word))

        bodies, elapsed, words = map(np.array, zip(*((w.body, w.elapsed, w.rng.word) for w in worlds), strict=True))
        stacks = bodies, self.outcome.observations, elapsed, words
        self.worlds = [simulator(*rows) for rows in zip(*stacks, strict=True)]
        self.batch = SimulatorBatch(simulator(*stacks), self.active, self.outcome)

    def scene(self) -> Figure:
        return self.task.scene(self.worlds[0].observation.copy())


@compiled
class GymBatch(NamedTuple):
    actions: Array
    on_step: Callback
    active: Array
    outcome: Outcome

    def send(self, actions: Array) -> None:
        for i in range(actions.size):
            self.actions.flat[i] = actions.flat[i]
        self.on_step.call(0)

    def receive(self) -> None:
        pass


class GymVectorEnv(WorldVectorEnv):
    def __init__(self, task: Task, worlds: list[Any]) -> None:
        super().__init__(task, worlds)
        space, count = task.action_space, len(worlds)
        discrete = isinstance(space, spaces.Discrete)
        actions: Array = np.zeros(count, np.int64) if discrete else np.zeros((count, spaces.flatdim(space)))
        self._on_step = self._step_each
        self._take_turns = task.saving.changes_variables  # at those of the env's module and class
        self.batch = GymBatch(actions, callback(self._on_step), self.active, self.outcome)

    def running(self, threads: int = 1) -> AbstractContextManager[object]:
        return self.worlds[0].running(alongside=self.worlds[1:])  # type: ignore[no-any-return]

    def _step_each(self, _argument: int) -> float:
        rewards, terminated, truncated, _, _, reached, observations = self.outcome
        actions: Any = self.batch.actions.tolist() if self.batch.actions.ndim == 1 else self.batch.actions
        for i, world in itertools.compress(enumerate(self.worlds), self.active.tolist()):
            if self._take_turns:
                world.memory.claim()
            rewards[i], terminated[i], truncated[i] = step = world.step(actions[i])
            reached[i] = observations[i] = world.observation
            if step[1] or step[2]:
                world.reset()
                observations[i] = world.observation
        return 0.0

    def scene(self) -> Figure:
        return self.task.scene(self.worlds[0].observation.copy(), self.worlds[0].env)

    def why_inexact(self) -> str:
        return str(self.worlds[0].why_inexact())

    def why_restarted(self) -> str:
        return max(str(world.why_restarted) for world in self.worlds)
