"""Go-Explore on an Atari game. What it finds is a route, not a policy: it holds only without sticky actions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.parts import Parts, SearchParts
from rlterm.agents.policy import Policy
from rlterm.agents.search.expedition import AHEAD, Expedition, Plan
from rlterm.agents.search.explorer import Method, Report
from rlterm.core.arrays import State
from rlterm.core.errors import Error, UnsuitableError
from rlterm.core.figures import Explanation, Field, Figure, Note, Phrase, Picture, Stack
from rlterm.core.recording import Layout, Row
from rlterm.core.settings import Settings, setting
from rlterm.core.words import brief, number, plural, term
from rlterm.envs import montezuma
from rlterm.envs.atari import Atari
from rlterm.envs.task import Task

OPERANDS = ("cell", "cell_score", "seen", "region_chance", "cell_chance", "moves", "ended", "new", "bettered", "cells")
SCORE = "score found"
_RAM_GRID = 20, 10  # columns narrow enough to fit between two laser gates


@dataclass(frozen=True)
class GoExploreSettings(Settings):
    budget: int = setting(60_000, "explorations that `train` takes when given no number", 1, 10**15)
    cells: str = setting(
        "pixels", "what tells cells apart; ram uses knowledge of Montezuma", choices=("pixels", "ram"), fixed=True
    )
    columns: int = setting(12, "of blocks, in a cell made from pixels", 1, 160, fixed=True)
    rows: int = setting(10, "of blocks, in a cell made from pixels", 1, 160, fixed=True)
    shades: int = setting(8, "of grey, in a cell made from pixels", 2, 256, fixed=True)
    moves: int = setting(100, "the most that one exploration takes", 1, 10_000, fixed=True)
    repeat: float = setting(0.92, "chance that a random move repeats the one before", 0, 1, fixed=True)
    greed: float = setting(3.0, "how many times likelier a region is chosen than one with the next score down", 1, 1e6)
    workers: int = setting(0, "processes that explore, or 0 for one on each core; the result is the same", 0, AHEAD)


class Route(Policy):
    """Plays a list of actions, and then stands still."""

    label = "best route: a search result, not a learned policy"

    def __init__(self, task: Task, actions: list[int]) -> None:
        super().__init__(task)
        self.actions = actions
        self.reset()

    def reset(self) -> None:
        self._rest = iter(self.actions)

    def decide(self, observation: Any) -> int:
        return next(self._rest, 0)


class GoExplore(Agent):
    settings_class = GoExploreSettings
    layout = Layout(OPERANDS, unit="exploration", lap="round", lap_length=AHEAD)
    task: Atari

    def __init__(self, task: Atari, settings: GoExploreSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self._has_rooms = task.game == montezuma.GAME
        if settings.cells == "ram" and not self._has_rooms:
            raise Error(f"cells=ram knows only the RAM of Montezuma's Revenge. Use cells=pixels on {task.title}.")
        self.expedition, self._moves = Expedition(task.rules, seed), np.zeros(1, np.int64)

    @classmethod
    def accept(cls, task: Task) -> Task:
        if not isinstance(task, Atari):
            raise UnsuitableError("needs an Atari game")
        if task.args.get("repeat_action_probability") or task.flicker:
            raise UnsuitableError("needs a game that plays the same way twice, with no sticky actions and no flicker")
        exact = Atari(task.name, task.spec, {**task.args, "repeat_action_probability": 0.0, "noops": 0})
        exact.episodes = 2  # enough to show that each is the same
        return exact

    def advance(self, steps: int, action: Any = None) -> None:
        s, tape, cells = self.settings, self.tape, self.expedition.archive.cells
        columns, rows = _RAM_GRID if s.cells == "ram" else (s.columns, s.rows)
        method = Method(s.moves, s.repeat, s.cells == "ram", columns, rows, s.shades)
        for _ in range(steps):
            record = cells["score"].max()
            explored = self.expedition.explore(method, s.greed, s.workers)
            tape.begin()
            tape.extra[:] = *operands(*explored), cells.size
            tape.now.reward = cells["score"].max() - record
            self._moves += len(explored[1].actions)
            tape.clock.episodes = (self.steps + 1) // AHEAD
            if tape.commit():
                break

    def gauges(self) -> dict[str, float]:
        cells = self.expedition.archive.cells
        return {SCORE: cells["score"].max(), "cells": cells.size, "rooms": len(np.unique(cells["room"]))}

    def close(self) -> None:
        self.expedition.close()

    def state(self) -> State:
        return {"moves": self._moves, **self.expedition.state()}

    def restore(self, state: State) -> None:
        self.expedition.restore(state)
        self._moves[:] = state["moves"]

    def policy(self, latest: bool = False) -> Policy:
        archive = self.expedition.archive
        return Route(self.task, archive.route(archive.champion()))

    def explain(self, row: Row) -> Explanation:
        return explanation(row.step, row.step.reward)

    def scene(self) -> Figure:
        return Picture(self.expedition.screen.copy(), aspect=1.0)

    def parts(self) -> Parts:
        panels: dict[str, Any] = {"archive": self.archive_panel, "rooms": self.rooms_panel}
        curves = (SCORE, "cells", "rooms")[: 2 + self._has_rooms]
        return Parts(
            scene=self.scene, others=[SearchParts(panels, ("archive",), self.gauges)], curves=curves, acts=False
        )

    def archive_panel(self) -> Figure:
        """The best route found, and the size of the archive."""
        archive = self.expedition.archive
        cells, best = archive.cells, archive.champion()
        source = "RAM: uses game knowledge" if self.settings.cells == "ram" else "pixels"
        rooms = f"; {plural(len(np.unique(cells['room'])), 'room')} found" * self._has_rooms
        lines: list[Phrase | list[Phrase]] = [
            [(f"{cells['score'][best]:,.0f}", "strong"), f" in {plural(int(cells['length'][best]), 'move')}", rooms],
            ("a search result, not a learned policy", "dim"),
            f"{plural(cells.size, 'cell')} from {source}",
        ]
        parts = [Note(lines), *self._level_maps()[:1]]
        return Stack(parts, title=f"archive · {brief(int(self._moves[0]))} moves tried")

    def rooms_panel(self) -> Figure:
        """The cells found in each room of Montezuma's Revenge, with the best route's end marked."""
        absent = Note([("Only Montezuma's Revenge has a map of rooms.", "dim")])
        return Stack(self._level_maps() or [absent], title="rooms")

    def _level_maps(self) -> list[Figure]:
        """The latest level first."""
        if not self._has_rooms:
            return []
        archive = self.expedition.archive
        levels, rooms = np.divmod(archive.cells["room"], montezuma.ROOMS)
        best, maps = archive.champion(), list[Figure]()
        for level in np.unique(levels)[::-1]:
            counts, blocked = np.zeros((4, 9), np.int64), np.full((4, 9), " ")
            pyramid = tuple(np.transpose(montezuma.PYRAMID))
            counts[pyramid] = np.bincount(rooms[levels == level], minlength=montezuma.ROOMS)
            blocked[pyramid] = np.where(counts[pyramid], "", "·")
            marked = montezuma.PYRAMID[rooms[best]] if levels[best] == level else None
            caption = f"level {level + 1}: cells in {plural(int(np.count_nonzero(counts)), 'room')}"
            maps.append(Field(counts, blocked=blocked, marked=marked, caption=caption))
        return maps


def operands(plan: Plan, report: Report, new: int, bettered: int) -> tuple[float, ...]:
    choice = plan.cell, plan.score, plan.seen, plan.region_chance, plan.cell_chance
    return *choice, len(report.actions), report.ended, new, bettered


def explanation(told: dict[str, float], gain: float) -> Explanation:
    story = (
        f"Returned to cell {told['cell']:,.0f} (score {told['cell_score']:,.0f}, seen {told['seen']:,.0f}), "
        f"made {plural(int(told['moves']), 'move')}{' to an end' * int(told['ended'])}: "
        f"{told['new']:.0f} new, {told['bettered']:.0f} bettered{f', best score +{number(gain)}' * bool(gain)}"
    )
    region, cell = told["region_chance"], told["cell_chance"]
    return Explanation(story, "chance = P(region)·P(cell|region)", f"{term(region, 4)}·{term(cell, 4)}", region * cell)
