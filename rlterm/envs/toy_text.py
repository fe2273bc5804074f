"""CliffWalking and Taxi: their names and pictures."""

from functools import cached_property
from typing import Any

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Board, Figure, Tone
from rlterm.envs.actions import Actions, directions
from rlterm.envs.grid import Grid
from rlterm.envs.model import Model
from rlterm.envs.task import Task
from rlterm.envs.worlds import Env


class Cliff(Task):
    actions = directions("up right down left", "↑→↓←")
    pace = 6.0
    fallback_limit = 1000
    rewards = (-100, -1)
    tiles = np.array([list(row) for row in ["F" * 12] * 3 + ["S" + "C" * 10 + "G"]])

    def grid(self, state: int) -> Grid:
        return Grid((4, 12), blocked=np.select([self.tiles == "C", self.tiles == "G"], ["▒", "G"], ""))

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        legend: dict[str, tuple[str, Tone]] = {"F": ("·", "dim"), "C": ("▒", "bad"), "G": ("G", "good")}
        return Board(self.tiles, divmod(int(observation[0]), 12), legend)


class Taxi(Task):
    actions = Actions(
        ("south", "north", "east", "west", "pickup", "dropoff"), "↓↑→←PD", ("down", "up", "right", "left", "u", "d")
    )
    pace = 4.0
    rewards = (-10, 20)
    why_no_model = "its P leaves out the fickle passenger"

    @cached_property
    def model(self) -> Model | None:
        return None if getattr(self.env.unwrapped, "fickle_passenger", False) else super().model

    @staticmethod
    def _errand(state: int) -> str:
        passenger, destination = divmod(state % 20, 4)
        return f"{('R', 'G', 'Y', 'B', 'aboard')[passenger]} → {'RGYB'[destination]}"

    def meaning(self, state: int) -> str:
        return f"at {state // 100},{state // 20 % 5}; {self._errand(state)}"

    def grid(self, state: int) -> Grid:
        return Grid((5, 5), np.arange(state % 20, 500, 20), caption=f"rider {self._errand(state)}")

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        taxi: Any = self.env.unwrapped
        row, column, passenger, destination = taxi.decode(state := int(observation[0]))
        tiles, fences = np.full((5, 5), "·"), taxi.desc[1:-1, 2::2] == b"|"
        tiles[tuple(np.transpose(taxi.locs))], fences[:, -1] = list("RGYB"), False
        legend: dict[str, tuple[str, Tone]] = {tile: (tile, "dim") for tile in "·RGYB"}
        if passenger < 4:
            legend["RGYB"[passenger]] = f"{'RGYB'[passenger]} rider", "violet"
        legend["RGYB"[destination]] = f"{'RGYB'[destination]} goal", "good"
        token = "@+" if passenger == 4 else "@"
        return Board(tiles, (row, column), legend, f"rider {self._errand(state)}", fences=fences, token=token)
