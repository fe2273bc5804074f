"""RockSample: a rover knows where the rocks lie but not which are good, and its sensor fades with distance."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.figures import Board, Field, Figure, Tone
from rlterm.core.random import Random
from rlterm.core.settings import real, whole
from rlterm.envs.actions import Actions
from rlterm.envs.hidden.pomdp import NOTHING, Hidden, HiddenEnv, bayes

WEST, SOUTH, EAST, NORTH, SAMPLE, CHECK = range(6)  # CHECK + i checks rock i
GOOD, BAD = 1, 2
REWARD = 10.0
MAX_SIZE, MAX_ROCKS = 500, 40  # so that a state fits in 63 bits

# The layouts of the literature, by size and number of rocks, as (x, y) with y growing to the north.
LAYOUTS = {
    (7, 8): ((2, 0), (0, 1), (3, 1), (6, 3), (2, 4), (3, 4), (5, 5), (1, 6)),
    (11, 11): ((0, 3), (0, 7), (1, 8), (2, 4), (3, 3), (3, 8), (4, 3), (5, 8), (6, 1), (9, 3), (9, 9)),
}
_LETTERS = "123456789abcdefghijklmnopqrstuvwxyzABCDE"  # a rock's number in one character

# The advice gives up on a rock below the first chance of being good, and trusts one above the second.
_HOPELESS, _PROMISING = 0.3, 0.8


@compiled
class Rover(NamedTuple):
    """A state is the rover's cell above one bit for each rock. A summary is the cell, then each rock's chance."""

    rocks: int
    places: Array  # [rock] holds its cell
    xy: Array  # [cell]
    rock_at: Array  # [cell], or -1
    neighbour: Array  # [cell, direction], or -1 through the exit
    accuracy: Array  # [cell, rock]
    initial_summary: Array
    states: int
    observations: int = 3

    def transition(self, state: int, action: int, rng: Random) -> tuple[int, float, bool]:
        cell = state >> self.rocks
        if action < SAMPLE:
            reached = self.neighbour[cell, action]
            if reached < 0:
                return state, REWARD, True
            return state + ((reached - cell) << self.rocks), 0.0, False
        if action == SAMPLE and self.rock_at[cell] >= 0:
            bit = 1 << self.rock_at[cell]
            return state & ~bit, REWARD if state & bit else -REWARD, False
        return state, 0.0, False

    def likelihood(self, state: int, action: int, observation: int) -> float:
        if action < CHECK or observation == NOTHING:
            return 1.0 if action < CHECK and observation == NOTHING else 0.0
        accuracy = self.accuracy[state >> self.rocks, action - CHECK]
        return float(accuracy if (state >> (action - CHECK) & 1) == (observation == GOOD) else 1 - accuracy)

    def update_summary(self, summary: Array, action: int, observation: int) -> None:
        cell = int(summary[0])
        if action < SAMPLE:
            summary[0] = max(self.neighbour[cell, action], 0)
        elif action == SAMPLE:
            if self.rock_at[cell] >= 0:
                summary[1 + self.rock_at[cell]] = 0
        elif observation != NOTHING:
            rock = action - CHECK
            if_good = self.likelihood(cell << self.rocks | 1 << rock, action, observation)
            summary[1 + rock] = bayes(summary[1 + rock], if_good, 1 - if_good)

    def sample_state(self, summary: Array, rng: Random) -> int:
        state = int(summary[0]) << self.rocks
        for rock in range(self.rocks):
            state |= (rng.uniform() < summary[1 + rock]) << rock
        return state

    def write_features(self, summary: Array, out: Array) -> None:
        """Each rock's chance and how settled it is, then the rover's column and row, one-hot."""
        out[:] = 0
        for rock in range(self.rocks):
            out[2 * rock] = lean = 2 * summary[1 + rock] - 1
            out[2 * rock + 1] = lean * lean
        cell, size = int(summary[0]), len(out) // 2 - self.rocks
        out[2 * self.rocks + self.xy[cell, 0]] = out[2 * self.rocks + size + self.xy[cell, 1]] = 1

    def allows(self, summary: Array, action: int) -> bool:
        cell = int(summary[0])
        if action < SAMPLE:
            return bool(self.neighbour[cell, action] != cell)
        if action == SAMPLE:
            return bool(self.rock_at[cell] >= 0 and summary[1 + self.rock_at[cell]] > 0)
        return bool(0 < summary[1 + action - CHECK] < 1)

    def prefers(self, summary: Array, action: int) -> bool:
        """Sampling a likely rock, checking a doubtful one, and driving east or toward one that may be good."""
        cell = int(summary[0])
        if action == SAMPLE:
            return bool(summary[1 + self.rock_at[cell]] > 0.5)
        if action >= CHECK:
            return bool(0.1 < summary[1 + action - CHECK] < 0.97)
        if action == EAST:
            return True
        for rock in range(self.rocks):
            closer = self.distance_to(self.neighbour[cell, action], rock) < self.distance_to(cell, rock)
            if closer and summary[1 + rock] > _HOPELESS:
                return True
        return False

    def rollout_action(self, state: int, summary: Array) -> int:
        """Check, reach and sample the nearest rock that may be good, favouring the west, and then leave."""
        cell, target, least = int(summary[0]), -1, 1 << 30
        for rock in range(self.rocks):
            cost = 2 * self.distance_to(cell, rock) + self.xy[self.places[rock], 0]
            if summary[1 + rock] > _HOPELESS and cost < least:
                target, least = rock, cost
        if target < 0:
            return EAST
        if summary[1 + target] < _PROMISING:
            return CHECK + target
        place = self.places[target]
        east, north = self.xy[place, 0] - self.xy[cell, 0], self.xy[place, 1] - self.xy[cell, 1]
        if north:
            return NORTH if north > 0 else SOUTH
        return SAMPLE if east == 0 else EAST if east > 0 else WEST

    def distance_to(self, cell: int, rock: int) -> int:
        place = self.places[rock]
        return int(abs(self.xy[place, 0] - self.xy[cell, 0]) + abs(self.xy[place, 1] - self.xy[cell, 1]))


class RockSampleEnv(HiddenEnv):
    def __init__(self, size: int = 7, rocks: int | None = None, half_distance: float = 20, map_seed: int = 0) -> None:
        size = whole("env.size", size, 2, MAX_SIZE)
        most = min(MAX_ROCKS, size * size)
        rocks = whole("env.rocks", (8 if size == 7 else min(size, most)) if rocks is None else rocks, 1, most)
        half_distance = real("env.half_distance", half_distance, 0.01, 1e9)
        cells = np.arange(size * size)
        places = np.random.default_rng(whole("env.map_seed", map_seed, 0)).choice(len(cells), rocks, replace=False)
        if (size, rocks) in LAYOUTS and not map_seed:
            places = np.array(LAYOUTS[size, rocks]) @ (1, size)
        y, x = np.divmod(cells, size)
        rock_at = np.full(len(cells), -1)
        rock_at[places] = np.arange(rocks)
        east = np.where(x < size - 1, cells + 1, -1)
        neighbour = np.stack([cells - (x > 0), cells - size * (y > 0), east, cells + size * (y < size - 1)], axis=1)
        accuracy = (1 + 2 ** (-np.hypot(x[:, None] - x[places], y[:, None] - y[places]) / half_distance)) / 2
        initial_summary = np.array([size // 2 * size, *[0.5] * rocks])
        rover = Rover(
            rocks, places, np.stack([x, y], 1), rock_at, neighbour, accuracy, initial_summary, len(cells) << rocks
        )
        super().__init__(rover, CHECK + rocks)


class RockSample(Hidden):
    observation_names = ("nothing", "good", "bad")
    rewards = (-REWARD, REWARD)

    @cached_property
    def actions(self) -> Actions:
        checks = [f"check{rock + 1}" for rock in range(self.dynamics.rocks)]
        keys = ("left", "down", "right", "up", "f", *"1234567890")
        return Actions(("west", "south", "east", "north", "sample", *checks), "←↓→↑", keys)

    @cached_property
    def size(self) -> int:
        return int(self.dynamics.xy.max()) + 1

    @property
    def feature_count(self) -> int:  # type: ignore[override]
        return int(2 * (self.dynamics.rocks + self.size))

    @property
    def summary_ceiling(self) -> Array:
        return np.array([self.size**2 - 1, *[1] * self.dynamics.rocks])

    def _goodness(self, states: Array) -> Array:
        return np.asarray((states[:, None] >> np.arange(self.dynamics.rocks) & 1).mean(axis=0))

    def _laid_out(self, on_rocks: Array | Sequence[str], elsewhere: object) -> Array:
        """A map with north at the top."""
        cells = np.full(self.size**2, elsewhere)
        cells[self.dynamics.places] = on_rocks
        return np.ascontiguousarray(cells.reshape(self.size, self.size)[::-1])

    def _rover(self, state: int) -> tuple[int, int]:
        x, y = self.dynamics.xy[state >> self.dynamics.rocks].tolist()
        return self.size - 1 - y, x

    def truth(self, state: int, seen: str) -> Figure:
        letters = _LETTERS[: self.dynamics.rocks]
        legend: dict[str, tuple[str, Tone]] = {".": ("·", "dim"), ">": (">", "dim")}
        good = [letter for rock, letter in enumerate(letters) if state >> rock & 1]
        roomy = self.size <= 8  # for a sign beside each rock, on the smallest screen
        for letter in letters:
            legend[letter] = (letter + "+" * roomy, "good") if letter in good else (letter + "-" * roomy, "bad")
        tiles = np.column_stack([self._laid_out(list(letters), "."), [">"] * self.size])
        return Board(tiles, self._rover(state), legend, f"sensed {seen}" if roomy else f"good: {''.join(good)}")

    def belief(self, particles: Array, state: int) -> Figure:
        blocked = self._laid_out([""] * self.dynamics.rocks, "·")
        rover = self._rover(state)
        blocked[rover] = blocked[rover] and "@"
        chances = self._laid_out(self._goodness(particles), 0.0)
        return Field(chances, blocked=blocked, marked=rover, caption="chance of a good rock")

    def facts(self) -> str:
        return f"({self.size},{self.dynamics.rocks}) · {super().facts()}"
