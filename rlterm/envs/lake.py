"""FrozenLake on any map."""

import math
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import MAPS

from rlterm.core.arrays import Array
from rlterm.core.errors import Error, find
from rlterm.core.figures import Board, Cell, Figure, Tone
from rlterm.core.settings import real, whole
from rlterm.envs.actions import directions
from rlterm.envs.grid import Grid
from rlterm.envs.lake_map import MAX_SIDE, parse_map, random_map, read_map
from rlterm.envs.model import Model, Table, build_model
from rlterm.envs.task import Task
from rlterm.envs.worlds import Env

LEGEND: dict[str, tuple[str, Tone]] = {"F": ("·", "dim"), "H": ("○", "cool"), "G": ("G", "good"), "S": ("S", "")}
_MAP_SOURCES = ("map", "desc", "size", "map_name")
_LAZY_CELLS = 20_000


class Lake(Task):
    actions = directions("left down right up", "←↓→↑")
    pace = 6.0
    own_arguments = ("map", "size", "holes", "map_seed")

    def __init__(self, name: str, spec: gym.envs.registration.EnvSpec, args: dict[str, Any]) -> None:
        args = {key: value for key, value in args.items() if value is not None or key == "map_name"}
        has_map = not args.keys().isdisjoint(_MAP_SOURCES)
        chosen = {key: value for key, value in spec.kwargs.items() if not (has_map and key in _MAP_SOURCES)} | args
        rows = _rows(chosen)
        self.tiles = np.array(rows).view("U1").reshape(len(rows), -1)
        self.slippery = bool(chosen.get("is_slippery", True))
        self.grip = real("env.success_rate", chosen.get("success_rate", 1 / 3), 0, 1)
        schedule = chosen.get("reward_schedule", (1, 0, 0))
        if not isinstance(schedule, tuple | list) or len(schedule) != 3:
            raise Error("env.reward_schedule must be three rewards, for goal, hole and ice, as in 1,-1,0.")
        self.schedule = [real("each reward", reward, -1e9, 1e9) for reward in schedule]
        self.rewards = min(self.schedule), max(self.schedule)
        self.score = "success" if self.schedule == [1, 0, 0] else "return"
        self.observation_space, self.action_space = (gym.spaces.Discrete(self.tiles.size), gym.spaces.Discrete(4))
        self.path = self._shortest_path()
        self.episodes = 1000 if self.path <= 14 else 100
        # Gymnasium's limits are 100 steps for a path of 6 and 200 for one of 14. Another map keeps to that scale.
        redrawn = spec.id in ("FrozenLake-v1", "FrozenLake8x8-v1") and has_map
        limit = 100 * math.ceil(self.path / 7) if redrawn else spec.max_episode_steps or self.fallback_limit
        resolved = {
            "desc": rows,
            "is_slippery": self.slippery,
            "success_rate": self.grip,
            "reward_schedule": self.schedule,
            "max_episode_steps": args.get("max_episode_steps", limit),
        }
        super().__init__(name, spec, resolved)
        usual = {"is_slippery": True, "success_rate": 1 / 3, "reward_schedule": [1, 0, 0], **spec.kwargs}
        usual["desc"] = spec.kwargs.get("desc", MAPS.get(spec.kwargs.get("map_name", "4x4")))
        typed = resolved if "desc" in args else args
        self.given = {key: value for key, value in typed.items() if value != usual.get(key)}

    @cached_property
    def model(self) -> Model:
        """The same as Gymnasium's `P`, which takes seconds to build for a large map."""
        height, width = self.tiles.shape
        states = np.arange(self.tiles.size, dtype=np.uint32)
        row, column = np.divmod(states, width)
        moves = [states - (column > 0), states + np.uint32(width) * (row < height - 1)]
        moves += [states + (column < width - 1), states - np.uint32(width) * (row > 0)]
        slips, slip = ([-1, 0, 1], (1 - self.grip) / 2) if self.slippery else ([0], 0)
        tiles = self.tiles.ravel()
        final = (tiles == "G") | (tiles == "H")
        reached = np.where(final, states, moves).T[:, (np.arange(4)[:, None] + slips) % 4]
        earned = np.select([tiles == "G", tiles == "H"], self.schedule[:2], self.schedule[2])[reached]
        earned[final] = 0
        probability = np.broadcast_to([slip, self.grip, slip] if self.slippery else [1.0], reached.shape)
        return build_model(probability, reached, earned, final[reached], tiles == "S")

    def _shortest_path(self) -> int:
        distance, model = self.model.distances(), self.model
        scoring = ((self.tiles.ravel() == "G")[model.next_state] & (model.probability > 0)).any(axis=(1, 2))
        lengths = distance[scoring & (distance >= 0)]
        if not len(lengths):
            raise Error("no path leads from the start to a goal: holes cut it off.")
        return int(lengths.min()) + 1

    def make(self, **overrides: Any) -> Env:
        if self.tiles.size <= _LAZY_CELLS:
            return super().make(**overrides)
        # Gymnasium's own step and reset, over a `P` whose rows are made as they are asked for.
        env = super().make(**{**overrides, "desc": ["SG"]})
        vars(env.unwrapped).update(
            desc=self.tiles.astype("c"),
            nrow=self.tiles.shape[0],
            ncol=self.tiles.shape[1],
            observation_space=self.observation_space,
            initial_state_distrib=(self.tiles.ravel() == "S") / len(self.model.starts),
            P=Table(self.model),
        )
        return env

    @cached_property
    def _grid(self) -> Grid:
        return Grid(self.tiles.shape, blocked=np.select([self.tiles == "H", self.tiles == "G"], ["○", "G"], ""))

    def edited(self, cell: Cell, text: str) -> "Lake":
        """The same task with one cell of its map typed anew."""
        tiles = self.tiles.copy()
        tiles[cell] = find("F" if text == "." else text, list("SFHG"), "cell")
        return Lake(self.name, self.spec, {**self.args, "desc": ["".join(row) for row in tiles.tolist()]})

    def grid(self, state: int) -> Grid:
        return self._grid

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        return Board(self.tiles, divmod(int(observation[0]), self.tiles.shape[1]), LEGEND)

    def facts(self) -> str:
        height, width = self.tiles.shape
        return f"{width}x{height}{'' if self.slippery else ' not slippery'} · {super().facts()}"


def _rows(args: dict[str, Any]) -> list[str]:
    given = [key for key in _MAP_SOURCES if args.get(key) is not None]
    if len(given) > 1 and given[1] != "map_name":
        raise Error(f"env.{given[0]} and env.{given[1]} each give a map. Use one of them.")
    if "size" in given:
        size = whole("env.size", args["size"], 2, MAX_SIDE)
        holes = real("env.holes", args.get("holes", 0.1), 0, 1)
        return random_map(size, holes, whole("env.map_seed", args.get("map_seed", 0), 0))
    if "holes" in args or "map_seed" in args:
        raise Error("env.holes and env.map_seed shape a random map. Give its env.size too.")
    if "map" in given:
        return read_map(args["map"])
    if "desc" in given:
        desc = args["desc"]
        if isinstance(desc, str):
            return parse_map(desc.replace(",", "\n").splitlines())
        if not isinstance(desc, list | tuple | np.ndarray):
            raise Error("env.desc must be a list of rows, as in SFF,FHF,FFG.")
        return parse_map(row if isinstance(row, str) else "".join(np.ravel(row).astype(str)) for row in desc)
    if args.get("map_name", "4x4") is None:
        raise Error("env.map_name=none would draw another map for each copy. For a random map, give env.size=8.")
    return list(MAPS[find(str(args.get("map_name", "4x4")), MAPS, "map")])
