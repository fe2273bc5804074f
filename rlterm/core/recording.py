"""A run's tape as Python sees it: columns and curves by name, to read, save and restore."""

import mmap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State, fill, named_dtype, names_of, read_names, record, require_indices
from rlterm.core.conditions import MAX_LENGTH
from rlterm.core.errors import require
from rlterm.core.figures import Series
from rlterm.core.tape import BINS, CHOICES, CURVES, EPISODES, NO_ACTION, ROWS, TRANSITION, UPDATE, Step, Tape, Update

MOST_VARIABLES = 32  # of an observation or an action, that the tape records
MANY_UPDATES = 128
_CLOCK = ("steps", "episodes", "rows", "stride", "shift", "updates", "logged")
NEVER = 2**62  # a count that no run reaches


class Layout(NamedTuple):
    """What an agent writes on its tape, and what its counts mean."""

    columns: Sequence[str] = ()  # its own, as `tape.extra`
    curves: Sequence[str] = ()  # its own, numbered on from the tape's
    stride: int = 1  # steps in one row: an agent with several copies of its env steps them in rounds
    updates: int = 1  # the most that are kept of one step
    unit: str = "step"  # what `steps` counts
    lap: str = "episode"  # what `episodes` counts
    lap_length: int = 0  # in steps, if it is always the same


class Row(NamedTuple):
    """A copy of what one step wrote."""

    step: Step  # the transition, and the agent's own columns
    updates: Array  # those that the tape still holds, in order

    @property
    def update(self) -> Update:
        """The first, or zeros."""
        return self.updates[0] if len(self.updates) else np.zeros(1, self.updates.dtype)[0]


def _untouched(size: int, dtype: type) -> Array:
    """Zeros that take no time or memory until they are written."""
    return np.frombuffer(mmap.mmap(-1, size * np.dtype(dtype).itemsize, mmap.MAP_PRIVATE), dtype)


class Recording:
    """`tape` is replaced when a curve or a breakpoint is added, so kernels must be given it afresh."""

    def __init__(self, layout: Layout, variables: int = 0, action_size: int = 0) -> None:
        self.layout, self.curve_names = layout, (*CURVES, *layout.curves)
        states = [f"state[{i}]" for i in range(min(variables, MOST_VARIABLES))]
        actions = [f"action[{i}]" for i in range(min(action_size, MOST_VARIABLES))]
        self.columns = (*TRANSITION, *layout.columns, *states, *actions)
        cells = np.zeros(len(self.columns) + len(UPDATE))
        ends = np.cumsum([len(TRANSITION), len(layout.columns), len(states), len(actions)]).tolist()
        ring = max(ROWS, 1 << (16 * layout.updates - 1).bit_length())
        update_cells, self._ticks = np.zeros((ring + 1, len(UPDATE))), np.zeros(len(_CLOCK), np.int64)
        self.tape = Tape(
            now=record(tuple(TRANSITION), cells),
            extra=cells[ends[0] : ends[1]],
            variables=cells[ends[1] : ends[2]],
            vector_action=cells[ends[2] : ends[3]],
            cells=cells,
            rows=np.zeros((ROWS, len(self.columns))),
            updates=update_cells.view(named_dtype(tuple(UPDATE)))[:, 0],
            update_cells=update_cells,
            most_updates=layout.updates,
            clock=record(_CLOCK, self._ticks),
            curves=np.zeros((BINS, len(self.curve_names), 2)),
            returns=_untouched(EPISODES, np.float64),
            lengths=_untouched(EPISODES, np.uint32),
            program=np.zeros((0, 2)),
            stack=np.zeros(MAX_LENGTH),
            stop=record(("breakpoint", "asked", "episodes"), np.array([-1, 0, NEVER])),
        )
        self.tape.clock.stride, self.tape.now.next_action = layout.stride, NO_ACTION
        self.whole_rows = ring // layout.updates  # the latest rows that are sure to have all their updates

    def own(self) -> Any:
        """The agent's own columns of the step under way, by name. Kernels can write them too."""
        return record(tuple(self.layout.columns), self.tape.extra)

    def last_update(self) -> Update:
        """The latest that was kept, live, for Python to fill in."""
        return self.tape.updates[(self.tape.clock.updates - 1) % (len(self.tape.updates) - 1)]

    # Stopping

    def resume(self, episodes: int | None = None) -> None:
        """Forget why the last stretch stopped. The next stops once this many episodes are over."""
        stop = self.tape.stop
        stop.breakpoint, stop.asked, stop.episodes = -1, 0, NEVER if episodes is None else episodes

    @property
    def stopped(self) -> bool:
        stop = self.tape.stop
        return bool(stop.breakpoint >= 0 or stop.asked or self.tape.clock.episodes >= stop.episodes)

    def set_program(self, program: Array) -> None:
        self.tape = self.tape._replace(program=program)

    def places(self) -> dict[str, int]:
        """Where a breakpoint finds each column."""
        return {name: place for place, name in enumerate((*self.columns, *UPDATE))}

    # Reading

    def steps(self, count: int = ROWS) -> Array:
        """Copies of the latest steps that the tape still holds, oldest first."""
        end = int(self.tape.clock.rows)
        rows = self.tape.rows[np.arange(max(0, end - min(count, ROWS)), end) % ROWS]
        return rows.view(named_dtype(self.columns))[:, 0]

    def updates(self, first: int = 0) -> Array:
        """Copies of the updates that the tape still holds, from the one with this number on."""
        end, ring = int(self.tape.clock.updates), len(self.tape.updates) - 1
        return self.tape.updates[np.arange(max(first, end - ring), end) % ring]

    def latest(self, count: int) -> list[Row]:
        if not len(steps := self.steps(count)):
            return []
        updates = self.updates(int(steps["earlier_updates"][0]))
        starts = (steps["earlier_updates"].astype(int) - (self.tape.clock.updates - len(updates))).tolist()
        spans = zip(steps, starts, [*starts[1:], len(updates)], strict=True)
        return [Row(step, updates[start:end] if start >= 0 else updates[:0]) for step, start, end in spans]

    def episodes(self) -> tuple[Array, Array]:
        """The return and the length of each finished episode, or of the latest two million."""
        logged = int(self.tape.clock.logged)
        places = np.arange(max(0, logged - EPISODES), logged) % EPISODES
        return self.tape.returns[places], self.tape.lengths[places].astype(np.int64)

    def curve(self, name: str, label: str = "") -> Series:
        """One that was never plotted has no points."""
        known, clock = name in self.curve_names, self.tape.clock
        sums, counts = self.tape.curves[:, self.curve_names.index(name)].T if known else np.zeros((2, 0))
        bins = np.flatnonzero(counts)
        steps = np.minimum((bins + 1) << clock.shift, clock.steps)
        return Series(label or name, steps, sums[bins] / counts[bins], counts[bins])

    def plot(self, points: Mapping[str, float]) -> None:
        """Add a point at the latest step to each of these curves, which is begun if need be."""
        self._set_curves(tuple(dict.fromkeys((*self.curve_names, *points))))
        place = min(max(self.tape.clock.steps - 1, 0) >> self.tape.clock.shift, BINS - 1)
        cells = self.tape.curves[place].data
        for name, value in points.items():
            curve = self.curve_names.index(name)
            cells[curve, 0], cells[curve, 1] = cells[curve, 0] + value, cells[curve, 1] + 1

    def _set_curves(self, names: tuple[str, ...]) -> None:
        if names != self.curve_names:
            curves = np.zeros((BINS, len(names), 2))
            _copy_by_name(curves, names, self.tape.curves, self.curve_names)
            self.tape, self.curve_names = self.tape._replace(curves=curves), names

    # Saving. Each table goes with the names of its columns, so that a later release can add more.

    def _tables(self) -> dict[str, tuple[Array, tuple[str, ...]]]:
        """The part of each that is in use."""
        tape, clock = self.tape, self.tape.clock
        return {
            "now": (tape.cells[None, : len(self.columns)], self.columns),
            "steps": (tape.rows[: clock.rows], self.columns),
            "updates": (tape.update_cells[:-1][: clock.updates], tuple(UPDATE)),
            "curves": (tape.curves[: (clock.steps >> clock.shift) + 1], self.curve_names),
        }

    def _log(self) -> State:
        logged = self.tape.clock.logged
        return {"returns": self.tape.returns[:logged], "lengths": self.tape.lengths[:logged]}

    def state(self) -> State:
        tables = {"clock": (self._ticks[None], _CLOCK), **self._tables()}
        names = {f"{key}.names": names_of(columns) for key, (_, columns) in tables.items()}
        return {key: table for key, (table, _) in tables.items()} | names | self._log()

    def restore(self, state: State, actions: int) -> None:
        """`actions` is how many there are to choose among, or 0 if they are vectors."""
        tape, clock = self.tape, self.tape.clock
        _copy_by_name(self._ticks[None], _CLOCK, state["clock"], read_names(state["clock.names"]))
        require(clock.stride == self.layout.stride and 0 <= clock.shift < 60 and self._ticks.min() >= 0, "the clock")
        require(clock.steps == clock.rows * clock.stride and clock.logged <= clock.episodes, "the step count")
        self._set_curves(tuple(dict.fromkeys((*CURVES, *self.layout.curves, *read_names(state["curves.names"])))))
        self.tape.curves[:] = 0
        for key, (table, columns) in self._tables().items():
            _copy_by_name(table, columns, state[key], read_names(state[f"{key}.names"]))
        fill(self._log(), state)
        for steps in (self.steps(), np.array(tape.now)):
            if actions:
                require_indices(steps["action"], actions, "a recorded action")
                require_indices(steps["next_action"], actions, "a planned action", NO_ACTION)
            require_indices(np.array([steps["choice"], steps["next_choice"]]), len(CHOICES), "a recorded choice")
            require_indices(steps["earlier_updates"], clock.updates + 1, "a recorded update")


def _copy_by_name(table: Array, columns: tuple[str, ...], saved: Array, saved_columns: tuple[str, ...]) -> None:
    """A column that was not saved becomes 0, and one that is no longer known is dropped."""
    require(saved.shape == (len(table), len(saved_columns), *table.shape[2:]), "the size of the tape")
    if columns == saved_columns:
        table[:] = saved
        return
    for place, name in enumerate(columns):
        table[:, place] = saved[:, saved_columns.index(name)] if name in saved_columns else 0
