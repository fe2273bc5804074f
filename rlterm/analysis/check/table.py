"""A few rows of the user's Q-tables, to write and to read whatever their layout."""

import copy
import functools
import operator
from typing import Any

import numpy as np

from rlterm.agents.own import tables
from rlterm.analysis.check.subject import Subject, Transition
from rlterm.core.arrays import Array
from rlterm.core.errors import Error

_MOST_STATES, _WARM_UPS = 10, 20


class Rows:
    """They are held as [table, state, action]. The last state ends episodes, and the one before follows a time-out."""

    def __init__(self, subject: Subject) -> None:
        task, self._subject, self.names = subject.task, subject, subject.agent.holdings.table_names
        shape = subject.driver.shape
        if shape is None or subject.agent.holdings.q() is None:
            raise Error("`check` needs a Q-table with a row for each state, named as self.q or self.q_table is.")
        if task.states < 4:
            raise Error(f"`check` needs a task with 4 states or more, and {task.title} has {task.states}.")
        subject.require_telling("step size", "discount")
        subject.states = list(range(min(task.states, _MOST_STATES)))
        self.shape, self._layout = (len(self.names), len(subject.states), len(task.actions)), shape
        self.terminal, self.cut_off = len(subject.states) - 1, len(subject.states) - 2
        self._make_entries()
        self._paths = list(map(self._paths_in, self._tables()))
        if not np.allclose(self.randomise(), self.read(), atol=1e-3):
            raise Error(
                f"{self.names[0]} does not keep the values put in it. Are they integers, or do states share one row?"
            )

    def _tables(self) -> list[Any]:
        found = dict(tables.walk(self._subject.driver.variables()))
        return [found[name] for name in self.names]

    def _make_entries(self) -> None:
        """A dict has an entry, in its own layout, only once the agent has made it. Another copy makes them all."""
        subject, tested = self._subject, self._subject.driver
        if not any(map(_is_lazy, self._tables())):
            return
        subject.driver = subject.fresh()
        with subject.running():
            for _, s, a in np.ndindex(_WARM_UPS if len(self.names) > 1 else 1, *self.shape[1:]):
                subject.give(Transition(s, a, subject.reward(), self.terminal, True, False))
        made, subject.driver = copy.deepcopy(self._tables()), tested
        for table, full in zip(self._tables(), made, strict=True):
            if hasattr(table, "loc"):
                table, full = table.loc, dict(full.iterrows())
            for key, value in full.items() if isinstance(full, dict) else enumerate(full):
                table[key] = value

    def _paths_in(self, table: Any) -> dict[tuple[int, int], tables.Key]:
        """The subscripts of each entry, unless it is an array."""
        found = None if isinstance(table, np.ndarray) or hasattr(table, "detach") else tables.entries(table)
        places = ((self._layout.place(key), key) for key, _ in (found.items() if found else ()))
        return {place: key for place, key in places if place and place[0] < self.shape[1]}

    def read(self) -> Array:
        values = np.zeros(self.shape)
        for out, table, paths in zip(values, self._tables(), self._paths, strict=True):
            if not paths:
                out[:] = self._layout.read(table)[: len(out)]  # type: ignore[index]
            for place, key in paths.items():
                out[place] = table.at[key] if hasattr(table, "at") else functools.reduce(operator.getitem, key, table)
        return values

    def randomise(self) -> Array:
        """Zeros would hide a missing terminal mask, though an agent that is not told of ends must count on them."""
        values = self._subject.rng.permutation(np.linspace(0.1, 0.9, np.prod(self.shape))).round(4).reshape(self.shape)
        if not self._subject.agent.interface.wants("terminated", "done"):
            values[:, self.terminal] = 0
        for given, table, paths in zip(values, self._tables(), self._paths, strict=True):
            if not paths and (live := self._layout.read(table)) is not None and live.flags.writeable:
                live[: len(given)] = given
            for place, key in paths.items():
                if hasattr(table, "at"):
                    table.at[key] = float(given[place])
                else:
                    functools.reduce(operator.getitem, key[:-1], table)[key[-1]] = float(given[place])
        return values

    def entry(self, table: int, state: int, action: int | None = None) -> str:
        task, name = self._subject.task, "Q" if len(self.names) == 1 else self.names[table]
        return f"{name}({task.describe(state)},{'·' if action is None else task.actions.label(action)})"

    def story(self, step: Transition) -> str:
        task = self._subject.task
        moved = f"{task.actions.label(step.action)} in {task.describe(step.state)} to {task.describe(step.next_state)}"
        return f"A made-up step: {moved}, {step.outcome()}"


def _is_lazy(table: Any) -> bool:
    return isinstance(table, dict) or hasattr(table, "loc") or (isinstance(table, list) and isinstance(table[0], dict))
