"""The random generator of compiled code: one word of state, so it is quick to draw from and to save."""

import math
from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, kernel


@compiled
class Random(NamedTuple):
    """SplitMix64 (Steele, Lea and Flood, 2014)."""

    word: Array

    def uniform(self) -> float:
        """A number in [0, 1)."""
        self.word[0] += np.uint64(0x9E3779B97F4A7C15)
        z = self.word[0]
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53

    def below(self, n: int) -> int:
        """A whole number in [0, n)."""
        return int(self.uniform() * n)


@kernel
def normal(rng: Random) -> float:
    """A draw from N(0, 1), by Box and Muller's method."""
    return math.sqrt(-2 * math.log(1 - rng.uniform())) * math.cos(2 * math.pi * rng.uniform())


def derive(seed: int, purpose: str) -> int:
    """A seed for one purpose, independent of those that the same run derives for others."""
    return int(np.random.SeedSequence([seed, *purpose.encode()]).generate_state(1, np.uint64)[0])


def generator(seed: int, purpose: str) -> Random:
    return Random(np.array([derive(seed, purpose)], np.uint64))
