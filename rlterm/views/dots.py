"""Line drawing in braille dots, two across and four down in each cell, or in plain characters without them."""

import numpy as np
from numpy.typing import ArrayLike

from rlterm.core.arrays import Array
from rlterm.core.figures import Cell
from rlterm.views.canvas import Line, Room, runs

_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]], np.uint32)
_BRAILLE = 0x2800


class Dots:
    def __init__(self, room: Room, bounds: tuple[float, float, float, float]) -> None:
        left, right, bottom, top = bounds
        self._room, self._origin, self._span = room, (left, top), (right - left or 1, bottom - top or 1)
        self._size = np.array([2 * room.width - 1, 4 * room.height - 1])
        self._bits, self._letters, self._inks = np.zeros((3, room.height, room.width), np.uint32)
        self._styles = {"": 0}

    def _dots(self, points: ArrayLike) -> Array:
        return np.asarray((np.reshape(points, (-1, 2)) - self._origin) / self._span * self._size)

    def _ink(self, style: str) -> int:
        return self._styles.setdefault(style, len(self._styles))

    def cell(self, point: ArrayLike) -> Cell:
        """The row and column nearest to a point."""
        x, y = np.fmin(np.fmax(self._dots(point)[0], 0), self._size).round().astype(int).tolist()
        return y // 4, x // 2

    def stroke(self, points: ArrayLike, style: str, letter: str = "*") -> None:
        """What lies outside is drawn along the edge."""
        self._put(_joined(np.fmin(np.fmax(self._dots(points), 0), self._size)), style, letter)

    def curve(self, points: Array, style: str, letter: str, joined: bool = True) -> None:
        """What lies outside is left out."""
        dots = self._dots(points).clip(-self._size - 9, 2 * self._size + 9)
        dots = _joined(dots) if joined and len(dots) else dots
        self._put(dots[np.abs(dots[:, 1] - self._size[1] / 2) <= self._size[1] / 2 + 0.49], style, letter)

    def level(self, y: float, style: str) -> None:
        """A dotted line right across."""
        left = self._origin[0]
        x = np.linspace(left, left + self._span[0], self._room.width)
        self.curve(np.c_[x, np.full(len(x), y)], style, "-", joined=False)

    def _put(self, dots: Array, style: str, letter: str) -> None:
        x, y = dots.round().clip(0, self._size).astype(int).T
        cells = y // 4, x // 2
        np.bitwise_or.at(self._bits, cells, _BITS[y % 4, x % 2])
        self._inks[cells], self._letters[cells] = self._ink(style), 0 if self._room.unicode else ord(letter)

    def write(self, point: ArrayLike, text: str, style: str) -> None:
        """Nothing, if the point is above or below the picture."""
        if -0.5 < self._dots(point)[0, 1] < self._size[1] + 0.5 and len(text) <= self._room.width:
            row, column = self.cell(point)
            part = np.s_[row, (start := min(column, self._room.width - len(text))) : start + len(text)]
            self._letters[part], self._inks[part] = list(map(ord, text)), self._ink(style)

    def lines(self) -> list[Line]:
        codes = np.where(self._letters, self._letters, np.where(self._bits, _BRAILLE + self._bits, ord(" ")))
        # A blank takes the style before it, which saves changing it back and forth.
        before = np.maximum.accumulate(np.where(self._inks, np.arange(self._room.width), 0), axis=1)
        return runs(codes, np.take_along_axis(self._inks, before, axis=1), list(self._styles).__getitem__)


def _joined(dots: Array) -> Array:
    """From whole dots: a line that began halfway between two would be rounded to every other one."""
    dots = dots.round()
    along = np.concatenate([[0], np.abs(np.diff(dots, axis=0)).max(axis=1, initial=0).cumsum()])
    at = np.concatenate([along, np.arange(along[-1])])
    return np.stack([np.interp(at, along, dots[:, 0]), np.interp(at, along, dots[:, 1])], axis=1)
