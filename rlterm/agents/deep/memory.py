"""Refusing a run that cannot fit in memory, before any is taken."""

import math

from rlterm.core.errors import Error
from rlterm.core.machine import free_memory
from rlterm.core.words import number
from rlterm.networks.layers import Layer, Shape

_WEIGHT_COPIES = 16  # live, target, averaged, on trial and best, two moments, a gradient, and a snapshot of them all


def require_room(shape: Shape, layers: list[Layer], batch: int, others: dict[str, int]) -> None:
    """`others` holds the bytes that the agent's other large parts need, under the settings that size them."""
    units = math.prod(shape) + sum(math.prod(layer.shape) for layer in layers)
    needs = {
        "the network": 4 * _WEIGHT_COPIES * sum(layer.size for layer in layers),
        f"batch={batch:,}": 8 * batch * units,
    }
    needs |= others
    if sum(needs.values()) > (free := free_memory()):
        culprit = max(needs, key=needs.__getitem__)
        raise Error(f"{culprit} needs {number(needs[culprit] / 1e9)} GB, and only {number(free / 1e9)} GB is free.")
