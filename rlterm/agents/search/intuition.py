"""A copy of the network that the search can run.

It must not import torch: the search's cache names these classes, so plain POMCP imports them too.
"""

from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.search.particles import Particles
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, kernel

_EVEN_SHARE = 0.05  # of the priors, spread over all actions so that the search can prove the network wrong


@kernel
def dense(inputs: Array, weights: Array, bias: Array, floor: float, out: Array) -> None:
    """One layer, with weights as [input, output]. Most inputs are 0, and cost nothing."""
    for j in range(len(out)):
        out[j] = bias[j]
    for i in range(len(inputs)):
        x, row = inputs[i], weights[i]
        if x != 0:
            for j in range(len(out)):
                out[j] += x * row[j]
    for j in range(len(out)):
        out[j] = max(out[j], np.float32(floor))


@compiled
class Intuition(NamedTuple):
    """The network for one input at a time, which takes torch a hundred times as long."""

    matrices: tuple[Array, ...]
    biases: tuple[Array, ...]
    units: tuple[Array, ...]  # the inputs, and then each layer's outputs
    scale: float

    def appraise(self, priors: Array) -> float:
        """The value of `units[0]`. Priors that come in as 0 stay so, and the rest get the policy."""
        last = len(self.matrices) - 1
        for i in range(last + 1):
            dense(self.units[i], self.matrices[i], self.biases[i], 0.0 if i < last else -np.inf, self.units[i + 1])
        out, top, count, total = self.units[last + 1], -np.inf, 0, 0.0
        for a in range(len(priors)):
            if priors[a]:
                top, count = max(top, out[1 + a]), count + 1
        for a in range(len(priors)):
            priors[a] = np.exp(max(out[1 + a] - top, -30)) if priors[a] else 0
            total += priors[a]
        for a in range(len(priors)):
            priors[a] = (1 - _EVEN_SHARE) * priors[a] / total + _EVEN_SHARE / count if priors[a] else 0
        return float(self.scale * out[0])


@compiled
class Advisor(NamedTuple):
    """The guide of `tree`."""

    intuition: Intuition

    def expand(self, belief: Particles, priors: Array, moves_left: int) -> float:
        return self.consult(belief.dynamics, belief.imagined, priors)

    def consult(self, dynamics: Any, summary: Array, priors: Array) -> float:
        dynamics.write_features(summary, self.intuition.units[0])
        for a in range(len(priors)):
            priors[a] = dynamics.allows(summary, a)
        return self.intuition.appraise(priors)
