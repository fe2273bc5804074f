"""The tables and networks among a script's variables, and which of them are `q` and `net`."""

import contextlib
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from xxhash import xxh3_64

from rlterm.agents.own import tables
from rlterm.agents.own.names import SETTINGS, STATE_VALUES
from rlterm.agents.own.spaces import RAW, table_shape
from rlterm.agents.script.variables import has_role
from rlterm.core.arrays import Array
from rlterm.core.errors import Error, find
from rlterm.envs.task import Task

TARGET = r"(\w+_)?(target|tgt|targ|frozen|old)(_?\w+)?"
_ACTING = r"(\w+_)?(policy|actor|pi|q|dqn|online|agent)(_?\w+)?"
_MOST_ENTRIES = 10**7  # of a table; a larger array is a buffer


def numbers_in(thing: Any) -> list[Array]:
    """Of a table or a network. The rows that a defaultdict makes when it is only read are left out."""
    if tables.is_module(thing):
        return [array for each in thing.parameters() if (array := tables.numbers_of(each)) is not None]
    if (array := tables.numbers_of(thing)) is not None:
        return [array]
    if (entries := tables.entries(thing)) is None:
        return []
    default = tables.default_of(thing)
    fits = default is not None and default.shape in ((), entries.values.shape[1:])
    return [entries.values[entries.values != (default if fits else 0)]]


def fingerprint(thing: Any) -> int:
    digest = xxh3_64()
    for array in numbers_in(thing):
        digest.update(np.ascontiguousarray(array).data)
    return digest.intdigest()


class Learned:
    def __init__(self, task: Task) -> None:
        self.tables: dict[str, Any] = {}
        self.modules: dict[str, Any] = {}
        self.q_name = self.net_name = ""
        self.gamma: float | None = None
        self._chosen: dict[str, Any] = {}
        self.suit(task)

    def suit(self, task: Task) -> None:
        self.task, self.shape = task, table_shape(task, RAW)
        if self.shape and len(self.shape.sizes) > 1:  # a script may number such states by itself
            by_parts = self.shape.number
            self.shape = self.shape._replace(
                number=lambda s: by_parts(s) if isinstance(s, tuple) else operator.index(s)
            )

    @property
    def things(self) -> dict[str, Any]:
        return self.tables | self.modules

    def find(self, everything: Mapping[str, Any]) -> None:
        """What is out of sight for now, as in a function that has returned, stays."""
        modules = tables.modules(everything)
        candidates = {name: each for name, each in everything.items() if tables.could_be_table(each)}
        named = tables.action_value_names(candidates, self.shape)
        found = {name: candidates[name] for name in named if name in candidates} | tables.learned(
            candidates, self.shape
        )
        found = {name: table for name, table in found.items() if self._is_table(table, bool(modules or self.modules))}
        self.tables, self.modules = found or self.tables, modules or self.modules
        for name in (self._chosen.get("q_name", ""), self._chosen.get("net_name", "")):
            if name in everything:
                (self.modules if tables.is_module(everything[name]) else self.tables)[name] = everything[name]
        ranked = sorted(self.tables, key=lambda name: (name not in named, not has_role(name, STATE_VALUES)))
        self.q_name = next((name for name in ranked if name in named or self.as_values(name) is not None), "")
        ranked = sorted(self.modules, key=lambda name: (has_role(name, TARGET), not has_role(name, _ACTING)))
        self.net_name = next(iter(ranked), "")
        discounts = (each for name, each in everything.items() if has_role(name, SETTINGS["discount"]))
        self.gamma = next((float(x) for x in discounts if isinstance(x, int | float) and 0 <= x <= 1), self.gamma)
        vars(self).update(
            {role: value for role, value in self._chosen.items() if role == "gamma" or value in self.things}
        )

    def _is_table(self, table: Any, has_network: bool) -> bool:
        """As against a row of one, or beside a network, its outputs and its batches."""
        if (array := tables.numbers_of(table)) is None:
            return not has_network and tables.entries(table) is not None
        if has_network:
            return isinstance(table, np.ndarray) and self.shape is not None and self.shape.view(array) is not None
        return array.size <= _MOST_ENTRIES and (array.shape != (len(self.task.actions),) or self.task.states == 1)

    def refresh(self, evaluate: Any) -> None:
        """Follow names that have been bound anew, as by `w = w + step`."""
        for things in (self.tables, self.modules):
            for name, old in things.items():
                with contextlib.suppress(Exception):
                    if type(new := evaluate(name)) is type(old):
                        things[name] = new

    def choose(self, name: str, everything: Mapping[str, Any]) -> None:
        thing = everything.get(name)
        if thing is None:
            thing = self.things[name := find(name, self.things, "table or network")]
        is_module = tables.is_module(thing)
        if not is_module and tables.entries(thing) is None:
            raise Error(f"{name} is neither a table of numbers nor a torch module.")
        (self.modules if is_module else self.tables)[name] = thing
        self._chosen["net_name" if is_module else "q_name"] = name
        vars(self).update(self._chosen)

    def choose_gamma(self, gamma: float) -> None:
        self.gamma = self._chosen["gamma"] = gamma

    def as_values(self, name: str) -> Array | None:
        """A table as [state, action] or as [state], if it is either."""
        if name not in self.tables or self.shape is None:
            return None
        table = self.tables[name]
        if (q := self.shape.read(table)) is not None:
            return q
        array = tables.numbers_of(table)
        v = self.shape._replace(actions=1)
        if array is not None:
            return array.ravel() if array.shape in (v.sizes, (v.states,)) else None
        by_state = v.read({(key, 0): each for key, each in table.items()}) if isinstance(table, dict) else None
        return None if by_state is None or not table else by_state[:, 0]

    def fingerprints(self) -> dict[str, int]:
        return {name: fingerprint(thing) for name, thing in self.things.items()}
