"""AdamW (Loshchilov and Hutter, 2019), and clipping by the gradient's norm."""

from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State
from rlterm.core.compiled import compiled, kernel, uncompiled
from rlterm.core.simd import LANES, floats, if_less, load, magnitude, root, store, total, zeros
from rlterm.networks.program import aligned

_TINY = 1e-30  # an idle unit's moments decay toward denormal numbers, on which many processors crawl


@compiled
class Adam(NamedTuple):
    """Over flat float32 arrays whose length is a multiple of `simd.LANES`."""

    weights: Array
    gradient: Array
    first_moment: Array
    second_moment: Array
    taken: Array  # how many steps

    def squared_norm(self) -> float:
        """Of the gradient."""
        zero, gradient = zeros(1, LANES), floats(self.gradient.ctypes.data)
        sums = zero
        for at in range(0, len(self.gradient), LANES):
            g = load(zero, gradient, at)
            sums += g * g
        return float(total(sums))

    def descend(self, lr: float, epsilon: float, decay: float, scale: float) -> None:
        """Take one step with `scale` times the gradient, and set the gradient to zero."""
        self.taken[0] += 1
        unbias = np.sqrt(1 - 0.999 ** self.taken[0])
        rate = lr * unbias / (1 - 0.9 ** self.taken[0])
        zero, weights, gradient = zeros(1, LANES), floats(self.weights.ctypes.data), floats(self.gradient.ctypes.data)
        means, squares = floats(self.first_moment.ctypes.data), floats(self.second_moment.ctypes.data)
        for at in range(0, len(self.gradient), LANES):
            g = load(zero, gradient, at) * scale
            m = 0.9 * load(zero, means, at) + 0.1 * g
            v = 0.999 * load(zero, squares, at) + 0.001 * g * g
            w = load(zero, weights, at) * (1 - lr * decay) - rate * m / (root(v) + epsilon * unbias)
            store(gradient, at, zero)
            store(means, at, if_less(magnitude(m), _TINY, zero, m))
            store(squares, at, if_less(v, _TINY, zero, v))
            store(weights, at, if_less(magnitude(w), _TINY, zero, w))

    @uncompiled
    def arrays(self) -> State:
        return {"mean": self.first_moment, "square": self.second_moment, "count": self.taken}


def adam(weights: Array, gradient: Array) -> Adam:
    """Weights past the gradient's end are left alone."""
    assert len(gradient) % LANES == 0 and len(weights) >= len(gradient)
    return Adam(weights, gradient, aligned(len(gradient)), aligned(len(gradient)), np.zeros(1))


@kernel
def clipping(squared_norm: float, most: float) -> float:
    """The scale that brings a gradient's norm down to `most`. 0 clips nothing."""
    return min(1.0, most / (float(np.sqrt(squared_norm)) + 1e-6)) if most else 1.0


@kernel
def blend(average: Array, weights: Array, share: float) -> None:
    """Move `average` a share of the way to `weights`. A share of 1 copies."""
    zero, old, new = zeros(1, LANES), floats(average.ctypes.data), floats(weights.ctypes.data)
    for at in range(0, len(average), LANES):
        kept = zero if share == 1 else (1 - share) * load(zero, old, at)
        store(old, at, kept + share * load(zero, new, at))
