"""Baird's counterexample (figure 11.1). Every reward is 0, yet off-policy TD on these features diverges."""

from typing import Any

import numpy as np

from rlterm.core.arrays import Array, read_only
from rlterm.core.figures import Figure, Note
from rlterm.envs.actions import Actions
from rlterm.envs.book.base import Book, BookEnv, episodic_model
from rlterm.envs.worlds import Env

_LOWER = 6  # the seventh state


class BairdEnv(BookEnv):
    """The dashed action leads to any of the six upper states alike, and the solid one to the lower."""

    def __init__(self) -> None:
        after = np.array([np.arange(_LOWER), np.full(_LOWER, _LOWER)])
        super().__init__(episodic_model(1 / _LOWER, after, 0.0, final=np.zeros(7, bool), start=np.ones(7)))


class Baird(Book):
    actions = Actions(("dashed", "solid"), "┊│", ("up", "down"))
    gamma = 0.99
    episodes = 10
    rewards = (0, 0)
    # An upper state i is worth 2·wᵢ + w₈, and the lower w₇ + 2·w₈.
    features = read_only(np.column_stack([np.diag([2.0] * 6 + [1]), [1] * 6 + [2]]))
    initial_weights = read_only(np.array([1.0, 1, 1, 1, 1, 1, 10, 1]))
    behaviour = read_only(np.tile([6 / 7, 1 / 7], (7, 1)))
    target = read_only(np.tile([0.0, 1.0], (7, 1)))

    def describe(self, state: int) -> str:
        return str(state + 1)

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        states = [(f" {s + 1} ", "marked" if s == observation[0] else "") for s in range(7)]
        lines: Any = [
            states[:_LOWER],
            ("   ╲    │    ╱", "dim"),
            [" " * 7, states[_LOWER]],
            "",
            ("solid: down to 7", "dim"),
        ]
        return Note([*lines, ("dashed: up to 1-6", "dim")], centred=True)
