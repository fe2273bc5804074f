"""The few kinds of picture that the book's figures are made of."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rlterm.core.arrays import Array
from rlterm.core.figures import Board, Field, Note, Series, Tone
from rlterm.envs.grid import Grid
from rlterm.envs.task import Task


def curve(name: str, y: ArrayLike, x: ArrayLike | None = None, best: float | None = None) -> Series:
    """Without `x`, the points are numbered from 1."""
    values = np.asarray(y, float)
    return Series(
        name, np.arange(1, len(values) + 1) if x is None else np.asarray(x), values, np.ones(len(values)), best
    )


def on_grid(grid: Grid, table: Array, title: str, **layers: Any) -> Field:
    labels: dict[str, Any] = {"row_labels": grid.row_labels, "column_labels": grid.column_labels}
    return Field(grid.of(table), blocked=grid.blocked, caption=grid.caption, title=title, **labels, **layers)


def is_greedy(q: Array) -> Array:
    """[state, action]: whether it is greedy, up to rounding."""
    return np.asarray(q >= q.max(axis=1, keepdims=True) - 1e-9)


def greedy_arrows(task: Task, q: Array, title: str) -> Board:
    """Every best action of each state."""
    grid, glyphs = task.grid(0), np.array(list(task.actions.glyphs))
    assert grid and grid.blocked is not None
    texts = np.where(
        grid.blocked == "", grid.of(np.array(["".join(glyphs[best]) for best in is_greedy(q)])), grid.blocked
    )
    kinds, tiles = np.unique(texts, return_inverse=True)
    legend: dict[str, tuple[str, Tone]] = {chr(ord("a") + i): (str(text), "") for i, text in enumerate(kinds)}
    return Board(np.array(list(legend))[tiles].reshape(grid.shape), legend=legend, title=title)


def summary(settings: str, *findings: str) -> Note:
    return Note([(settings, "dim"), *findings])


def listing(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
