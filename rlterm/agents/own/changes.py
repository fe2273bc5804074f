"""What one step changed among someone's variables, in words and numbers."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.own import tables
from rlterm.agents.own.tables import Change, Entries, Shape
from rlterm.core.arrays import Array
from rlterm.core.words import number
from rlterm.envs.task import Task

_MOST_LISTED = 1000


class Findings(NamedTuple):
    entries: list[str]  # each as "Q(3,→) from 0.1 to 0.2", with the action values first
    others: list[str]  # a sentence for each network, and one for plain numbers


class Watch:
    """Call `note` before a step and `findings` after it."""

    def __init__(self, task: Task, shape: Shape | None, action_values: Sequence[str]) -> None:
        self._task, self._shape, self._action_values = task, shape, action_values
        self._tables: dict[str, Entries | None] = {}
        self._weights: dict[str, dict[str, Array]] = {}
        self._numbers: dict[str, float] = {}

    def _watched(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        named = {name: value for name, value in tables.walk(variables) if name in self._action_values}
        return {name: value for name, value in named.items() if value is not None} | tables.learned(
            variables, self._shape
        )

    def size(self, variables: Mapping[str, Any]) -> int:
        return sum(map(tables.size_of, (self._watched(variables) | tables.modules(variables)).values()))

    def note(self, variables: Mapping[str, Any]) -> None:
        self._tables = {name: tables.entries(table) for name, table in self._watched(variables).items()}
        self._weights = {name: _layers(module) for name, module in tables.modules(variables).items()}
        self._numbers = {name: value for name, value in variables.items() if isinstance(value, float)}

    def findings(self, variables: Mapping[str, Any]) -> Findings:
        found = Findings([], [])
        for name, table in self._watched(variables).items():
            if (after := tables.entries(table)) is not None:
                before = self._tables.get(name) or Entries([], np.zeros(0))
                moved = tables.changes(before, after, tables.default_of(table))
                moved.sort(key=lambda change: -abs(change.after - (change.before or 0)))
                found.entries.extend(self._told(name, table, change) for change in moved[:_MOST_LISTED])
                if len(moved) > _MOST_LISTED:
                    found.others.append(f"{len(moved) - _MOST_LISTED:,} more entries of {name} moved by less.")
        for name, module in tables.modules(variables).items():
            found.others.extend(_steps(name, self._weights.get(name, {}), _layers(module)))
        moved_numbers = [
            f"{name} {from_to(before, after)}"
            for name, before in self._numbers.items()
            if isinstance(after := variables.get(name), float) and after != before and after == after
        ]
        found.others.extend([f"Also moved: {', '.join(moved_numbers)}."] * bool(moved_numbers))
        return found

    def _told(self, name: str, table: Any, change: Change) -> str:
        return f"{self._entry(name, table, change.key)} {from_to(change.before, change.after)}"

    def _entry(self, name: str, table: Any, key: tables.Key) -> str:
        shape, array, place = self._shape, tables.numbers_of(table), None
        if shape and array is not None and type(table).__name__ != "DataFrame":
            if array.shape == (shape.actions, shape.states) != (shape.states, shape.actions):
                place = key[::-1]
            elif shape.view(array) is not None:
                place = int(np.ravel_multi_index(key[:-1], array.shape[:-1])), key[-1]
        elif shape and name in self._action_values:
            place = shape.place(key)
        if place is None:
            return name + "".join(f"[{_plain(part)!r}]" for part in key)
        title = "Q" if [name] == list(self._action_values) else name
        return f"{title}({self._task.describe(place[0])},{self._task.actions.label(place[1])})"


def from_to(before: float | None, after: float) -> str:
    """With enough digits to tell the two apart."""
    if before is None:
        return f"to {number(after, 5)}"
    digits = next((digits for digits in range(5, 17) if number(before, digits) != number(after, digits)), 17)
    return f"from {number(before, digits)} to {number(after, digits)}"


def _plain(part: object) -> object:
    return (
        tuple(map(_plain, part)) if isinstance(part, tuple) else part.item() if isinstance(part, np.generic) else part
    )


def _layers(module: Any) -> dict[str, Array]:
    """A copy of each layer's weights and biases, end to end."""
    layers: dict[str, list[Any]] = {}
    for name, parameter in module.named_parameters():
        layers.setdefault(name.rpartition(".")[0] or name, []).append(tables.numbers_of(parameter.flatten()))
    return {name: np.concatenate(parts) for name, parts in layers.items() if all(part is not None for part in parts)}


def _steps(name: str, before: dict[str, Array], after: dict[str, Array]) -> list[str]:
    shared = [layer for layer in after if layer in before and before[layer].shape == after[layer].shape]
    sizes = {layer: float(np.linalg.norm(after[layer] - before[layer])) for layer in shared}
    if not any(sizes.values()):
        return []
    listed = ", ".join(f"{'layer ' * layer.isdigit()}{layer} by {number(size)}" for layer, size in sizes.items())
    return [f"The weights of {name} moved this far: {listed}."]
