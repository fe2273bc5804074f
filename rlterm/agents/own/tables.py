"""Finding the tables and networks among someone's variables, reading them in any layout, and seeing what changed.

Nothing here changes what it reads: no key is added to a defaultdict, and no random number is drawn from the run's.
"""

import itertools
import numbers
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.own.names import ACTION_VALUES, LEARNED, NOT_VALUES, is_spelt
from rlterm.core.arrays import Array, read_only
from rlterm.core.errors import Error
from rlterm.core.freeze import Generators
from rlterm.core.usercode import is_users

Key = tuple[Any, ...]  # the subscripts that lead to an entry


def is_module(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.nn"), "Module", ()))


def is_own_object(value: object) -> bool:
    """Whether it is of one of the user's classes, and no network."""
    module = sys.modules.get(getattr(type(value), "__module__", ""))
    return is_users(module) and hasattr(value, "__dict__") and not is_module(value)


def _is_two_tables(value: Any) -> bool:
    if isinstance(value, list | tuple) and len(value) == 2:
        return isinstance(value[0], dict) or getattr(value[0], "ndim", 0) == 2
    return isinstance(value, np.ndarray) and value.ndim == 3 and len(value) == 2 < value.shape[1]


def walk(variables: Mapping[str, Any], depth: int = 2, seen: set[int] | None = None) -> Iterator[tuple[str, Any]]:
    """Each variable by its dotted name, and the attributes of the user's own objects among them. Each comes once."""
    seen, inner = set() if seen is None else seen, []
    for name, value in list(variables.items()):
        if isinstance(value, numbers.Number | str | None):
            yield name, value
        elif _is_two_tables(value) and is_named(name, ACTION_VALUES):
            yield from ((f"{name}[{i}]", value[i]) for i in range(2))
        elif id(value) not in seen:
            seen.add(id(value))
            yield name, value
            if depth and is_own_object(value):
                inner.append((name, value))
    for name, value in inner:
        yield from walk({f"{name}.{key}": each for key, each in vars(value).items()}, depth - 1, seen)


def modules(variables: Mapping[str, Any]) -> dict[str, Any]:
    """The torch modules that have weights, less those that are parts of another."""
    found = {
        name: value for name, value in walk(variables) if is_module(value) and any(True for _ in value.parameters())
    }
    inner = {id(part) for module in found.values() for part in module.modules() if part is not module}
    return {name: module for name, module in found.items() if id(module) not in inner}


def spy_on(module: Any, report: Callable[[Any, Any, Any], None]) -> Any:
    """Have each call report its module, input and output, and return the old `forward`. Hooks miss `net.forward`."""
    forward = module.forward

    def spying(*given: Any, **named: Any) -> Any:
        output = forward(*given, **named)
        if given and hasattr(given[0], "detach"):
            report(module, given[0], output)
        return output

    vars(module)["forward"] = spying
    return forward


def numbers_of(value: Any) -> Array | None:
    """An array of real numbers, or a tensor or a DataFrame of them, as an array that shares its memory if it can."""
    kind = type(value).__name__
    if kind in ("Tensor", "Parameter"):
        value = value.detach().cpu()
        value = (value.float() if "bfloat" in str(value.dtype) else value).numpy()
    elif kind == "DataFrame":
        value = value.to_numpy()
    return value if isinstance(value, np.ndarray) and value.dtype.kind in "iuf" else None


class Entries(NamedTuple):
    """A copy of a table's numbers: `values[i]` is the number, or the row, under `keys[i]`."""

    keys: list[Key]
    values: Array

    def items(self) -> Iterator[tuple[Key, float]]:
        places = list(np.ndindex(self.values.shape[1:]))
        keys = (key + place for key in self.keys for place in places)
        return zip(keys, self.values.ravel().tolist(), strict=True)


def entries(table: Any) -> Entries | None:
    """None if it is no table: an array, or dicts and lists nested to any depth, with only numbers at the bottom."""
    if type(table).__name__ == "DataFrame":
        table = table.to_dict("index")
    if (array := numbers_of(table)) is not None:
        return Entries([()], array[None].copy())
    if not isinstance(table, dict | list):
        return None
    keys: list[Key] = [()]
    cells = [table]
    try:
        while cells and (cells[0] is table or isinstance(cells[0], dict)):
            keys = [(*key, each) for key, cell in zip(keys, cells, strict=True) for each in _keys(cell)]
            cells = [each for cell in cells for each in (cell.values() if isinstance(cell, dict) else cell)]
        if cells and not (isinstance(cells[0], list | numbers.Real) or numbers_of(cells[0]) is not None):
            return None
        values = np.array(cells)
    except (TypeError, ValueError, RuntimeError):
        return None
    return Entries(keys, values) if values.dtype.kind in "iuf" else None


def plain_key(key: Any) -> Any:
    """With Python's numbers in place of NumPy's or torch's."""
    if isinstance(key, tuple):
        return tuple(map(plain_key, key))
    return key.item() if hasattr(key, "item") else key


def _keys(container: Any) -> Any:
    return container if isinstance(container, dict) else range(len(container))


_DEFAULTS: dict[Any, Array | None] = {}


def default_of(table: Any) -> Array | None:
    """The number or the row that a defaultdict makes for a new key, unless that is random. Otherwise 0."""
    while isinstance(table, list | dict) and not getattr(table, "default_factory", None) and len(table):
        table = next(iter(table.values() if isinstance(table, dict) else table))
    if (factory := getattr(table, "default_factory", None)) is None:
        return np.zeros(())
    if factory not in _DEFAULTS:
        if len(_DEFAULTS) > 256:
            _DEFAULTS.clear()
        _DEFAULTS[factory] = None
        if not _may_draw(factory):
            with Generators(0).installed():
                made = factory()
            _DEFAULTS[factory] = default_of(made) if isinstance(made, dict) else numbers_of(np.array(made))
    return _DEFAULTS[factory]


def _may_draw(factory: Any) -> bool:
    names = getattr(getattr(factory, "__code__", None), "co_names", [getattr(factory, "__name__", "")])
    return any(word in name for name in names for word in ("rand", "rng", "uniform", "normal", "gauss"))


class Change(NamedTuple):
    key: Key
    before: float | None  # None for a new entry whose first value is not known
    after: float


def changes(before: Entries, after: Entries, default: Array | None = None) -> list[Change]:
    """Every entry that differs. A new one is compared with the `default`."""
    count, old, new = len(before.keys), before.values, after.values
    if after.keys[:count] != before.keys or (count and old.shape[1:] != new.shape[1:]):
        known = dict(before.items())
        found = [Change(key, known.get(key, _first_value(default, key)), value) for key, value in after.items()]
    else:
        old = old.reshape(new[:count].shape)
        moved = map(tuple, np.argwhere((old != new[:count]) & ((old == old) | (new[:count] == new[:count]))).tolist())
        found = [Change(after.keys[at[0]] + at[1:], float(old[at]), float(new[at])) for at in moved]
        added = Entries(after.keys[count:], new[count:]).items()
        found += [Change(key, _first_value(default, key), value) for key, value in added]
    return [change for change in found if change.before != change.after]


def _first_value(default: Array | None, key: Key) -> float | None:
    try:
        return None if default is None else float(default[key[len(key) - default.ndim :]])
    except IndexError:
        return None


class Shape(NamedTuple):
    """How a task's states and actions may be spelt in a table."""

    sizes: tuple[int, ...]  # of each part of a state
    actions: int
    number: Callable[[Any], int]  # from a state as the code has it to its number; it may raise

    @property
    def states(self) -> int:
        return int(np.prod(self.sizes))

    def view(self, array: Array) -> Array | None:
        """An array as [state, action], sharing its memory."""
        if array.shape in ((self.states, self.actions), (*self.sizes, self.actions)):
            flat = array.reshape(self.states, self.actions) if array.ndim != 2 else array
            return flat if np.may_share_memory(flat, array) else read_only(flat)
        if self.states == 1 and array.shape == (self.actions,):  # a bandit's
            return array[None]
        return array.T if array.shape == (self.actions, self.states) else None

    def place(self, key: Key) -> tuple[int, int] | None:
        """The state and the action that subscripts mean, as in [s][a], [s, a] or [row, column, a]."""
        key = key[0] if len(key) == 1 and isinstance(key[0], tuple) else key
        try:
            state, action = self.number(key[0] if len(key) == 2 else key[:-1]), key[-1]
            is_action = isinstance(action, numbers.Integral) and 0 <= int(action) < self.actions
            return (state, int(action)) if is_action and 0 <= state < self.states else None
        except (Error, LookupError, TypeError, ValueError):
            return None

    def read(self, table: Any) -> Array | None:
        """A table as [state, action], or None if it is not one. Only an array is live; a copy is read-only."""
        if type(table).__name__ != "DataFrame" and (array := numbers_of(table)) is not None:
            return self.view(array)
        if (found := entries(table)) is None or found.values.shape[1:] not in ((), (self.actions,)):
            return None if found is None or isinstance(table, dict) else self.view(read_only(found.values))
        if self.states == 1 and isinstance(table, list) and found.values.shape == (self.actions,):
            return read_only(found.values[None])
        default, by_row = default_of(table), found.values.ndim == 2
        if default is not None and default.shape not in ((), (self.actions,)):
            return None
        q = np.full((self.states, self.actions), 0.0 if default is None else default, float)
        places = [self.place((*key, 0) if by_row else key) for key in found.keys]
        if None in places or len(set(places)) < len(places):
            return None
        states, actions = np.array(places, int).reshape(-1, 2).T
        q[states if by_row else (states, actions)] = found.values
        return read_only(q)


def is_named(path: str, pattern: str) -> bool:
    """Whether a variable has such a name, or is the plain `table` of an object that has."""
    *_, owner, name = ["", *path.partition("[")[0].split(".")]
    return is_spelt(name, pattern) or (is_spelt(owner, pattern) and is_spelt(name, "table|values?|data"))


def could_be_table(value: object) -> bool:
    return isinstance(value, dict | list) or numbers_of(value) is not None


def action_value_names(variables: Mapping[str, Any], shape: Shape | None) -> list[str]:
    """The names of the Q-table, or of the two of Double Q-learning: by their spelling, or else by a telling shape."""
    found = [(name, value) for name, value in walk(variables) if value is None or could_be_table(value)]
    if named := [name for name, _ in found if is_named(name, ACTION_VALUES)]:
        is_pair = len(named) == 2 and (len(named[0]) == len(named[1]) or named[1].endswith("2"))
        pair = [name for name in named if name[-1] in "12abAB"]
        return named if is_pair else pair if len(pair) == 2 else named[:1]
    unnamed = [(name, value) for name, value in found if not is_named(name, NOT_VALUES) and value is not None]
    fitting = [name for name, value in unnamed if shape and _is_whole_table(shape, name, value)]
    return fitting if len(fitting) == 1 else []


def _is_whole_table(shape: Shape, name: str, value: Any) -> bool:
    if isinstance(value, dict | list) and not len(value):
        return isinstance(value, dict) and is_named(name, "table|values?")
    return (q := shape.read(value)) is not None and q.dtype.kind == "f"


def learned(variables: Mapping[str, Any], shape: Shape | None) -> dict[str, Any]:
    """The tables and weights, as against buffers and logs: those named as such, and those with a row for each state."""

    def counts(name: str, value: Any) -> bool:
        if is_named(name, LEARNED) or is_named(name, "[wb]_?\\d|bias\\w*|weights?_?\\w+|preferences?|h|log_std"):
            return not isinstance(value, list) or not is_named(name, "values?")
        array = numbers_of(value)
        return shape is not None and array is not None and array.ndim > 1 and shape.view(array) is not None

    return {name: value for name, value in walk(variables) if could_be_table(value) and counts(name, value)}


def size_of(table: Any) -> int:
    """Roughly the work of copying it, in numbers of an array."""
    if is_module(table):
        return sum(parameter.numel() for parameter in table.parameters())
    if (array := numbers_of(table)) is not None:
        return int(array.size)
    first = next(itertools.chain(table.values() if isinstance(table, dict) else table, [None]))
    return 100 * len(table) * (max(len(first), 1) if isinstance(first, dict) else 1)
