"""Value and policy over two of a task's variables, for any agent that can value a vector."""

from collections.abc import Callable

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.errors import Error, find
from rlterm.core.figures import Cell, Figure, HeatMap, Note
from rlterm.core.words import number
from rlterm.envs.task import Task

_ROWS, _COLUMNS = 24, 48


def value_map(task: Task, values_of: Callable[[Array], Array], here: Array, x: object, y: object) -> Figure:
    """`values_of` takes observations and gives [observation, action]. Other variables stay as they are `here`."""
    names = list(task.variables)
    if len(names) < 2:
        raise Error("a map needs observations of two variables or more.")
    across = len(names) - 2 if x is None else names.index(find(str(x), names, "variable"))
    up = (across + 1) % len(names) if y is None else names.index(find(str(y), names, "variable"))
    low, high = task.bounds
    observations = np.tile(np.asarray(here, float), (_ROWS, _COLUMNS, 1))
    observations[:, :, across] = np.linspace(low[across], high[across], _COLUMNS)
    observations[:, :, up] = np.linspace(high[up], low[up], _ROWS)[:, None]
    values = values_of(observations.reshape(-1, len(names))).reshape(_ROWS, _COLUMNS, -1)
    glyphs = np.array(list(task.actions.glyphs) or [name[0] for name in task.actions])
    policy = glyphs[values.argmax(axis=2)] if values.shape[2] > 1 else None

    def about(cell: Cell) -> Figure:
        place = ", ".join(f"{names[i]} {number(observations[cell][i])}" for i in (across, up))
        labels = task.actions if policy is not None else ["value"]
        each = [f"{label} {number(value, 4)}   " for label, value in zip(labels, values[cell].tolist(), strict=False)]
        spans = ", ".join(f"{names[i]} {number(low[i])} to {number(high[i])}" for i in (across, up))
        return Note([list(each), (f"The map spans {spans}.", "dim")], title=place)

    return HeatMap(
        values.max(axis=2),
        policy,
        f"→ {names[across]}  ↑ {names[up]}",
        title="value" if task.continuous else "value and policy",
        about=about,
    )
