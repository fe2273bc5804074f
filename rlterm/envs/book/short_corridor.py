"""The short corridor with switched actions (example 13.1). Its states look alike, so the best policy is random."""

import numpy as np

from rlterm.core.arrays import Array, read_only
from rlterm.core.figures import Board, Figure
from rlterm.envs.actions import directions
from rlterm.envs.book.base import Book, BookEnv, episodic_model
from rlterm.envs.grid import Grid
from rlterm.envs.worlds import Env


class ShortCorridorEnv(BookEnv):
    def __init__(self) -> None:
        after, states = np.array([[0, 1], [2, 0], [1, 3], [3, 3]]), np.arange(4)
        super().__init__(episodic_model(1.0, after[..., None], -1.0, final=states == 3, start=states == 0))


class ShortCorridor(Book):
    actions = directions("left right", "←→")
    gamma = 1.0
    episodes = 1000
    rewards = (-1, -1)
    features = read_only(np.ones((4, 1)))

    def describe(self, state: int) -> str:
        return ("start", "switched", "third", "goal")[state]

    def grid(self, state: int) -> Grid:
        return Grid((1, 4), blocked=np.array([["", "", "", "G"]]))

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        tiles, here = np.array([list("S⇄·G")]), (0, int(observation[0]))
        return Board(tiles, here, {"⇄": ("⇄", "warn"), "·": ("·", "dim"), "G": ("G", "good")}, "⇄ swaps the actions")
