"""Arrays and tensors that lie in the same memory, as after `torch.from_numpy(array)` or `tensor.numpy()`.

Neither names the other as its base, so only their addresses tell.
"""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from rlterm.core.arrays import Array


class Link(NamedTuple):
    """Where an array, or a tensor's storage, lies in a block of memory that it shares."""

    number: int
    block: int  # the least number among those that share it
    size: int  # of the block, in bytes
    offset: int
    strides: Sequence[int]


def is_view(array: Any) -> bool:
    """Whether it is saved as a part of its base."""
    base = array.base
    return type(base) is np.ndarray and base.flags.forc and base.size > 0 and not base.dtype.hasobject


def _bounds(array: Array) -> tuple[int, int]:
    return (start := array.ctypes.data, start + array.nbytes) if array.flags.forc else byte_bounds(array)


def links(arrays: Mapping[int, Array]) -> list[Link]:
    """Of those among the numbered arrays that overlap another."""
    if all(array.base is None for array in arrays.values()):  # each owns its memory
        return []
    rows = np.array([(*_bounds(array), n) for n, array in arrays.items() if array.size], np.int64).reshape(-1, 3)
    rows = rows[rows[:, 0].argsort()]
    reach = np.maximum.accumulate(rows[:, 1])
    edges = np.flatnonzero([True, *(rows[1:, 0] >= reach[:-1]).tolist(), True])
    found = []
    for i in np.flatnonzero(np.diff(edges) > 1):
        starts, stops, numbers = rows[edges[i] : edges[i + 1]].T.tolist()
        block = min(numbers), max(stops) - starts[0]
        found += [Link(n, *block, arrays[n].ctypes.data - starts[0], arrays[n].strides) for n in numbers]
    return sorted(found)


def as_block(array: Array) -> Any:
    """Its memory. An array that is made in this is no view, and so is saved as it was before."""
    return (ctypes.c_char * array.nbytes).from_buffer(array.ravel("K").view(np.uint8).data)
