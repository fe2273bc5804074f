"""The agent-environment loop (Sutton and Barto, figure 3.1), for every agent that learns step by step.

A learner has `choose(S, tape)` and `learn(S, A, R, S_next, terminated, tape)`. An encoder's `encode(observation)`
makes the S that they get: a state's number, or its features. The world or the learner may call back into Python.
"""

import contextlib
from abc import abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.parts import Parts
from rlterm.core.arrays import Array, State, fill, nested, part, require_indices
from rlterm.core.compiled import compiled, kernel
from rlterm.core.errors import UserCodeError
from rlterm.core.figures import Figure
from rlterm.core.random import derive, generator
from rlterm.core.tape import BY_USER, Tape
from rlterm.envs.gym_world import GymWorld
from rlterm.envs.statistics import adopt_statistics
from rlterm.envs.task import Task
from rlterm.envs.worlds import World


@kernel
def interact(steps: int, world: Any, encoder: Any, learner: Any, tape: Tape, by_user: bool, action: Any) -> None:
    now, S = tape.now, encoder.encode(world.observation)
    for _ in range(steps):
        tape.begin()
        tape.note_observation(world.observation)
        A = learner.choose(S, tape)
        if by_user:
            A, now.choice = action, BY_USER
        tape.note_action(A)

        R, terminated, truncated = world.step(A)
        now.reward, now.next_state, now.terminated, now.truncated = R, world.observation.flat[0], terminated, truncated
        S_next = encoder.encode(world.observation)
        learner.learn(S, A, R, S_next, terminated, tape)

        S = S_next
        if now.terminated or now.truncated:
            world.reset()
            S = encoder.encode(world.observation)
        if tape.commit():
            break


@kernel
def play(steps: int, world: Any, actor: Any) -> float:
    """The mean return of whole episodes that last at least `steps` in all. An actor has `act_on(observation)`."""
    total, episodes = 0.0, 0
    while steps > 0 or not episodes:
        ended = False
        while not ended:
            reward, terminated, truncated = world.step(actor.act_on(world.observation))
            total, steps, ended = total + reward, steps - 1, terminated or truncated
        world.reset()
        episodes += 1
    return total / episodes


@compiled
class StateNumber(NamedTuple):
    place: int = 0

    def encode(self, observation: Array) -> int:
        return max(int(observation.flat[0]), 0)  # which tells the compiler that no index counts from the end


class Interacting(Agent):
    """An agent made of one world, a learner, and the arrays that it was told to `keep`."""

    def __init__(self, task: Task, settings: Any, seed: int, starts: Array | None = None) -> None:
        super().__init__(task, settings, seed)
        self.world, self.rng = task.world(seed, starts), generator(seed, "agent")
        self._kept: State = {"rng": self.rng.word}
        self._bounds: dict[str, int] = {}

    def keep(self, name: str, array: Array, below: int | None = None) -> Array:
        """Make an array part of the saved state. One that holds indices says what they must be `below`."""
        self._kept[name] = array
        if below is not None:
            self._bounds[name] = below
        return array

    @abstractmethod
    def learner(self) -> Any:
        """The compiled learner for the current settings, over this agent's arrays."""

    def encoder(self) -> Any:
        return StateNumber()

    def advance(self, steps: int, action: Any = None) -> None:
        blank = np.zeros(size) if (size := self.task.actions.size) else 0
        with self.world.running() as world:
            forced = action is not None, blank if action is None else action
            interact(steps, world, self.encoder(), self.learner(), self.tape, *forced)

    def state(self) -> State:
        return {**self._kept, **nested("world", self.world.state())}

    def restore(self, state: State) -> None:
        self.world.restore(part("world", state))
        fill(self._kept, state)
        for name, bound in self._bounds.items():
            require_indices(self._kept[name], bound, f"an entry of {name}")
        if self.task.states:
            require_indices(self.world.observation, self.task.states, "the observation")
        require_indices(np.array(self.tape.now.t), 2**53, "the episode's length")
        if self._restarted():
            self.tape.now.truncated = 1

    def parts(self) -> Parts:
        return Parts(scene=self._scene, world=self.world, inexact=self._inexact, restarted=self._restarted())

    def trial(self, actor: Any, steps: int) -> float | None:
        """An actor's mean return in a world of its own, with the same luck each time. None if the env fails there."""
        with contextlib.suppress(UserCodeError):
            world, start = self._trial_world
            world.restore(start)
            if self.task.keeps_statistics and isinstance(world, GymWorld) and isinstance(self.world, GymWorld):
                adopt_statistics(world.env, self.world.env)
            with world.running() as running:
                return play(steps, running, actor)
        return None

    @cached_property
    def _trial_world(self) -> tuple[World, State]:
        world = self.task.world(derive(self.seed, "trial"))
        return world, {name: array.copy() for name, array in world.state().items()}

    def _inexact(self) -> str:
        return self.world.why_inexact() if isinstance(self.world, GymWorld) else ""

    def _restarted(self) -> str:
        return self.world.why_restarted if isinstance(self.world, GymWorld) else ""

    def _scene(self) -> Figure:
        env = self.world.env if isinstance(self.world, GymWorld) else None
        return self.task.current(self.world).scene(self.world.observation.copy(), env)
