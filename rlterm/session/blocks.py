"""Copies of arrays, kept as blocks under their hashes, so that copies share whatever did not change."""

import copy
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from rlterm.core.arrays import Array, State

BLOCK = 2**16


class Kept(NamedTuple):
    dtype: Any
    shape: tuple[int, ...]
    keys: list[bytes]


def _memory(array: Array) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _split(array: Array) -> list[memoryview]:
    data = _memory(array)
    return [data[start : start + BLOCK] for start in range(0, len(data), BLOCK)]


def fingerprint(arrays: State) -> list[bytes]:
    return [xxh3_128_digest(_memory(array)) for array in arrays.values()]


class Blocks:
    def __init__(self) -> None:
        self._data: dict[bytes, bytes] = {}
        self._uses: dict[bytes, int] = {}
        self.size = 0

    def copy(self) -> "Blocks":
        twin = copy.copy(self)
        twin._data, twin._uses = self._data.copy(), self._uses.copy()
        return twin

    def keep(self, array: Array) -> Kept:
        keys = []
        for block in _split(array):
            keys.append(key := xxh3_128_digest(block))
            if key not in self._data:
                self._data[key], self._uses[key] = bytes(block), 0
                self.size += len(block)
            self._uses[key] += 1
        return Kept(array.dtype, array.shape, keys)

    def release(self, kept: Kept) -> None:
        for key in kept.keys:
            self._uses[key] -= 1
            if not self._uses[key]:
                self.size -= len(self._data.pop(key))
                del self._uses[key]

    def rebuild(self, kept: Kept, live: Array | None = None) -> Array:
        """The array as it was. Given a `live` one like it, only the blocks that differ are written, into that."""
        if live is None or (live.dtype, live.shape) != kept[:2] or not live.flags.carray:
            return np.frombuffer(b"".join(self._data[key] for key in kept.keys), kept.dtype).reshape(kept.shape)
        for block, key in zip(_split(live), kept.keys, strict=True):
            if xxh3_128_digest(block) != key:
                block[:] = self._data[key]
        return live
