"""States laid out in rows and columns, so that a table of values can be drawn over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Cell


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, int]
    states: Array | None = None  # row by row; None means every state, in order
    blocked: Array | None = None
    row_labels: Sequence[str] = ()
    column_labels: Sequence[str] = ()
    caption: str = ""

    def of(self, table: Array) -> Array:
        return (table if self.states is None else table[self.states]).reshape(*self.shape, *table.shape[1:])

    def place(self, state: int) -> Cell | None:
        places = [state] if self.states is None else np.flatnonzero(self.states == state)
        return divmod(int(places[0]), self.shape[1]) if len(places) else None
