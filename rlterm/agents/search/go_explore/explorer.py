"""One exploration of Go-Explore: return to a saved state, then act at random and note the cells passed."""

import zlib
from collections import ChainMap
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from rlterm.agents.search.go_explore.archive import ENDED, Selection, Trajectory, Visit
from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel
from rlterm.core.errors import DamagedError
from rlterm.envs import montezuma
from rlterm.envs.atari.emulator import Emulator, EmulatorSpec

_DOOMED = 8  # moves before a lost life, such as those of a fall, that are no place to return to
_REGION_PICTURE = 3, 3, 8  # columns, rows and shades
_MOST_CONSOLE_BYTES = 2**20


class ExplorerSpec(NamedTuple):
    """How to explore, and how to tell cells apart."""

    moves: int
    repeat: float
    from_ram: bool
    columns: int
    rows: int
    shades: int


@kernel
def shrink(screen: Array, shades: int, out: Array) -> None:
    """The mean grey of each block of the screen, in a few shades."""
    (height, width), (rows, columns) = screen.shape, out.shape
    for row in range(rows):
        top, bottom = row * height // rows, (row + 1) * height // rows
        for column in range(columns):
            left, right, total = column * width // columns, (column + 1) * width // columns, 0
            for y in range(top, bottom):
                for x in range(left, right):
                    total += screen[y, x]
            out[row, column] = total * shades // (256 * (bottom - top) * (right - left))


def _key(appearance: bytes, score: float = 0) -> int:
    return xxh3_64_intdigest(appearance, int(score) % 2**32) >> 1


def pack(emulator: Emulator) -> bytes:
    return zlib.compress(emulator.console.save().data, 1)


def unpack(console: bytes) -> Array:
    try:
        return np.frombuffer(zlib.decompressobj().decompress(console, _MOST_CONSOLE_BYTES), np.uint8)
    except zlib.error:
        raise DamagedError("a saved emulator cannot be unpacked") from None


class Explorer:
    """Lives in a worker. What an exploration adds to the archive depends on its `Selection` alone."""

    def __init__(self, spec: EmulatorSpec) -> None:
        self.emulator = Emulator(spec)
        self._grey = np.zeros_like(self.emulator.console.screen)
        # The archive gets this explorer's reports in order, so it holds these arrivals or better ones.
        self._reported: dict[int, tuple[float, int]] = {}
        self._era = 0

    def _picture(self, columns: int, rows: int, shades: int, score: float) -> int:
        """A picture this coarse does not show what has been picked up, so the score is part of its key."""
        self.emulator.ale.getScreenGrayscale(self._grey)
        shrink(self._grey, shades, small := np.empty((rows, columns), np.uint8))
        return _key(small.tobytes(), score)

    def cell(self, ram: Array, score: float, how: ExplorerSpec) -> int:
        if how.from_ram:
            return _key(montezuma.cell_of(ram, how.columns, how.rows))
        return self._picture(how.columns, how.rows, how.shades, score)

    def region(self, ram: Array, score: float, how: ExplorerSpec) -> int:
        return _key(montezuma.stage(ram), score) if how.from_ram else self._picture(*_REGION_PICTURE, score)

    def visit(self, key: int, region: int, score: float, length: int, ram: Array) -> Visit:
        room = montezuma.room(ram) if self.emulator.spec.game == montezuma.GAME else 0
        return Visit(key, score, length, room, region, pack(self.emulator))

    def explore(self, start: Selection, how: ExplorerSpec, era: int) -> Trajectory:
        """A new `era` means that the archive has been replaced."""
        if era != self._era:
            self._reported, self._era = {}, era
        emulator, ale, rng = self.emulator, self.emulator.ale, np.random.default_rng(start.seed)
        moves = min(how.moves, emulator.spec.stepping.limit - start.length)
        changes = np.cumsum(rng.random(moves) >= how.repeat)
        actions = rng.integers(len(emulator.spec.stepping.buttons), size=moves + 1, dtype=np.uint8)[changes]
        rewards, memories = np.zeros(moves), np.zeros((moves + 1, ale.getRAMSize()), np.uint8)

        emulator.console.load(unpack(start.console))
        emulator.now.held, emulator.rng.word[0] = actions[0], start.seed
        ale.getRAM(memories[0])
        lives, score, length, passed, visits = ale.lives(), start.score, start.length, [], []
        bests = ChainMap({}, self._reported)
        for t, action in enumerate(actions.tolist()):
            rewards[t] = reward = emulator.press(action)
            score, length = score + reward, length + 1
            ale.getRAM(ram := memories[t + 1])
            ended = ale.lives() < lives or ale.game_over() or length >= emulator.spec.stepping.limit
            key, lives = ENDED if ended else self.cell(ram, score, how), ale.lives()
            passed.append(key)
            if (score, -length) > bests.get(key, (-np.inf, 0)):
                bests[key] = score, -length
                visits.append(self.visit(key, self.region(ram, score, how), score, length, ram))
            if ended:
                break

        taken = len(passed)
        if ended:
            passed = passed[: -1 - _DOOMED]
            visits = [visit for visit in visits if visit.key == ENDED or visit.length < length - _DOOMED]
        self._reported |= {visit.key: (visit.score, -visit.length) for visit in visits}
        cells, screen = list(dict.fromkeys(passed)), emulator.observation
        return Trajectory(actions[:taken], rewards[:taken], memories[: taken + 1], cells, visits, screen, ended)
