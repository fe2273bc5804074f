"""The random walks of examples 6.2 (5 states), 7.1 (19) and 9.1 (1,000). The book walks them by the random policy."""

from functools import cached_property
from string import ascii_uppercase

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Board, Figure, Note
from rlterm.core.settings import real, whole
from rlterm.envs.actions import directions
from rlterm.envs.book.base import MAX_REWARD, Book, BookEnv, episodic_model, meter
from rlterm.envs.grid import Grid
from rlterm.envs.worlds import Env


class RandomWalkEnv(BookEnv):
    """The states are 1 to `states`, with an end on each side. A move goes from 1 to `reach` states, all alike.

    As in the book, `reach` is a tenth of the walk, and the left end pays 0 with 5 states and −1 otherwise.
    """

    def __init__(self, states: int = 5, reach: int | None = None, left_reward: float | None = None) -> None:
        count = whole("env.states", states, 1, 5000)
        reach = whole("env.reach", max(1, count // 10) if reach is None else reach, 1, 500)
        left = -float(count != 5) if left_reward is None else left_reward
        self.left_reward = real("env.left_reward", left, -MAX_REWARD, MAX_REWARD) + 0.0
        here = np.arange(count + 2)
        after = np.clip(here[:, None, None] + np.outer([-1, 1], np.arange(1, reach + 1)), 0, count + 1)
        reward = np.select([after == 0, after == count + 1], [self.left_reward, 1.0])
        super().__init__(episodic_model(1 / reach, after, reward, here % (count + 1) == 0, here == (count + 1) // 2))


class RandomWalk(Book):
    actions = directions("left right", "←→")
    gamma = 1.0
    axis = "state"

    @cached_property
    def _letters(self) -> str:
        """The states' names, if the alphabet is long enough."""
        return ascii_uppercase[: self.states - 2] if self.states - 2 <= len(ascii_uppercase) else ""

    def describe(self, state: int) -> str:
        if 0 < state < self.states - 1:
            return self._letters[state - 1] if self._letters else str(state)
        return "right end" if state else "left end"

    def grid(self, state: int) -> Grid | None:
        if not self._letters:
            return None
        return Grid((1, len(self._letters)), np.arange(1, self.states - 1), column_labels=list(self._letters))

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        here, ends = int(observation[0]), f"← {self.definition.left_reward:g}   +1 →"
        if self._letters:
            return Board(np.array([["■", *self._letters, "■"]]), (0, here), {"■": ("■", "dim")}, ends)
        return Note([f"at {here:,}", "", meter(round(20 * here / (self.states - 1)), 20), (ends, "dim")], centred=True)

    def facts(self) -> str:
        return f"{self.states - 2:,} states"
