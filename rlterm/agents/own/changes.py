"""What one step changed among someone's variables, in words and numbers."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.own import tables
from rlterm.agents.own.tables import Entries, Shape
from rlterm.core.arrays import Array
from rlterm.core.words import number
from rlterm.envs.task import Task

_MOST_LISTED = 1000


class Findings(NamedTuple):
    entries: list[str]  # each as "Q(3,→) from 0.1 to 0.2", with the action values first
    others: list[str]  # a sentence for each network, and one for plain numbers


class ArrayCopies(NamedTuple):
    """Of all that is watched, at one moment."""

    tables: dict[str, Entries | None]
    defaults: dict[str, Array | None]
    weights: dict[str, dict[str, Array]]
    numbers: dict[str, float]


class Watch:
    """Take `copies` before and after a step, and give both to `findings`."""

    def __init__(self, task: Task, shape: Shape | None, action_values: Sequence[str]) -> None:
        self._task, self._shape, self._action_values = task, shape, action_values

    def copies(self, variables: Mapping[str, Any], most: float = np.inf) -> ArrayCopies | None:
        """None if that would be the work of more than the `most` numbers."""
        found = dict(tables.walk(variables))
        watched = {name: found[name] for name in self._action_values if found.get(name) is not None}
        watched, modules = watched | tables.learned(found, self._shape), tables.modules(found)
        if sum(map(tables.size_of, (watched | modules).values())) > most:
            return None
        return ArrayCopies(
            {name: tables.entries(table) for name, table in watched.items()},
            {name: tables.default_of(table) for name, table in watched.items()},
            {name: _layers(module) for name, module in modules.items()},
            {name: value for name, value in variables.items() if isinstance(value, float)},
        )

    def findings(self, before: ArrayCopies, after: ArrayCopies) -> Findings:
        found = Findings([], [])
        for name, table in after.tables.items():
            if table is not None:
                moved = tables.changes(before.tables.get(name) or Entries([], np.zeros(0)), table, after.defaults[name])
                moved.sort(key=lambda change: -abs(change.after - (change.before or 0)))
                for key, old, new in moved[:_MOST_LISTED]:
                    found.entries.append(f"{self._entry(name, table, key)} {from_to(old, new)}")
                if len(moved) > _MOST_LISTED:
                    found.others.append(f"{len(moved) - _MOST_LISTED:,} more entries of {name} moved by less.")
        for name, layers in after.weights.items():
            found.others.extend(_steps(name, before.weights.get(name, {}), layers))
        pairs = ((name, old, after.numbers.get(name, old)) for name, old in before.numbers.items())
        moved_numbers = [f"{name} {from_to(old, new)}" for name, old, new in pairs if new != old and new == new]
        found.others.extend([f"Also moved: {', '.join(moved_numbers)}."] * bool(moved_numbers))
        return found

    def _entry(self, name: str, table: Entries, key: tables.Key) -> str:
        shape, array, place = self._shape, table.values[0] if table.keys == [()] else None, None
        if shape and array is not None:
            if array.shape == (shape.actions, shape.states) != (shape.states, shape.actions):
                place = key[::-1]
            elif shape.view(array) is not None and array.ndim > 1:
                place = int(np.ravel_multi_index(key[:-1], array.shape[:-1])), key[-1]
        elif shape and name in self._action_values:
            place = shape.place(key)
        if place is None:
            return name + "".join(f"[{tables.plain_key(part)!r}]" for part in key)
        title = "Q" if [name] == list(self._action_values) else name
        return f"{title}({self._task.describe(place[0])},{self._task.actions.label(place[1])})"


def from_to(before: float | None, after: float) -> str:
    """With enough digits to tell the two apart."""
    if before is None:
        return f"to {number(after, 5)}"
    digits = next((digits for digits in range(5, 17) if number(before, digits) != number(after, digits)), 17)
    return f"from {number(before, digits)} to {number(after, digits)}"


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
