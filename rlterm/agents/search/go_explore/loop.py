"""Go-Explore's loop: select a cell, return to it, explore, and update the archive.

Each cell is selected a fixed number of steps before its exploration is read, and those are read in order.
So any number of workers can explore in between, and the result is the same.
"""

from collections import deque
from concurrent.futures import Future

import numpy as np

from rlterm.agents.search.go_explore.archive import AHEAD, NO_MOVE, Archive, Selection, Trajectory, joined, split
from rlterm.agents.search.go_explore.explorer import Explorer, ExplorerSpec
from rlterm.core.arrays import State, fill, nested, part, require_indices
from rlterm.core.errors import require
from rlterm.core.figures import Explanation
from rlterm.core.machine import cores
from rlterm.core.random import generator
from rlterm.core.tape import Step
from rlterm.core.words import number, plural, term
from rlterm.core.worker import WorkerPool
from rlterm.envs.atari.emulator import EmulatorSpec

COLUMNS = ("cell", "cell_score", "seen", "region_chance", "cell_chance", "moves", "ended", "new", "bettered", "cells")
_FIRST_KEY = -2


class ExplorationPhase:
    def __init__(self, game: EmulatorSpec, seed: int) -> None:
        self.game, self.rng, self._explorer = game, generator(seed, "expedition"), Explorer(game)
        emulator = self._explorer.emulator
        first = self._explorer.visit(_FIRST_KEY, _FIRST_KEY, 0.0, 0, emulator.ale.getRAM())
        self.archive = Archive(first, len(game.stepping.buttons))
        self.screen = emulator.observation  # where the latest exploration ended
        self._plans, self._era = deque[Selection](), 0
        self._pool: WorkerPool | None = None
        self._running = deque[Future[Trajectory]]()  # for the first of the plans

    def step(self, how: ExplorerSpec, greed: float, workers: int) -> tuple[Trajectory, tuple[float, ...]]:
        """One exploration, and its `COLUMNS`."""
        while len(self._plans) < AHEAD:
            self._plans.append(self.archive.select(greed, self.rng))
        trajectory = self._explore(how, workers or min(cores(), AHEAD))
        plan, self.screen[:] = self._plans.popleft(), trajectory.screen
        new, bettered = self.archive.update(trajectory, plan.tip, plan.length)
        choice = plan.cell, plan.score, plan.seen, plan.region_chance, plan.cell_chance
        return trajectory, (*choice, len(trajectory.actions), trajectory.ended, new, bettered, self.archive.cells.size)

    def _explore(self, how: ExplorerSpec, workers: int) -> Trajectory:
        """From the oldest plan."""
        if self._pool and self._pool.size != workers:
            self.close()
        if workers == 1:
            return self._explorer.explore(self._plans[0], how, self._era)
        self._pool = self._pool or WorkerPool(workers, Explorer, self.game)
        for plan in list(self._plans)[len(self._running) :]:
            self._running.append(self._pool.submit("explore", plan, how, self._era))
        if error := self._running[0].exception():
            self.close()  # so that the next try starts from this plan again
            raise error
        return self._running.popleft().result()

    def close(self) -> None:
        """End the workers, and drop what they have not reported. The next exploration starts others."""
        if self._pool:
            self._pool.close()
        self._pool = None
        self._running.clear()

    def state(self) -> State:
        terms = np.array([plan[1:] for plan in self._plans], float).reshape(-1, len(Selection._fields) - 1)
        plans = {"terms": terms, **joined([plan.console for plan in self._plans])}
        own = {"screen": self.screen, "rng": self.rng.word}
        return {**own, **nested("archive", self.archive.state()), **nested("plans", plans)}

    def restore(self, state: State) -> None:
        self._era += 1
        while self._running:
            self._running.pop().cancel()
        fill({"screen": self.screen, "rng": self.rng.word}, state)
        self.archive.restore(part("archive", state))
        terms, kinds = state["plans.terms"], list(Selection.__annotations__.values())
        require(len(terms) <= AHEAD and np.isfinite(terms).all(), "a planned exploration")
        rows = zip(split(part("plans", state), len(terms)), *terms.T, strict=True)
        self._plans = deque(Selection(*(kind(each) for kind, each in zip(kinds, row, strict=True))) for row in rows)
        stops = self.game.stepping.limit, 2**53, self.archive.moves.size - NO_MOVE, self.archive.cells.size
        require_indices(terms[:, 1:5] - (0, 0, NO_MOVE, 0), stops, "a planned exploration")


def explanation(step: Step) -> Explanation:
    gain = f", best score +{number(step.reward)}" * bool(step.reward)
    story = (
        f"Returned to cell {step.cell:,.0f} (score {step.cell_score:,.0f}, seen {step.seen:,.0f}), "
        f"made {plural(int(step.moves), 'move')}{' to an end' * int(step.ended)}: "
        f"{step.new:.0f} new, {step.bettered:.0f} bettered{gain}"
    )
    region, cell = step.region_chance, step.cell_chance
    return Explanation(story, "chance = P(region)·P(cell|region)", f"{term(region, 4)}·{term(cell, 4)}", region * cell)
