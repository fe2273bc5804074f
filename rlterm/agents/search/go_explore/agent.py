"""Go-Explore on an Atari game. What it finds is a route, not a policy: it holds only without sticky actions."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.parts import Parts
from rlterm.agents.policy import Policy
from rlterm.agents.search.go_explore.archive import AHEAD, ArchivePart
from rlterm.agents.search.go_explore.explorer import ExplorerSpec
from rlterm.agents.search.go_explore.loop import COLUMNS, ExplorationPhase, explanation
from rlterm.core.arrays import State
from rlterm.core.errors import Error, UnsuitableError
from rlterm.core.figures import Explanation
from rlterm.core.recording import Layout, Row
from rlterm.core.settings import NO_END, Settings, setting
from rlterm.envs import montezuma
from rlterm.envs.atari import Atari
from rlterm.envs.task import Task
from rlterm.envs.worlds import Env

_RAM_GRID = 20, 10  # columns narrow enough to fit between two laser gates


@dataclass(frozen=True)
class GoExploreSettings(Settings):
    budget: int = setting(60_000, "explorations that `train` takes when given no number", 1, NO_END)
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


class SameStart(gym.Wrapper[Any, Any, Any, Any]):
    """A reset with a seed loads the game afresh. One without keeps some of the console's state, such as its timer."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self.env.reset(seed=seed or 0, options=options)


class DeterministicAtari(Atari):
    episodes = 2  # enough to show that each is the same

    def make(self, **overrides: Any) -> Env:
        return SameStart(super().make(**overrides))


class Route(Policy):
    """Plays a list of actions. Its episode is over when they run out, and if it is asked for more, it stands still."""

    label = "best route: a search result, not a learned policy"

    def __init__(self, task: Task, actions: list[int]) -> None:
        super().__init__(task)
        self.actions = actions
        self.reset()

    def reset(self) -> None:
        self._played, self.finished = 0, not self.actions

    def decide(self, observation: Any) -> int:
        self._played += 1
        self.finished = self._played >= len(self.actions)
        return self.actions[self._played - 1] if self._played <= len(self.actions) else 0


class GoExplore(Agent):
    settings_class = GoExploreSettings
    layout = Layout(COLUMNS, unit="exploration", lap="round", lap_length=AHEAD)
    task: Atari

    def __init__(self, task: Atari, settings: GoExploreSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        if settings.cells == "ram" and task.game != montezuma.GAME:
            raise Error(f"cells=ram knows only the RAM of Montezuma's Revenge. Use cells=pixels on {task.title}.")
        self.phase, self._moves = ExplorationPhase(task.emulation, seed), np.zeros(1, np.int64)

    @classmethod
    def accept(cls, task: Task) -> Task:
        if not isinstance(task, Atari):
            raise UnsuitableError("needs an Atari game")
        if task.args.get("repeat_action_probability") or task.flicker:
            raise UnsuitableError("needs a game that plays the same way twice, with no sticky actions and no flicker")
        return DeterministicAtari(task.name, task.spec, {**task.args, "repeat_action_probability": 0.0, "noops": 0})

    def advance(self, steps: int, action: Any = None) -> None:
        s, tape, cells = self.settings, self.tape, self.phase.archive.cells
        columns, rows = _RAM_GRID if s.cells == "ram" else (s.columns, s.rows)
        how = ExplorerSpec(s.moves, s.repeat, s.cells == "ram", columns, rows, s.shades)
        for _ in range(steps):
            record = cells["score"].max()
            trajectory, tape.extra[:] = self.phase.step(how, s.greed, s.workers)
            tape.begin()
            tape.now.reward = cells["score"].max() - record
            self._moves += len(trajectory.actions)
            tape.clock.episodes = (self.steps + 1) // AHEAD
            if tape.commit():
                break

    def state(self) -> State:
        return {"moves": self._moves, **self.phase.state()}

    def restore(self, state: State) -> None:
        self.phase.restore(state)
        self._moves[:] = state["moves"]

    def policy(self, latest: bool = False) -> Policy:
        return Route(self.task, self.phase.archive.route(self.phase.archive.best_cell()))

    def explain(self, row: Row) -> Explanation:
        return explanation(row.step)

    def parts(self) -> Parts:
        has_rooms = self.task.game == montezuma.GAME
        return Parts(
            scene=lambda: self.task.scene(self.phase.screen),
            others=[ArchivePart(self.phase.archive, int(self._moves[0]), self.settings.cells == "ram", has_rooms)],
            curves=("score found", "cells", *["rooms"] * has_rooms),
            result=lambda: f"the best route scores {self.phase.archive.cells['score'].max():,.0f}",
            acts=False,
        )

    def close(self) -> None:
        self.phase.close()
