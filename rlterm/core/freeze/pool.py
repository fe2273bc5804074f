"""Where frozen numbers are kept: a large array under a name of its own, small ones end to end by type."""

import json
import math
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from rlterm.core.arrays import Array, State

_LARGE, _MOST_NAMES = 1024, 500


def to_bytes(data: object) -> Array:
    return np.frombuffer(json.dumps(data, separators=(",", ":")).encode(), np.uint8)


def from_bytes(array: Array) -> Any:
    return json.loads(array.tobytes())


class Pool:
    def __init__(self) -> None:
        self._large: State = {}
        self._small: dict[str, list[Array]] = defaultdict(list)
        self._sizes: dict[str, int] = defaultdict(int)

    def put(self, array: Array) -> list[Any]:
        """Keep an array that nobody else will change, and return the ticket that `take` needs."""
        if array.dtype.kind not in "biuf":  # a session file holds real numbers only
            return [self.put(np.frombuffer(array.tobytes(), np.uint8)), dtype_to_descr(array.dtype), array.shape]
        if array.size >= _LARGE and len(self._large) < _MOST_NAMES:
            self._large[name := str(len(self._large))] = array
            return [name, 0, array.shape]
        name = f"{array.dtype.kind}{array.itemsize}"
        self._small[name].append(array.ravel())
        self._sizes[name] += array.size
        return [name, self._sizes[name] - array.size, array.shape]

    def arrays(self) -> State:
        return self._large | {name: np.concatenate(parts) for name, parts in self._small.items()}


def take(arrays: State, ticket: list[Any]) -> Array:
    source, detail, shape = ticket
    if isinstance(source, list):
        return np.frombuffer(take(arrays, source).tobytes(), descr_to_dtype(detail)).reshape(shape)
    return arrays[source].reshape(-1)[detail : detail + math.prod(shape)].reshape(shape)
