"""CliffWalking and Taxi: their names and pictures."""

from functools import cached_property
from typing import Any

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Board, Figure, Note, Phrase, Tone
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

    def grid(self, state: int) -> Grid:
        return Grid((5, 5), np.arange(state % 20, 500, 20), caption=f"passenger {self._errand(state)}")

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        taxi: Any = self.env.unwrapped
        row, column, passenger, destination = taxi.decode(int(observation[0]))
        plain = {":": " ", " ": "·", "|": "│"}
        city: list[list[Phrase]] = [
            [(plain.get(tile, tile), "dim" if tile == " " else "") for tile in line[1:-1]]
            for line in taxi.desc[1:-1].astype(str)
        ]
        marks: list[tuple[int, Tone]] = [(destination, "good"), (passenger, "violet")]
        for stop, tone in marks:
            if stop < 4:
                city[taxi.locs[stop][0]][2 * taxi.locs[stop][1]] = ("RGYB"[stop], tone)
        city[row][2 * column] = ("@" if passenger == 4 else "T", "marked")
        return Note([*city, "", (self._errand(int(observation[0])), "dim")], centred=True)
