"""Go-Explore's archive: for each cell, the best known way into it and the emulator's state on arrival."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State, fill, require_indices
from rlterm.core.errors import require
from rlterm.core.random import Random

AHEAD = 32  # cells selected and not yet explored, which is the most workers that can be busy
ENDED = -1  # the cell of every state in which a life or the game has just been lost
NO_MOVE = -1
_AMPLE = 32  # cells; a region with fewer, such as a doorway, needs less exploring
_CELL: dict[str, type] = {
    "key": np.int64,
    "score": np.float64,
    "length": np.int64,  # of its route
    "tip": np.int64,  # its route's last move
    "room": np.int64,
    "region": np.int64,  # its row in the table of regions
    "seen": np.int64,  # explorations that have set out from it or passed through it
}
# A region's cells have the same score and lie in one part of the game.
_REGION: dict[str, type] = {"region_key": np.int64, "region_score": np.float64, "starts": np.int64}
# Routes share their beginnings, so each move names the one before.
_MOVE: dict[str, type] = {"action": np.uint8, "previous": np.int64}


class Visit(NamedTuple):
    """An arrival in a cell that may be the best yet."""

    key: int
    score: float
    length: int
    room: int
    region: int
    console: bytes


class Trajectory(NamedTuple):
    """Of one exploration."""

    actions: Array
    rewards: Array
    memories: Array  # the RAM before each move, and after the last
    passed: list[int]  # each cell, once
    visits: list[Visit]
    screen: Array
    ended: bool


class Columns:
    """A table that grows at its end."""

    def __init__(self, kinds: dict[str, type]) -> None:
        self.size = 0
        self._arrays: State = {name: np.zeros(0, kind) for name, kind in kinds.items()}

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name][: self.size]

    def resize(self, size: int) -> None:
        for name, array in self._arrays.items():
            if size > len(array):
                self._arrays[name] = np.pad(array, (0, size))
            self._arrays[name][self.size : size] = 0
        self.size = size

    def state(self) -> State:
        return {name: self[name] for name in self._arrays}

    def restore(self, state: State) -> None:
        self.resize(len(state[next(iter(self._arrays))]))
        fill(self.state(), state)


def joined(consoles: list[bytes]) -> State:
    sizes = np.array([len(console) for console in consoles], np.int64)
    return {"consoles": np.frombuffer(b"".join(consoles), np.uint8), "console_sizes": sizes}


def split(state: State, count: int) -> list[bytes]:
    """The inverse of `joined`."""
    data, ends = state["consoles"].tobytes(), state["console_sizes"].cumsum().tolist()
    require(len(ends) == count, "the number of saved emulators")
    return [data[start:end] for start, end in itertools.pairwise([0, *ends])]


class Selection(NamedTuple):
    """A cell to explore from, as it stood when it was selected, with the terms of that choice."""

    console: bytes
    score: float
    length: int
    seed: int  # of the exploration
    tip: int
    cell: int
    seen: int
    region_chance: float
    cell_chance: float  # within its region


def _draw(weights: Array, rng: Random) -> tuple[int, float]:
    sums = weights.cumsum()
    drawn = int(sums.searchsorted(rng.uniform() * sums[-1], "right"))
    return drawn, float(weights[drawn] / sums[-1])


class Archive:
    def __init__(self, first: Visit, actions: int) -> None:
        self.cells, self.regions, self.moves = Columns(_CELL), Columns(_REGION), Columns(_MOVE)
        self.consoles, self._actions = list[bytes](), actions
        self._places, self._region_places = dict[int, int](), dict[int, int]()
        self._keep(first, NO_MOVE)

    def select(self, greed: float, rng: Random) -> Selection:
        """A region with a high score and few starts, and then one of its cells that has seldom been seen."""
        cells, regions = self.cells, self.regions
        rarity = (cells["key"] != ENDED) / (1 + cells["seen"])
        inhabited = np.flatnonzero(sizes := np.bincount(cells["region"], rarity > 0))
        better_scores = np.unique(-regions["region_score"][inhabited], return_inverse=True)[1]
        need = sizes[inhabited].clip(max=_AMPLE) / (1 + regions["starts"][inhabited])
        drawn, region_chance = _draw(need * greed ** -better_scores.astype(float), rng)
        members = np.flatnonzero(cells["region"] == inhabited[drawn])
        member, cell_chance = _draw(rarity[members], rng)
        cell = int(members[member])
        score, length, tip, seen = (cells[name][cell].item() for name in ("score", "length", "tip", "seen"))
        cells["seen"][cell] += 1
        regions["starts"][inhabited[drawn]] += 1
        console, seed = self.consoles[cell], rng.below(2**53)
        return Selection(console, score, length, seed, tip, cell, seen, region_chance, cell_chance)

    def update(self, trajectory: Trajectory, tip: int, length: int) -> tuple[int, int]:
        """Take in an exploration that extended a route. Returns how many cells were new, and how many bettered."""
        before, first, kept, needed = self.cells.size, self.moves.size, set(), 0
        for visit in trajectory.visits:
            if self._keep(visit, first + visit.length - length - 1):
                kept.add(visit.key)
                needed = visit.length - length
        self.moves.resize(first + needed)
        self.moves["action"][first:] = trajectory.actions[:needed]
        self.moves["previous"][first:] = [tip, *range(first, first + needed - 1)][:needed]
        self.cells["seen"][[self._places[key] for key in trajectory.passed]] += 1
        new = self.cells.size - before
        return new, len(kept) - new

    def _keep(self, visit: Visit, tip: int) -> bool:
        """A higher score wins, and then a shorter route."""
        cells, place = self.cells, self._places.setdefault(visit.key, self.cells.size)
        if place == cells.size:
            cells.resize(place + 1)
            self.consoles.append(b"")
        elif (visit.score, -visit.length) <= (cells["score"][place], -cells["length"][place]):
            return False
        if visit.score > cells["score"][place]:  # all that lies beyond is worth another visit
            cells["seen"][place] = 0
        for name in ("key", "score", "length", "room"):
            cells[name][place] = getattr(visit, name)
        cells["tip"][place], cells["region"][place], self.consoles[place] = tip, self._region(visit), visit.console
        return True

    def _region(self, visit: Visit) -> int:
        regions = self.regions
        if (place := self._region_places.setdefault(visit.region, regions.size)) == regions.size:
            regions.resize(place + 1)
            regions["region_key"][place], regions["region_score"][place] = visit.region, visit.score
        return place

    def best_cell(self) -> int:
        """The cell with the highest score, and among those the shortest route."""
        top = np.flatnonzero(self.cells["score"] == self.cells["score"].max())
        return int(top[self.cells["length"][top].argmin()])

    def route(self, cell: int) -> list[int]:
        """The actions that lead from a reset to a cell."""
        previous, moves = self.moves["previous"], [int(self.cells["tip"][cell])]
        while moves[-1] != NO_MOVE:
            moves.append(int(previous[moves[-1]]))
        return list(self.moves["action"][moves[-2::-1]].tolist())

    def state(self) -> State:
        return {**self.cells.state(), **self.regions.state(), **self.moves.state(), **joined(self.consoles)}

    def restore(self, state: State) -> None:
        for table in (self.cells, self.regions, self.moves):
            table.restore(state)
        self.consoles = split(state, self.cells.size)
        self._places = {key: place for place, key in enumerate(self.cells["key"].tolist())}
        self._region_places = {key: place for place, key in enumerate(self.regions["region_key"].tolist())}
        require(0 < len(self._places) == self.cells.size and self.cells["seen"].min() >= 0, "a cell")
        require(np.isfinite(self.cells["score"]).all() and self.cells["key"][0] != ENDED, "a cell")
        require_indices(self.cells["region"], self.regions.size, "a cell's region")
        require(self.regions["starts"].min() >= 0 and np.isfinite(self.regions["region_score"]).all(), "a region")
        require_indices(self.cells["tip"], self.moves.size, "a route's end", NO_MOVE)
        require_indices(self.moves["previous"], np.arange(self.moves.size), "a route", NO_MOVE)
        require_indices(self.moves["action"], self._actions, "a route's action")


@dataclass(frozen=True)
class ArchivePart:
    """The part that the panels draw."""

    archive: Archive
    moves: int  # tried so far
    from_ram: bool
    has_rooms: bool
