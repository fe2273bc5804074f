"""The tape: what every step writes down. Explanations, curves and breakpoints read nothing else."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rlterm.core.arrays import Array, State, record, require_indices
from rlterm.core.compiled import compiled
from rlterm.core.conditions import MAX_LENGTH, first_true
from rlterm.core.errors import require

COLUMNS = {
    "step": "steps taken, this one included",
    "episode": "the episode's number, from 1",
    "t": "the step's number within its episode, from 1",
    "state": "the state acted in",
    "action": "the action taken",
    "choice": "how it was chosen: 0 greedy, 1 exploring, 2 by the user, 3 among ties, 4 by a given policy",
    "reward": "the reward received",
    "next_state": "the state reached",
    "terminated": "1 if the episode reached its end",
    "truncated": "1 if the episode ran out of time",
    "episode_return": "the episode's rewards so far",
    "epsilon": "the chance of exploring",
    "alpha": "the step size",
    "gamma": "the discount",
    "before": "the updated value, before",
    "bootstrap": "the estimate of what follows",
    "after": "the updated value, after",
    "td_error": "the target minus `before`",
}
GREEDY, EXPLORING, BY_USER, TIED, GIVEN = range(5)
CHOICES = ("greedy", "exploring", "your move", "a tie", "by the policy")

SERIES = ("return", "length", "epsilon", "error")
RETURN, LENGTH, EPSILON, ERROR = range(len(SERIES))

ROWS = 1024
BINS = 1024
_WIDTH = len(COLUMNS)
_CLOCK = ("steps", "episodes", "rows", "stride", "shift")

# A row under its column names. Kernels write `tape.now`; explanations read a `Row`.
Step: TypeAlias = Any


class Row(NamedTuple):
    step: Step
    extra: Array  # the agent's own operands


@compiled
class Tape(NamedTuple):
    """A step calls `begin`, writes `now` and `extra`, and calls `commit`."""

    now: Step
    extra: Array
    cells: Array  # the memory behind `now` and `extra`
    rows: Array  # the latest committed steps, as a ring
    clock: Any
    ticks: Array  # the memory behind `clock`
    curves: Array  # [bin, series] holds a sum and a count; a bin spans 2**shift steps
    program: Array  # the breakpoints
    stack: Array
    stop: Array  # [index of the breakpoint hit or -1, whether the agent asked to stop]

    def begin(self) -> None:
        now, clock = self.now, self.clock
        if now.terminated or now.truncated or clock.rows == 0:
            now.episode += 1
            now.t = now.episode_return = now.terminated = now.truncated = 0
        now.t += 1
        now.step = clock.steps + clock.stride
        while clock.steps >> clock.shift >= BINS:
            self.widen_bins()

    def commit(self) -> bool:
        """Keep the step. True means that the run must stop here."""
        now, clock = self.now, self.clock
        now.episode_return += now.reward
        if now.terminated or now.truncated:
            self.end_episode(now.episode_return, now.t)
        row = self.rows[clock.rows & (ROWS - 1)]
        for i in range(_WIDTH):  # a constant length compiles to straight code
            row[i] = self.cells[i]
        for i in range(len(self.extra)):
            row[_WIDTH + i] = self.extra[i]
        clock.rows += 1
        clock.steps += clock.stride
        if len(self.program):
            self.stop[0] = first_true(self.program, self.cells, self.stack)
        return bool(self.stop[0] >= 0 or self.stop[1])

    def skip(self, count: int) -> int:
        """Of the next steps, which have no reward and stay in one episode, pass over those that nobody could see.

        Returns how many: the ring would forget them within `count`, and no breakpoint is there to read them.
        """
        unseen = 0 if len(self.program) else max(count - ROWS, 0)
        if unseen:
            self.begin()
            self.now.t += unseen - 1
            self.clock.rows += unseen
            self.clock.steps += unseen * self.clock.stride
        return unseen

    def halt(self) -> None:
        """Make this step's `commit` stop the run."""
        self.stop[1] = 1

    def end_episode(self, total: float, length: float) -> None:
        """`commit` does this for the copy that the tape follows. Call it for any other copy."""
        self.clock.episodes += 1
        self.plot(RETURN, total)
        self.plot(LENGTH, length)

    def plot(self, series: int, value: float) -> None:
        place = min(self.clock.steps >> self.clock.shift, BINS - 1)
        self.curves[place, series, 0] += value
        self.curves[place, series, 1] += 1

    def widen_bins(self) -> None:
        """Merge neighbouring bins, so that curves take the same memory however long the run."""
        curves = self.curves
        for i in range(BINS):
            for series in range(curves.shape[1]):
                for j in range(2):
                    merged = curves[2 * i, series, j] + curves[2 * i + 1, series, j] if 2 * i < BINS else 0.0
                    curves[i, series, j] = merged
        self.clock.shift += 1


def blank_tape(extras: int, series: int, stride: int) -> Tape:
    cells, ticks = np.zeros(len(COLUMNS) + extras), np.zeros(len(_CLOCK), np.int64)
    clock = record(_CLOCK, ticks)
    clock.stride = stride
    return Tape(
        now=record(tuple(COLUMNS), cells),
        extra=cells[len(COLUMNS) :],
        cells=cells,
        rows=np.zeros((ROWS, len(cells))),
        clock=clock,
        ticks=ticks,
        curves=np.zeros((BINS, series, 2)),
        program=np.zeros((0, 2)),
        stack=np.zeros(MAX_LENGTH),
        stop=np.array([-1, 0]),
    )


def tape_state(tape: Tape) -> State:
    return {"now": tape.cells, "rows": tape.rows, "clock": tape.ticks, "curves": tape.curves}


def check_tape(tape: Tape, stride: int, actions: int) -> None:
    clock = tape.clock
    require(clock.stride == stride and 0 <= clock.shift < 60 and tape.ticks.min() >= 0, "the clock")
    require(clock.steps == clock.rows * stride, "the step count")
    columns = list(COLUMNS)
    require_indices(tape.rows[:, columns.index("action")], actions, "a recorded action")
    require_indices(tape.rows[:, columns.index("choice")], len(CHOICES), "a recorded choice")


def latest(tape: Tape, count: int) -> Sequence[Row]:
    """Copies of the last `count` steps that the tape still holds, oldest first."""
    end = int(tape.clock.rows)
    rows = tape.rows[np.arange(max(0, end - min(count, ROWS)), end) % ROWS]
    steps = np.ascontiguousarray(rows[:, : len(COLUMNS)]).view(tape.now.dtype)[:, 0]
    return [Row(step, row[len(COLUMNS) :]) for step, row in zip(steps, rows, strict=True)]
