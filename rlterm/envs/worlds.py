"""Running copies of an environment, compiled or through Gymnasium, whose whole state can be saved."""

import contextlib
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rlterm.core.arrays import Array, State, fill, require_indices
from rlterm.core.compiled import compiled, uncompiled
from rlterm.core.random import Random, generator
from rlterm.envs.gym_world import Env, GymWorld
from rlterm.envs.model import Model

__all__ = ["Env", "GymWorld", "Simulator", "World", "simulator"]


@compiled
class Simulator(NamedTuple):
    """A world that runs inside kernels. `dynamics` is a model, or physics, that moves `body`."""

    dynamics: Any
    body: Array
    observation: Array
    elapsed: Array
    limit: int
    rng: Random

    def reset(self) -> None:
        self.dynamics.reset(self.body, self.rng)
        self.dynamics.observe(self.body, self.observation)
        self.elapsed[0] = 0

    def step(self, action: Any) -> tuple[float, bool, bool]:
        """Take an action and update `observation`. Returns the reward, terminated and truncated."""
        reward, terminated = self.dynamics.move(self.body, action, self.rng)
        self.dynamics.observe(self.body, self.observation)
        self.elapsed[0] += 1
        return reward, terminated, self.elapsed[0] >= self.limit

    @uncompiled
    def running(self) -> contextlib.AbstractContextManager["Simulator"]:
        """What kernels step."""
        return contextlib.nullcontext(self)

    @uncompiled
    def state(self) -> State:
        return {"body": self.body, "elapsed": self.elapsed, "rng": self.rng.word}

    @uncompiled
    def restore(self, state: State) -> None:
        fill(self.state(), state)
        if isinstance(self.dynamics, Model):
            require_indices(self.body, len(self.dynamics.successor), "the environment's state")
        self.dynamics.observe(self.body, self.observation)


def simulator(dynamics: Any, body: Array, observation: Array, limit: int, seed: int) -> Simulator:
    world = Simulator(dynamics, body, observation, np.zeros(1, np.int64), limit, generator(seed, "world"))
    world.reset()
    return world


World: TypeAlias = Simulator | GymWorld
