"""The gambler's problem (example 4.3): stake some capital on a coin, until it reaches the goal or runs out."""

from functools import cached_property

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Figure, Note
from rlterm.core.settings import real, whole
from rlterm.envs.actions import Actions
from rlterm.envs.book.base import Book, BookEnv, episodic_model, meter
from rlterm.envs.worlds import Env


class GamblerEnv(BookEnv):
    """The action is the stake. One that is more than the gambler has, or needs, is cut down to that."""

    def __init__(self, p: float = 0.4, goal: int = 100) -> None:
        heads, self.goal = real("env.p", p, 0, 1), whole("env.goal", goal, 2, 2000)
        capital, stakes = np.arange(self.goal + 1), np.arange(1, self.goal // 2 + 1)
        most = np.minimum(capital, self.goal - capital)
        self.allowed = stakes <= np.maximum(most, 1)[:, None]
        after = capital[:, None, None] + np.minimum(stakes, most[:, None])[..., None] * [1, -1]
        model = episodic_model([heads, 1 - heads], after, after == self.goal, final=most == 0, start=most > 0)
        super().__init__(model, first_action=1)


class Gambler(Book):
    score = "success"
    gamma = 1.0
    axis = "capital"
    episodes = 1000
    rewards = (0, 1)

    @cached_property
    def actions(self) -> Actions:
        return Actions(tuple(str(1 + a) for a in range(self.action_space.n)), first=1)

    @cached_property
    def allowed(self) -> Array:
        return np.asarray(self.definition.allowed)

    def describe(self, state: int) -> str:
        return f"${state}"

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        capital, goal = int(observation[0]), self.definition.goal
        return Note([f"${capital} of ${goal}", "", meter(-(-20 * capital // goal), 20)], centred=True)

    def facts(self) -> str:
        return f"heads {self.definition.model.probability[1, 0, 0]:g}"
