"""Copies of arrays, kept as blocks under their hashes, so that copies share whatever did not change."""

import copy
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from rlterm.core.arrays import Array, State

BLOCK = 2**16
Key = bytes | int


class Kept(NamedTuple):
    dtype: Any
    shape: tuple[int, ...]
    keys: list[Key]
    sealed: bool


def _memory(array: Array) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _split(array: Array) -> list[memoryview]:
    data = _memory(array)
    return [data[start : start + BLOCK] for start in range(0, len(data), BLOCK)]


def fingerprint(arrays: State) -> list[bytes]:
    return [xxh3_128_digest(_memory(array)) for array in arrays.values()]


class Blocks:
    """An array that can never change, such as a full page of replay, is its own block, and is not copied."""

    def __init__(self) -> None:
        self._data: dict[Key, Any] = {}
        self._uses: dict[Key, int] = {}
        self.size = 0

    def copy(self) -> "Blocks":
        twin = copy.copy(self)
        twin._data, twin._uses = self._data.copy(), self._uses.copy()
        return twin

    def keep(self, array: Array) -> Kept:
        sealed = array.flags.owndata and not array.flags.writeable
        blocks: list[tuple[Key, Any]] = (
            [(id(array), array)] if sealed else [(xxh3_128_digest(b), b) for b in _split(array)]
        )
        for key, block in blocks:
            if key not in self._data:
                self._data[key], self._uses[key] = block if sealed else np.array(block), 0
                self.size += block.nbytes
            self._uses[key] += 1
        return Kept(array.dtype, array.shape, [key for key, _ in blocks], sealed)

    def release(self, kept: Kept) -> None:
        for key in kept.keys:
            self._uses[key] -= 1
            if not self._uses[key]:
                self.size -= self._data.pop(key).nbytes
                del self._uses[key]

    def size_of(self, arrays: Iterable[Kept]) -> int:
        return sum(self._data[key].nbytes for key in {key for kept in arrays for key in kept.keys})

    def rebuild(self, kept: Kept, live: Array | None = None) -> Array:
        """The array as it was. Given a `live` one like it, only the blocks that differ are written, into that."""
        if kept.sealed:
            return self._data[kept.keys[0]]  # type: ignore[no-any-return]
        if live is None or (live.dtype, live.shape) != kept[:2] or not live.flags.carray:
            return np.frombuffer(b"".join(self._data[key] for key in kept.keys), kept.dtype).reshape(kept.shape)
        for block, key in zip(_split(live), kept.keys, strict=True):
            if xxh3_128_digest(block) != key:
                block[:] = self._data[key]
        return live
