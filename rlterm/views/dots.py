"""Line drawing in braille dots, two across and four down in each cell, or in plain characters without them."""

import numpy as np
from numpy.typing import ArrayLike

from rlterm.views.canvas import Line, Room, merged

_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])


class Dots:
    def __init__(self, room: Room, bounds: tuple[float, float, float, float]) -> None:
        self._room, self._bounds = room, bounds
        self._bits = np.zeros((room.height, room.width), int)
        self._styles = np.full(self._bits.shape, "", object)
        self._letters = np.full(self._bits.shape, "", object)

    def _dots(self, points: ArrayLike) -> np.ndarray:
        left, right, bottom, top = self._bounds
        size = np.array([2 * self._room.width - 1, 4 * self._room.height - 1])
        shares = (np.reshape(points, (-1, 2)) - (left, top)) / (right - left or 1, bottom - top or 1)
        return np.asarray(np.nan_to_num(shares).clip(0, 1) * size)

    def stroke(self, points: ArrayLike, style: str, letter: str = "*", joined: bool = True) -> None:
        dots = self._dots(points)
        if joined:
            along = np.concatenate([[0], np.abs(np.diff(dots, axis=0)).max(axis=1, initial=0).cumsum()])
            at = np.linspace(0, along[-1], int(along[-1]) + 2)
            dots = np.stack([np.interp(at, along, dots[:, 0]), np.interp(at, along, dots[:, 1])], axis=1)
        x, y = dots.round().astype(int).T
        np.bitwise_or.at(self._bits, (y // 4, x // 2), _BITS[y % 4, x % 2])
        self._styles[y // 4, x // 2] = style
        self._letters[y // 4, x // 2] = "" if self._room.unicode else letter

    def write(self, point: tuple[float, float], text: str, style: str) -> None:
        x, y = self._dots(point)[0].round().astype(int)
        text = text[: self._room.width]
        start = min(x // 2, self._room.width - len(text))
        self._letters[y // 4, start : start + len(text)] = list(text)
        self._styles[y // 4, start : start + len(text)] = style

    def lines(self) -> list[Line]:
        rows = zip(self._bits.tolist(), self._letters.tolist(), self._styles.tolist(), strict=True)
        return [
            merged(
                (letter or (chr(0x2800 + bits) if bits else " "), style)
                for bits, letter, style in zip(*row, strict=True)
            )
            for row in rows
        ]
