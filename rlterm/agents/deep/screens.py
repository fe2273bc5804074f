"""Atari screens made small and grey. Helper processes run this module, so it loads no torch."""

from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State
from rlterm.core.compiled import kernel
from rlterm.envs.emulator import Emulator, Rules


class Lens(NamedTuple):
    """Shrinks the rows from `top` to `bottom` of an RGB screen to `size` by `size` grey pixels."""

    top: int
    bottom: int
    width: int
    size: int

    def shrink(self, screen: Array) -> Array:
        frame, sums = np.empty(self.size**2, np.uint8), np.empty(3 * self.width, np.uint32)
        _average(screen[self.top : self.bottom].reshape(-1, len(sums)), sums, frame.reshape(self.size, -1))
        return frame


@kernel
def _average(lines: Array, sums: Array, out: Array) -> None:
    """Each output pixel is the mean brightness of its area, so a ball's place shows to within a part of it."""
    height, width, size = len(lines), len(sums) // 3, len(out)
    for y in range(size):
        top = y * height // size
        bottom = max(top + 1, (y + 1) * height // size)
        sums[:] = 0
        for row in range(top, bottom):
            line = lines[row]
            for i in range(len(sums)):
                sums[i] += line[i]
        for x in range(size):
            left = x * width // size
            right = max(left + 1, (x + 1) * width // size)
            total = 0
            for column in range(left, right):
                total += 77 * sums[3 * column] + 150 * sums[3 * column + 1] + 29 * sums[3 * column + 2]
            out[y, x] = total / (256 * (right - left) * (bottom - top))


class Arcade:
    """Emulators that step together."""

    def __init__(self, rules: Rules, lens: Lens, count: int) -> None:
        self._lens, self._emulators = lens, [Emulator(rules, 0) for _ in range(count)]

    def step(self, actions: list[int]) -> list[tuple[float, bool, bool, bytes, bytes]]:
        """Plain values, which cross between processes faster than arrays do."""
        outcomes = []
        for emulator, action in zip(self._emulators, actions, strict=True):
            reward, terminated, truncated = emulator.step(action)
            reached = fresh = self._lens.shrink(emulator.observation).tobytes()
            if terminated or truncated:
                emulator.reset()
                fresh = self._lens.shrink(emulator.observation).tobytes()
            outcomes.append((reward, terminated, truncated, reached, fresh))
        return outcomes

    def screen(self) -> Array:
        return self._emulators[0].observation.copy()

    def states(self) -> list[State]:
        return [emulator.state() for emulator in self._emulators]

    def restore(self, states: list[State]) -> None:
        for emulator, state in zip(self._emulators, states, strict=True):
            emulator.restore(state)
