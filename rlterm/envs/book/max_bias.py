"""Maximization bias (example 6.7). Right from A ends with nothing. Left leads to B, which loses on average."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.figures import Figure, Note
from rlterm.core.random import Random, normal
from rlterm.core.settings import real, whole
from rlterm.envs.actions import Actions
from rlterm.envs.book.base import Book, BookEnv, episodic_model
from rlterm.envs.model import Model
from rlterm.envs.worlds import Env

A, B, END = range(3)
LEFT, RIGHT = range(2)


@compiled
class NoisyExit(NamedTuple):
    """The model, with noise on the rewards from B."""

    model: Model
    noise: float

    def reset(self, body: Array, rng: Random) -> None:
        self.model.reset(body, rng)

    def move(self, body: Array, action: int, rng: Random) -> tuple[float, bool]:
        noise = self.noise * normal(rng) if body[0] == B else 0.0
        reward, terminated = self.model.move(body, action, rng)
        return reward + noise, terminated

    def observe(self, body: Array, observation: Array) -> None:
        observation[0] = body[0]


class MaxBiasEnv(BookEnv):
    """B has all the `actions`, and A the first two. Any other is taken there as right."""

    def __init__(self, actions: int = 10, mean: float = -0.1, noise: float = 1.0) -> None:
        after = np.full((3, whole("env.actions", actions, 2, 1000), 1), END)
        after[A, LEFT] = B
        states = np.arange(3)
        reward = np.where(states == B, real("env.mean", mean, -1e6, 1e6), 0)[:, None, None]
        model = episodic_model(1.0, after, reward, states == END, states == A)
        super().__init__(model, NoisyExit(model, real("env.noise", noise, 0, 1e6)))


class MaxBias(Book):
    gamma = 1.0
    episodes = 1000

    @cached_property
    def actions(self) -> Actions:
        others = tuple(map(str, range(2, self.action_space.n)))
        return Actions(("left", "right", *others), keys=("left", "right", *others[:8]))

    @cached_property
    def allowed(self) -> Array:
        allowed = np.ones((3, len(self.actions)), bool)
        allowed[A, RIGHT + 1 :] = False
        return allowed

    def describe(self, state: int) -> str:
        return ("A", "B", "the end")[state]

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        a, b = ((f" {name} ", "marked" if observation[0] == "AB".index(name) else "strong") for name in "AB")
        pays = f"B pays N({self.definition.model.reward[B, 0, 0]:g}, {self.definition.dynamics.noise**2:g})"
        chain: Any = [("end ⇇", "dim"), b, ("←", "dim"), a, ("→ end", "dim")]
        return Note([chain, "", (pays, "dim")], centred=True)

    def facts(self) -> str:
        return f"{len(self.actions)} actions in B"
