"""Go-Explore's loop (Ecoffet and others, 2021): choose a cell, return to it, explore, and keep what is better.

Each exploration is planned a fixed number of steps before its report is read, and reports are read in order.
So any number of workers can run those in between, and the result is the same.
"""

import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from rlterm.agents.search.archive import NO_MOVE, Archive, joined, split
from rlterm.agents.search.explorer import Explorer, Method, Report, Start
from rlterm.core.arrays import State, fill, nested, part, require_indices
from rlterm.core.errors import Error, require
from rlterm.core.random import generator
from rlterm.core.worker import Helper, cores
from rlterm.envs.emulator import Rules

AHEAD = 32  # explorations planned and not yet read, which is the most workers that can be busy
_FIRST_KEY = -2


class Plan(NamedTuple):
    """A chosen cell as it stood then, with the terms of the choice."""

    console: bytes
    score: float
    length: int
    seed: int
    tip: int
    cell: int
    seen: int
    region_chance: float
    cell_chance: float


class Crew:
    """Helper processes, each driven by a thread that takes the oldest plan not yet begun."""

    def __init__(self, rules: Rules, size: int) -> None:
        self.size, self._rules = size, rules
        self._threads, self._mine = ThreadPoolExecutor(size), threading.local()
        self._helpers: list[Helper] = []

    def submit(self, *job: object) -> Future[Report]:
        return self._threads.submit(self._explore, *job)

    def _explore(self, *job: object) -> Report:
        if not hasattr(self._mine, "helper"):
            self._mine.helper = Helper(Explorer, self._rules)
            self._helpers.append(self._mine.helper)
        report: Report = self._mine.helper.call("explore", *job)
        return report

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for helper in self._helpers:
            helper.close()


class Expedition:
    def __init__(self, rules: Rules, seed: int) -> None:
        self.rules, self.rng, self._explorer = rules, generator(seed, "expedition"), Explorer(rules)
        emulator = self._explorer.emulator
        first = self._explorer.find(_FIRST_KEY, _FIRST_KEY, 0.0, 0, emulator.ale.getRAM())
        self.archive = Archive(first, len(rules.buttons))
        self.screen = emulator.observation.copy()  # where the latest exploration ended
        self._plans, self._era = deque[Plan](), 0
        self._crew: Crew | None = None
        self._running = deque[Future[Report]]()  # for the first of the plans

    def explore(self, method: Method, greed: float, workers: int) -> tuple[Plan, Report, int, int]:
        """One exploration: its plan, its report, and how many cells it found and bettered."""
        while len(self._plans) < AHEAD:
            self._plans.append(self._plan(greed))
        report = self._report(method, workers or min(cores(), AHEAD))
        plan = self._plans.popleft()
        self.screen[:] = report.screen
        return plan, report, *self.archive.absorb(report, plan.tip, plan.length)

    def _plan(self, greed: float) -> Plan:
        archive = self.archive
        choice = archive.choose(greed, self.rng)
        score, length, tip = (archive.cells[name][choice.cell].item() for name in ("score", "length", "tip"))
        return Plan(archive.consoles[choice.cell], score, length, self.rng.below(2**53), tip, *choice)

    def _report(self, method: Method, workers: int) -> Report:
        """On the oldest plan."""
        if self._crew and self._crew.size != workers:
            self.close()
        if workers == 1:
            return self._explorer.explore(Start(*self._plans[0][:4]), method, self._era)
        self._crew = self._crew or Crew(self.rules, workers)
        for plan in list(self._plans)[len(self._running) :]:
            self._running.append(self._crew.submit(Start(*plan[:4]), method, self._era))
        try:
            return self._running.popleft().result()
        except Error:  # a helper has died, so the next try needs new ones
            self.close()
            raise

    def close(self) -> None:
        """End the helpers, and drop their unread reports. The next exploration starts others."""
        if self._crew:
            self._crew.close()
        self._crew = None
        self._running.clear()

    def state(self) -> State:
        terms = np.array([plan[1:] for plan in self._plans], float).reshape(-1, len(Plan._fields) - 1)
        plans = {"terms": terms, **joined([plan.console for plan in self._plans])}
        own = {"screen": self.screen, "rng": self.rng.word}
        return {**own, **nested("archive", self.archive.state()), **nested("plans", plans)}

    def restore(self, state: State) -> None:
        self._era += 1
        while self._running:
            self._running.pop().cancel()
        fill({"screen": self.screen, "rng": self.rng.word}, state)
        self.archive.restore(part("archive", state))
        terms, kinds = state["plans.terms"], list(Plan.__annotations__.values())
        require(len(terms) <= AHEAD and np.isfinite(terms).all(), "a planned exploration")
        rows = zip(split(part("plans", state), len(terms)), *terms.T, strict=True)
        self._plans = deque(Plan(*(kind(each) for kind, each in zip(kinds, row, strict=True))) for row in rows)
        stops = self.rules.limit, 2**53, self.archive.moves.size - NO_MOVE, self.archive.cells.size
        require_indices(terms[:, 1:5] - (0, 0, NO_MOVE, 0), stops, "a planned exploration")
