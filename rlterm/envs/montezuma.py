"""Knowledge of Montezuma's Revenge: what its RAM means, and how its rooms lie."""

from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled

GAME = "montezuma_revenge"
ROOMS = 24  # in a level
_FIRST_ROOM = 1

# The row and column of each room. A level is a pyramid, numbered from the top.
PYRAMID = [(row, column) for row in range(4) for column in range(3 - row, 6 + row)]

# Addresses. The objects are those left in the room; the pose's top bits give the direction of travel.
ROOM, HUNDREDS, X, Y, POSE, LEVEL, INVENTORY, OBJECTS, JUMP, FALL = 3, 20, 42, 43, 52, 57, 65, 66, 86, 88

_SUMMARY = np.array([X, Y, ROOM, JUMP, FALL, POSE, INVENTORY, HUNDREDS])
GRAIN = np.array([3, 3, 1, 8, 3, 1, 1, 1], np.uint8)  # summaries that agree once divided by these are alike
FEATURES = 80 + 20 + 64 + 16 + ROOMS + 8 + 1 + 3 * 8

USEFUL = (0, 1, 2, 3, 4, 5, 11, 12)  # standing, the four directions and the three jumps; the rest repeat these


def room(ram: Array) -> int:
    """The room's number, counting on through the levels."""
    return int(ram[LEVEL]) * ROOMS + int(ram[ROOM]) % ROOMS


def stage(ram: Array) -> bytes:
    return bytes((ram[LEVEL], ram[ROOM], ram[INVENTORY]))


def cell_of(ram: Array, columns: int, rows: int) -> bytes:
    """The stage, what is left in the room, and where the player is on a grid over it."""
    cells = ram.tobytes()
    return stage(ram) + bytes((cells[OBJECTS], cells[X] * columns // 160 % 256, cells[Y] % 128 * rows // 128))


def summarise(ram: Array) -> Array:
    """The few bytes of the last axis that a network reads. They say nothing of enemies."""
    summary = ram[..., _SUMMARY]
    summary[..., 5] &= np.uint8(0xC0) * (ram[..., JUMP] != 255)  # the direction matters only in the air
    summary[..., 5] |= ram[..., OBJECTS] & np.uint8(0x0C) * (ram[..., ROOM] == _FIRST_ROOM)  # its two doors
    return summary


def coherent(before: Array, after: Array) -> Array:
    """False for moves caught in a doorway, where the RAM has one room's number and a place in the next."""
    leapt = (np.abs(before[:, :2].astype(int) - after[:, :2]) > 64).any(axis=1)
    return np.asarray(leapt == (before[:, 2] != after[:, 2]))


def beyond_the_first_room(summaries: Array) -> Array:
    return np.asarray(summaries[:, 2] != _FIRST_ROOM)


def score_digits(ram: Array) -> bytes:
    return ram[HUNDREDS - 1 : HUNDREDS + 2].tobytes()


def airborne(summary: Array) -> bool:
    return bool(summary[3] != 255 or summary[4])


@compiled
class RamFeatures(NamedTuple):
    """The part of `Dynamics` that a network needs."""

    useful: tuple[int, ...] = USEFUL

    def allows(self, summary: Array, action: int) -> bool:
        return action in self.useful

    def write_features(self, summary: Array, out: Array) -> None:
        """The place, finely and coarsely, the room and the stage of a jump, each one-hot; then the rest as bits."""
        out[:] = 0
        x, y, start = min(summary[0], 159), summary[1] % 128, 0
        for value, size in ((x // 2, 80), (x // 8, 20), (y // 2, 64), (y // 8, 16), (summary[2] % ROOMS, ROOMS)):
            out[start + value], start = 1, start + size
        out[start + min(summary[3] // 4, 7)], out[start + 8] = 1, summary[4] > 0
        for bit in range(24):
            out[start + 9 + bit] = summary[5 + bit // 8] >> bit % 8 & 1
