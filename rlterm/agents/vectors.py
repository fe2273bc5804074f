"""Feature vectors x(s), each held as the places and the values of its entries that may be non-zero."""

from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel


class Vector(NamedTuple):
    """x(s). Where every entry may be non-zero, the places are 0, 1, 2 and so on."""

    places: Array
    x: Array
    observation: Array  # that it stands for


@kernel
def dot(w: Array, vector: Vector) -> float:
    """wᵀx"""
    places, x = vector.places, vector.x
    return _dot(w, places, x, True) if len(x) == len(w) else _dot(w, places, x, False)


@kernel
def _dot(w: Array, places: Array, x: Array, dense: bool) -> float:
    """Two sums need not wait for each other, and unsigned indices spare the test for negative ones."""
    last = np.uint64(len(x) - 1)
    even, odd = 0.0, w[last if dense else np.uint64(places[last])] * x[last] if len(x) & 1 else 0.0
    for pair in range(len(x) >> 1):
        j, k = np.uint64(2 * pair), np.uint64(2 * pair + 1)
        even += w[j if dense else np.uint64(places[j])] * x[j]
        odd += w[k if dense else np.uint64(places[k])] * x[k]
    return float(even + odd)


@kernel
def best_value(w: Array, x: Vector) -> tuple[int, float]:
    """The first row of w with the highest wᵀx, and that."""
    best, top = 0, -np.inf
    for row in range(len(w)):
        value = dot(w[row], x)
        best, top = row if value > top else best, max(top, value)
    return best, top


@kernel
def add(w: Array, step: float, vector: Vector) -> None:
    """w ← w + step·x"""
    for j in range(len(vector.x)):
        w[np.uint64(vector.places[j])] += step * vector.x[j]
