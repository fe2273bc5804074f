"""A user's own env as a grid, where its attributes or its observations give it that shape."""

import math
from typing import Any

import numpy as np

from rlterm.core.arrays import Array
from rlterm.envs.observations import States
from rlterm.envs.survey import Play

_SIDES = [("nrow", "ncol"), ("nrows", "ncols"), ("n_rows", "n_cols"), ("num_rows", "num_cols"), ("rows", "cols")]
_SIDES += [("rows", "columns"), ("height", "width"), ("size", "size"), ("grid_size", "grid_size")]
_MAPS = ("desc", "grid", "maze", "map")
ARROWS = {(0, -1): "←", (1, 0): "↓", (0, 1): "→", (-1, 0): "↑"}


def grid_shape(env: Any, states: States) -> tuple[int, int] | None:
    """Rows and columns, through which the state numbers run row by row."""
    if len(states.ranges) > 1:
        shapes: list[Any] = [[len(each) for each in states.ranges]]
    else:
        shapes = [[getattr(env, name, None) for name in names] for names in _SIDES]
        shapes += [getattr(env, name, None) for name in ("shape", "size", "grid_size")]
        shapes += [_cells(getattr(env, name, None)).shape for name in _MAPS]
    for shape in shapes:
        is_pair = isinstance(shape, tuple | list | np.ndarray) and np.ndim(shape) and len(shape) == 2
        if is_pair and all(isinstance(side, int | np.integer) for side in shape) and math.prod(shape) == states.states:
            return int(shape[0]), int(shape[1])
    return None


def _cells(drawn: Any) -> Array:
    """A map as text, if it is an array or a list of rows."""
    if isinstance(drawn, list | tuple) and all(isinstance(row, str | list | tuple) for row in drawn):
        drawn = np.array([list(row) for row in drawn], object)
    return drawn if isinstance(drawn, np.ndarray) and drawn.ndim == 2 else np.zeros((0, 0))


def grid_tiles(env: Any, shape: tuple[int, int]) -> Array:
    """A character for each cell, from the env's own map if it keeps one. A blank cell is a dot."""
    for name in _MAPS:
        if (cells := _cells(getattr(env, name, None))).shape == shape:
            tiles = cells.astype("U1")
            return np.where(np.isin(tiles, (" ", "0", ".", "")), "·", tiles)
    return np.full(shape, "·")


def arrows(play: Play, shape: tuple[int, int], count: int) -> str:
    """For each action, the way that it nearly always moved the agent if it moved at all, or else its number."""
    before, after = (np.divmod(states[:, 0], shape[1]) for states in (play.observations, play.next_observations))
    moves = np.transpose(np.subtract(after, before))
    glyphs = ""
    for action in range(count):
        made = moves[(play.actions == action) & moves.any(axis=1)]
        usual = [arrow for move, arrow in ARROWS.items() if len(made) and (made == move).all(axis=1).mean() > 0.6]
        glyphs += usual[0] if usual and usual[0] not in glyphs else np.base_repr(action % 36, 36).lower()
    return glyphs
