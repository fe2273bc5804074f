"""Accumulating eligibility traces (Sutton and Barto, section 12.2)."""

from typing import NamedTuple

import numpy as np

from rlterm.agents.interaction import Interacting
from rlterm.agents.vectors import Vector
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.errors import require

_FADED = 1e-4


@compiled
class Traces(NamedTuple):
    """z, as a list of the entries that have not faded, so that a million tiles cost no more than a few."""

    places: Array
    z: Array
    size: Array
    position: Array  # one more than each entry's place in the list, or 0

    def decay(self, factor: float) -> None:
        kept = 0
        for i in range(self.size[0]):
            place, z = self.places[i], self.z[i] * factor
            self.places[kept], self.z[kept] = place, z
            kept += abs(z) > _FADED
            self.position[place] = kept * (abs(z) > _FADED)
        self.size[0] = kept

    def slot(self, place: int) -> int:
        """Where an entry is in the list, which it joins if need be."""
        if not self.position[place]:
            self.places[self.size[0]], self.z[self.size[0]] = place, 0.0
            self.position[place] = self.size[0] = self.size[0] + 1
        return int(self.position[place] - 1)

    def accumulate(self, scale: float, x: Vector, offset: int) -> None:
        """z ← z + scale·x, where x's places count from `offset`."""
        for j in range(len(x.x)):
            self.z[self.slot(offset + x.places[j])] += scale * x.x[j]

    def as_sparse(self, x: Vector) -> Vector:
        return Vector(self.places[: self.size[0]], self.z[: self.size[0]], x.observation)


def keep_traces(agent: Interacting, size: int, name: str = "trace") -> Traces:
    """Traces that are part of the agent's state. Its `restore` must `reindex` them."""
    return Traces(
        agent.keep(f"{name}.places", np.zeros(size, np.int64), size),
        agent.keep(f"{name}.z", np.zeros(size)),
        agent.keep(f"{name}.count", np.zeros(1, np.int64), size + 1),
        np.zeros(size, np.int32),
    )


def reindex(traces: Traces) -> None:
    listed = traces.places[: traces.size[0]]
    require(len(np.unique(listed)) == len(listed), "the number of traces")
    traces.position[:] = 0
    traces.position[listed] = np.arange(1, len(listed) + 1)
