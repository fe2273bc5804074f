"""Tiger: one door hides a prize and the other a tiger, which listening locates most of the time."""

from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.figures import Board, Field, Figure
from rlterm.core.random import Random
from rlterm.core.settings import real
from rlterm.envs.actions import Actions
from rlterm.envs.hidden.pomdp import NOTHING, Hidden, HiddenEnv, bayes

LISTEN, OPEN_LEFT, OPEN_RIGHT = range(3)
LISTENING, PRIZE, MAULING = -1.0, 10.0, -100.0


@compiled
class Doors(NamedTuple):
    """The state is the tiger's side: 0 left, 1 right. The summary is the chance of the right."""

    accuracy: float
    initial_summary: Array
    states: int = 2
    observations: int = 3

    def transition(self, state: int, action: int, rng: Random) -> tuple[int, float, bool]:
        if action == LISTEN:
            return state, LISTENING, False
        return rng.below(2), MAULING if action - OPEN_LEFT == state else PRIZE, False

    def likelihood(self, state: int, action: int, observation: int) -> float:
        if action != LISTEN or observation == NOTHING:
            return 1.0 if action != LISTEN and observation == NOTHING else 0.0
        return self.accuracy if observation - 1 == state else 1 - self.accuracy

    def update_summary(self, summary: Array, action: int, observation: int) -> None:
        if action != LISTEN:
            summary[0] = 0.5
        elif observation != NOTHING:
            right, left = self.likelihood(1, action, observation), self.likelihood(0, action, observation)
            summary[0] = bayes(summary[0], right, left)

    def sample_state(self, summary: Array, rng: Random) -> int:
        return 1 if rng.uniform() < summary[0] else 0

    def write_features(self, summary: Array, out: Array) -> None:
        out[0], out[1] = 2 * summary[0] - 1, np.log((summary[0] + 1e-3) / (1 - summary[0] + 1e-3)) / 3

    def allows(self, summary: Array, action: int) -> bool:
        return True

    def prefers(self, summary: Array, action: int) -> bool:
        """Listening, or a door whose expected reward beats that of listening."""
        risk = summary[0] if action == OPEN_RIGHT else 1 - summary[0]
        return bool(action == LISTEN or risk * MAULING + (1 - risk) * PRIZE > LISTENING)

    def rollout_action(self, state: int, summary: Array) -> int:
        door = OPEN_LEFT if summary[0] > 0.5 else OPEN_RIGHT
        return door if self.prefers(summary, door) else LISTEN


class TigerEnv(HiddenEnv):
    def __init__(self, accuracy: float = 0.85) -> None:
        super().__init__(Doors(real("env.accuracy", accuracy, 0.5, 1), np.array([0.5])), 3)


class Tiger(Hidden):
    actions = Actions(("listen", "left", "right"), keys=("down", "left", "right"))
    observation_names = ("nothing", "growl left", "growl right")
    rewards = (MAULING, PRIZE)
    feature_count = 2

    def truth(self, state: int, seen: str) -> Figure:
        tiles = np.array([list("$T" if state else "T$")])
        return Board(tiles, None, {"T": ("tiger", "bad"), "$": ("gold", "good")}, f"heard {seen}")

    def belief(self, particles: Array, state: int) -> Figure:
        shares = np.bincount(particles, minlength=2)[None] / len(particles)
        return Field(shares, marked=(0, state), column_labels=("left", "right"), caption="s is where the tiger is")
