"""A user's own env as a grid, where its attributes or its observations give it that shape."""

import dataclasses
import math
from typing import Any

import numpy as np
from gymnasium.envs.toy_text import FrozenLakeEnv

from rlterm.core.arrays import Array
from rlterm.core.figures import Board, Figure
from rlterm.envs.actions import Actions
from rlterm.envs.grid import Grid
from rlterm.envs.gym_world import Env
from rlterm.envs.lake import LEGEND
from rlterm.envs.observations import States
from rlterm.envs.rendering import rendering
from rlterm.envs.survey import Play

_SIDES = [("nrow", "ncol"), ("nrows", "ncols"), ("n_rows", "n_cols"), ("num_rows", "num_cols"), ("rows", "cols")]
_SIDES += [("rows", "columns"), ("height", "width"), ("size", "size"), ("grid_size", "grid_size")]
_MAPS = ("desc", "grid", "maze", "map")
_ARROWS = {(0, -1): "←", (1, 0): "↓", (0, 1): "→", (-1, 0): "↑"}
_KEYS = {"←": "left", "↓": "down", "→": "right", "↑": "up"}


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


def _tiles(env: Env, shape: tuple[int, int]) -> Array:
    """A character for each cell, from the env's own map if it keeps one. A blank cell is a dot."""
    for name in _MAPS:
        if (cells := _cells(getattr(env.unwrapped, name, None))).shape == shape:
            tiles = cells.astype("U1")
            return np.where(np.isin(tiles, (" ", "0", ".", "")), "·", tiles)
    return np.full(shape, "·")


def grid(env: Env, shape: tuple[int, int], possible_states: Array | None, play: Play) -> Grid:
    """Without a model, only a lake's holes and goals are left without values, and only if play never went on there."""
    tiles = _tiles(env, shape)
    if possible_states is not None:
        closed = ~np.isin(np.arange(tiles.size), possible_states).reshape(shape)
    else:
        closed = np.isin(tiles, ("H", "G")) & isinstance(env.unwrapped, FrozenLakeEnv)
        closed &= not closed.flat[play.observations].any()
    return Grid(shape, blocked=np.where(closed, np.where(tiles == "H", "○", tiles), ""))


def scene(env: Env, shape: tuple[int, int], state: int, caption: str, is_live: bool) -> Figure:
    """An env that draws itself in text may show more than the grid, so it goes first if it is in that state."""
    if is_live and not isinstance(env.unwrapped, FrozenLakeEnv) and (drawn := rendering(env, "ansi")):
        return drawn
    return Board(_tiles(env, shape), divmod(state, shape[1]), LEGEND | {"·": ("·", "dim")}, caption)


def with_arrows(actions: Actions, shape: tuple[int, int], play: Play) -> Actions:
    """Each action's glyph is the way that it mostly moved the agent when it moved at all, or else its number."""
    before, after = (np.divmod(states[:, 0], shape[1]) for states in (play.observations, play.next_observations))
    moves = np.transpose(np.subtract(after, before))
    glyphs = ""
    for action in range(len(actions)):
        made = moves[(play.actions == action) & moves.any(axis=1)]
        usual = [arrow for move, arrow in _ARROWS.items() if len(made) and (made == move).all(axis=1).mean() > 0.6]
        glyphs += usual[0] if usual and usual[0] not in glyphs else _digit(action + actions.first)
    return dataclasses.replace(actions, glyphs=glyphs, keys=tuple(_KEYS.get(glyph, "") for glyph in glyphs))


def _digit(number: int) -> str:
    return str(number) if 0 <= number <= 9 else "+"
