"""The k-armed bandit (section 2.3), which may drift (exercise 2.5). It has one state, and each pull is an episode."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlterm.core.arrays import Array, read_only
from rlterm.core.compiled import compiled
from rlterm.core.errors import Error
from rlterm.core.figures import Bars, Figure
from rlterm.core.random import Random, normal
from rlterm.core.settings import real, whole
from rlterm.envs.actions import Actions
from rlterm.envs.book.base import MAX_REWARD, Book, BookEnv, listed
from rlterm.envs.model import Model, build_model
from rlterm.envs.task import Task
from rlterm.envs.worlds import Env

MAX_ARMS = 1000


@compiled
class Arms(NamedTuple):
    """The body is the state, and then each arm's true value."""

    model: Model
    noise: float
    drift: float

    def reset(self, body: Array, rng: Random) -> None:
        body[0] = 0

    def move(self, body: Array, action: int, rng: Random) -> tuple[float, bool]:
        reward = body[1 + action] + self.noise * normal(rng)
        if self.drift:
            for place in range(1, len(body)):
                body[place] += self.drift * normal(rng)
        return reward, True

    def observe(self, body: Array, observation: Array) -> None:
        observation[0] = 0


class BanditEnv(BookEnv):
    """The true `values` are given, or for 10 `arms` drawn from N(mean, spread²) with `problem` as the seed."""

    def __init__(
        self,
        arms: int | None = None,
        problem: int = 0,
        mean: float = 0.0,
        spread: float = 1.0,
        values: Any = None,
        noise: float = 1.0,
        drift: float = 0.0,
    ) -> None:
        if values is None:
            rng = np.random.default_rng(whole("env.problem", problem, 0))
            mean, spread = real("env.mean", mean, -1e6, 1e6), real("env.spread", spread, 0, 1e6)
            values = rng.normal(mean, spread, whole("env.arms", 10 if arms is None else arms, 2, MAX_ARMS))
        true = np.array([real("each of env.values", value, -MAX_REWARD, MAX_REWARD) for value in listed(values)])
        if arms not in (None, len(true)):
            raise Error(f"env.values gives {len(true)} arms, and env.arms {arms}.")
        ones = np.ones((1, whole("the number of env.values", len(true), 2, MAX_ARMS), 1))
        model = build_model(ones, 0 * ones, true[None, :, None], ones > 0, np.ones(1))
        dynamics = Arms(model, real("env.noise", noise, 0, 1e6), real("env.drift", drift, 0, 1e6))
        super().__init__(model, dynamics, np.append(0.0, true), fixed=not drift)


class Bandit(Book):
    score = "reward"
    gamma = 1.0
    episodes = 1000
    why_no_model = "its arms drift"
    possible_states = read_only(np.zeros(1, np.int64))

    @cached_property
    def actions(self) -> Actions:
        arms = range(self.action_space.n)
        return Actions(tuple(map(str, arms)), keys=tuple(map(str, arms[:10])))

    def arm_values(self, world: Any) -> Array:
        """q*(a), as it is now. This is the world's own array."""
        return np.asarray(world.body[1:])

    def current(self, world: Any) -> Task:
        if np.array_equal(world.body[1:], self.definition.first_body[1:]) and self.model is not None:
            return self
        return Bandit(self.name, self.spec, {**self.args, "values": self.arm_values(world).tolist(), "drift": 0.0})

    def describe(self, state: int) -> str:
        return "s"

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        values = self.definition.first_body[1:]
        return Bars([f"q*({arm})" for arm in self.actions], values, int(values.argmax()))

    def facts(self) -> str:
        return f"{len(self.actions)} arms{', drifting' if self.definition.dynamics.drift else ''}"
