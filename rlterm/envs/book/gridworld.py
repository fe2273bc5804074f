"""Any gridworld: a map, with noise, wind, king's moves and jumps as settings. It may change into another map."""

import dataclasses
from functools import cached_property
from string import ascii_uppercase
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.errors import Error, find
from rlterm.core.figures import Board, Cell, Figure, Tone
from rlterm.core.random import Random
from rlterm.core.settings import real, whole
from rlterm.core.words import compact
from rlterm.envs import maps
from rlterm.envs.actions import Actions, directions
from rlterm.envs.book import SHORT_NAMES
from rlterm.envs.book.base import MAX_REWARD, Book, BookEnv, listed
from rlterm.envs.book.grid_map import EXIT, GridMap, from_rows, parse_map
from rlterm.envs.book.grid_rules import Rules
from rlterm.envs.book.grids import CHANGES, GRIDS
from rlterm.envs.grid import Grid
from rlterm.envs.model import Model
from rlterm.envs.task import Task
from rlterm.envs.worlds import Env

_LEGEND: dict[str, tuple[str, Tone]] = {
    ".": ("·", "dim"),
    "S": ("S", ""),
    "#": ("█", "dim"),
    "G": ("G", "good"),
    "H": ("○", "cool"),
    "C": ("▒", "bad"),
    "↑": ("↑", "cool"),
    "⇈": ("⇈", "cool"),
    "↓": ("↓", "cool"),
    "⇊": ("⇊", "cool"),
}
_FOUR_WAYS = directions("left down right up", "←↓→↑")
_KINGS_MOVES = Actions(
    (*_FOUR_WAYS, "down-left", "down-right", "up-right", "up-left"), "←↓→↑↙↘↗↖", (*_FOUR_WAYS, "1", "3", "9", "7")
)
_OF_THE_BOOKS_MAP = ("jumps", "wind", "bump_reward")  # another map starts without these
_SPARE_TILES = 0xF0000  # characters with no meaning of their own, to stand for the exits in a legend


@compiled
class Changing(NamedTuple):
    """One model and then another. The body is the state, and the steps of the whole run."""

    model: Model
    later: Model
    stranded: Array  # states that the change builds over: an agent caught in one walks out by the first model
    change_at: int

    def reset(self, body: Array, rng: Random) -> None:
        self.model.reset(body, rng)

    def move(self, body: Array, action: int, rng: Random) -> tuple[float, bool]:
        body[1] += 1
        if body[1] <= self.change_at or self.stranded[body[0]]:
            return self.model.move(body, action, rng)
        return self.later.move(body, action, rng)

    def observe(self, body: Array, observation: Array) -> None:
        observation[0] = body[0]


class GridworldEnv(BookEnv):
    """`desc` is the map's rows. After `change_at` steps of a run, `later_desc` takes its place."""

    def __init__(
        self,
        desc: Any,
        goal_reward: float = 1.0,
        hole_reward: float = -1.0,
        cliff_reward: float = -100.0,
        step_reward: float = 0.0,
        bump_reward: float | None = None,
        noise: float = 0.0,
        kings_moves: bool = False,
        wind: Any = None,
        gusts: bool = False,
        jumps: Any = None,
        later_desc: Any = None,
        change_at: int = 1000,
    ) -> None:
        self.map, self.later_map = from_rows(desc), None if later_desc is None else from_rows(later_desc)
        self.nrow, self.ncol = self.map.tiles.shape
        bump_reward = step_reward if bump_reward is None else bump_reward
        paid = {
            "goal": goal_reward,
            "hole": hole_reward,
            "cliff": cliff_reward,
            "step": step_reward,
            "bump": bump_reward,
        }
        self.rules = Rules(
            **{f"{kind}_reward": real(f"env.{kind}_reward", paid[kind], -MAX_REWARD, MAX_REWARD) for kind in paid},
            noise=real("env.noise", noise, 0, 1),
            kings_moves=kings_moves,
            wind=self._checked_wind(listed(wind)),
            gusts=gusts,
            jumps=self._checked_jumps(listed(jumps)),
        )
        if gusts and not any(self.rules.wind):
            raise Error("env.gusts varies the wind. Give env.wind too.")
        model = self.rules.model(self.map)
        self.path = self._shortest_path(self.map, model)
        if self.later_map is None:
            super().__init__(model)
            return
        if not np.array_equal(self.map.tiles == "S", self.later_map.tiles == "S"):
            raise Error("the later map must have the same size and the same starts as the first.")
        later = self.rules.model(self.later_map)
        self.path = max(self.path, self._shortest_path(self.later_map, later))
        stranded = ~np.isin(self.later_map.tiles.ravel(), ("S", "."))
        dynamics = Changing(model, later, stranded, whole("env.change_at", change_at, 0))
        super().__init__(model, dynamics, np.zeros(2, np.int64), fixed=False)

    def _checked_wind(self, wind: list[Any]) -> list[int]:
        if len(wind) not in (0, 1, self.ncol):
            raise Error(f"env.wind has {len(wind)} strengths, and the map {self.ncol} columns. Give one for each.")
        strengths = [whole("each of env.wind", strength, -100, 100) for strength in wind or [0]]
        return strengths if len(strengths) > 1 else strengths * int(self.ncol)

    def _checked_jumps(self, numbers: list[Any]) -> list[tuple[int, int, float]]:
        if len(numbers) % 3 or len(numbers) > 3 * len(ascii_uppercase):
            raise Error("env.jumps takes from:to:reward for each of up to 26 jumps, as in 1:21:10,3:13:5.")
        tiles, jumps = self.map.tiles.ravel(), []
        for *ends, reward in zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True):
            origin, destination = (whole("each state in env.jumps", end, 0, tiles.size - 1) for end in ends)
            if tiles[origin] not in "S." or tiles[destination] in "#C":
                raise Error(f"the jump from {origin} to {destination} must leave the floor, and miss walls and cliffs.")
            jumps.append((origin, destination, real("each reward in env.jumps", reward, -MAX_REWARD, MAX_REWARD)))
        return jumps

    def _shortest_path(self, grid: GridMap, model: Model) -> int:
        """The fewest steps to a goal or an exit. A map with only jumps has none, and 0."""
        goals = ((grid.tiles == "G") | (grid.tiles == EXIT)).ravel()
        if not goals.any():
            if self.rules.jumps:
                return 0
            raise Error("the map has no G, the goal, and no numbered exit.")
        distance = model.distances()
        lengths = distance[goals[model.next_state].any(axis=(1, 2)) & (distance >= 0)]
        if not len(lengths):
            raise Error("no path leads from the start to a goal.")
        if max(grid.exits.values(), default=0) > 0 == model.reward[distance >= 0].max() and 0 in grid.exits.values():
            raise Error("a 0 is an exit that pays nothing, and here they cut off every reward. Write . for the floor.")
        return int(lengths.min()) + 1


class Gridworld(Book):
    """Its `args` hold the map itself, so a saved session needs no other file."""

    pace = 6.0
    why_no_model = "its map changes"
    own_arguments = ("map", "later_map", "change")

    def __init__(self, name: str, spec: gym.envs.registration.EnvSpec, args: dict[str, Any]) -> None:
        own = _with_maps_read(args)
        usual = {
            key: None if "desc" in own and key in _OF_THE_BOOKS_MAP else value for key, value in spec.kwargs.items()
        }
        super().__init__(name, spec, usual | own)
        env, book = self.definition, next(GRIDS[name] for name in GRIDS if SHORT_NAMES[name][0] == spec.id)
        self.args["desc"] = env.map.rows()
        if env.later_map:
            self.args["later_desc"] = env.later_map.rows()
        self.path: int = env.path
        if self.path and not args.get("max_episode_steps"):
            self.limit = max(1000, 20 * self.path)
        self.args["max_episode_steps"] = self.limit
        self.gamma = book.gamma
        if self.path > 50 or (self.path and "jumps" in book.arguments):
            # Not the book's map: the horizon must outlast its path, or the goal's worth would vanish on the way.
            self.gamma = max(book.gamma, round(1 - float(f"{1 / max(100, 2 * self.path):.1g}"), 9))
        typed = self.args if "desc" in args else args
        self.given = {key: value for key, value in typed.items() if value not in (None, spec.kwargs.get(key))}
        self.actions = _KINGS_MOVES if env.rules.kings_moves else _FOUR_WAYS
        paid = [float(extreme(model.reward)) for model in self._models for extreme in (np.min, np.max)]
        self.rewards = min(paid), max(paid)

    @property
    def map(self) -> GridMap:
        return self.definition.map  # type: ignore[no-any-return]

    @cached_property
    def possible_states(self) -> Array:
        return np.flatnonzero(np.any([model.distances() >= 0 for model in self._models], axis=0))

    @property
    def _models(self) -> list[Model]:
        env = self.definition
        return [env.model, env.dynamics.later] if env.later_map else [env.model]

    @cached_property
    def _stages(self) -> list["Gridworld"]:
        fixed = {key: value for key, value in self.args.items() if key not in ("later_desc", "change_at")}
        return [Gridworld(self.name, self.spec, {**fixed, "desc": self.args[key]}) for key in ("desc", "later_desc")]

    def current(self, world: Any) -> Task:
        if not self.definition.later_map:
            return self
        return self._stages[int(world.body[1] >= world.dynamics.change_at)]

    def edited(self, cell: Cell, text: str) -> "Gridworld":
        """The same task with one cell of its map typed anew, as in `#`, `G` or `-5`."""
        height, width = self.map.tiles.shape
        row, column = whole("the row", cell[0], 0, height - 1), whole("the column", cell[1], 0, width - 1)
        return Gridworld(self.name, self.spec, {**self.args, "desc": self.map.edited((row, column), text).rows()})

    @cached_property
    def _drawing(self) -> tuple[Array, dict[str, tuple[str, Tone]]]:
        """The tiles as they are shown, and their legend."""
        tiles, legend, rules = self.map.tiles.copy(), dict(_LEGEND), self.definition.rules
        if not (tiles == ".").any():  # it starts anywhere
            tiles[tiles == "S"] = "."
        tiles = np.where(tiles == ".", np.array(list(".↑⇈⇊↓"))[np.clip(rules.wind, -2, 2)], tiles)
        spare: dict[tuple[str, Tone], str] = {}

        def mark(cell: Cell, text: str, tone: Tone) -> None:
            tiles[cell] = spare.setdefault((text, tone), chr(_SPARE_TILES + min(len(spare), 0xFFFF)))

        for letter, (origin, destination, _) in zip(ascii_uppercase, rules.jumps, strict=False):
            if self.map.tiles.flat[destination] in "S.":
                mark(divmod(destination, tiles.shape[1]), f"{letter}′", "violet")
            mark(divmod(origin, tiles.shape[1]), letter, "good")
        for cell, reward in self.map.exits.items():
            mark(cell, _signed(reward), "good" if reward > 0 else "bad")
        return tiles, legend | {tile: look for look, tile in spare.items()}

    @cached_property
    def _grid(self) -> Grid:
        if self.definition.later_map:
            first, later = (np.asarray(stage._grid.blocked) for stage in self._stages)
            return dataclasses.replace(self._stages[0]._grid, blocked=np.where(first == later, first, ""))
        blocked = np.zeros(self.map.tiles.shape, "U5" if self.map.exits else "U1")
        for tile in "#GHC":
            blocked[self.map.tiles == tile] = _LEGEND[tile][0]
        for cell, reward in self.map.exits.items():
            blocked[cell] = _signed(reward)
        return Grid(self.map.tiles.shape, blocked=blocked)

    def grid(self, state: int) -> Grid:
        return self._grid

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        tiles, legend = self._drawing
        jumps = zip(ascii_uppercase, self.definition.rules.jumps, strict=False)
        caption = "  ".join(f"{letter} {_signed(reward)}" for letter, (_, _, reward) in jumps)
        return Board(tiles, divmod(int(observation[0]), tiles.shape[1]), legend, caption)

    def facts(self) -> str:
        env = self.definition
        facts = [f"{env.ncol}x{env.nrow}", *[f"noise {env.rules.noise:g}"] * bool(env.rules.noise)]
        if env.later_map:
            facts.append(f"changes at step {env.dynamics.change_at:,}")
        return " · ".join([*facts, super().facts()])


def _signed(reward: float) -> str:
    return text if len(text := f"{reward:+g}") <= 5 else compact(reward, 5)


def _with_maps_read(given: dict[str, Any]) -> dict[str, Any]:
    """The env's own arguments, from those that name a file or one of the book's changes."""
    args = dict(given)
    for file, rows in (("map", "desc"), ("later_map", "later_desc")):
        if file in args:
            if rows in args:
                raise Error(f"env.{file} and env.{rows} each give a map. Use one of them.")
            args[rows] = maps.read_file(args.pop(file), parse_map).rows()
    if "change" in args:
        if args.keys() & {"desc", "later_desc"}:
            raise Error("env.change brings its own maps. For yours, give env.map and env.later_map.")
        args = {**CHANGES[find(str(args.pop("change")), CHANGES, "change")], **args}
    if "change_at" in args and args.get("later_desc") is None:
        raise Error("env.change_at needs a change: env.change=blocking, env.change=shortcut or env.later_map=FILE.")
    return args
