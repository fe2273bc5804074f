"""The tables and networks that a user's agent holds. Which they are is settled once, when it is made."""

import sys
from typing import Any

import numpy as np

from rlterm.agents.own import tables
from rlterm.agents.own.driver import Driver
from rlterm.agents.own.names import SETTINGS, STATE_VALUES, is_spelt
from rlterm.agents.tabular.table import MAX_ENTRIES
from rlterm.core.arrays import Array, State, read_only


class Holdings:
    def __init__(self, driver: Driver) -> None:
        self._driver, variables, task = driver, driver.variables(), driver.task
        self._shape = driver.shape if task.states * len(task.actions) <= MAX_ENTRIES else None
        self.table_names = tables.action_value_names(variables, self._shape)
        self.has_states = self._shape is not None
        self.has_q, self.has_v = self.has_states and bool(self.table_names), self.v() is not None
        self.has_network = bool(tables.modules(variables))

    def sentences(self) -> list[str]:
        told, networks = [], list(tables.modules(self._driver.variables()))
        if self.q() is not None:
            told.append(
                f"Its Q-table is {'the mean of ' * (len(self.table_names) > 1)}{' and '.join(self.table_names)}."
            )
        if networks:
            told.append(f"Its network{'s are' if networks[1:] else ' is'} {' and '.join(networks)}.")
        return told

    def _action_value_tables(self) -> list[Any]:
        variables = dict(tables.walk(self._driver.variables())) if self.table_names else {}
        return [variables.get(name) for name in self.table_names]

    def q(self) -> Array | None:
        """The agent's table, or the mean of its two. Only a single array is live."""
        found: list[Any] = list(map(self._shape.read, self._action_value_tables())) if self._shape else []
        if not found or any(each is None for each in found):
            return None
        return found[0] if len(found) == 1 else read_only(np.mean(found, axis=0))

    def greedy_actions(self, q: Array) -> Array:
        return np.asarray(q.argmin(axis=1) if self._driver.interface.minimises else q.argmax(axis=1))

    def v(self) -> Array | None:
        named = (value for name, value in self._driver.variables().items() if is_spelt(name, STATE_VALUES))
        arrays = (array for array in map(tables.numbers_of, named) if array is not None and self.has_states)
        return next((array for array in arrays if array.shape == (self._driver.task.states,)), None)

    def gamma(self) -> float | None:
        named = (value for name, value in self._driver.variables().items() if is_spelt(name, SETTINGS["discount"]))
        return next((float(value) for value in named if isinstance(value, int | float) and 0 <= value <= 1), None)

    def network(self) -> Any:
        """Several are gathered under their names."""
        modules = tables.modules(self._driver.variables())
        if len(modules) == 1:
            return next(iter(modules.values()))
        gathered = sys.modules["torch"].nn.Module()
        for name, module in modules.items():
            gathered.add_module(name.replace(".", "_") + "_" * hasattr(gathered, name), module)
        return gathered

    def parameters(self) -> State:
        variables = self._driver.variables()
        found = tables.learned(variables, self._shape)
        for name, module in tables.modules(variables).items():
            found |= {f"{name}.{key}": parameter for key, parameter in module.named_parameters()}
        arrays = {name: array for name, value in found.items() if (array := tables.numbers_of(value)) is not None}
        return {name: array for name, array in arrays.items() if not np.isneginf(array).any()}  # −∞ masks an action

    def editable(self) -> State:
        """A glance leaves out whatever is long, and a table may be."""
        kept = (table for table in self._action_value_tables() if isinstance(table, list | dict) and len(table) > 1000)
        long = {f"table {i}": found.values for i, table in enumerate(kept) if (found := tables.entries(table))}
        return self._driver.memory.glance() | self.parameters() | long
