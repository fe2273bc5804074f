"""The kinds of object that can be frozen, as freezing and thawing both see them."""

import collections
import functools
import random
import struct
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rlterm.core.freeze.tensors import torch

Node: TypeAlias = dict[str, Any]  # JSON that describes a column of values
Skip: TypeAlias = Callable[[Any, str], bool]  # whether an object's attribute is left alone

_BASES = (object, list, set, dict, collections.deque, collections.OrderedDict, collections.defaultdict)
_IMMUTABLE_TYPE = 1 << 8  # the flag of a class written in C


def _split_frame(frame: Any) -> tuple[Any, ...]:
    return frame.index.tolist(), frame.columns.tolist(), [column.to_numpy(copy=True) for _, column in frame.items()]


def _join_frame(index: list[Any], names: list[Any], columns: list[Any]) -> Any:
    pandas = sys.modules["pandas"]
    return pandas.DataFrame(dict(zip(names, columns, strict=True)), pandas.Index(index, tupleize_cols=False))


# Values that are wholly given by a few others: how to take one apart, and how to put it together.
COMPOSITES: dict[str, tuple[Callable[[Any], tuple[Any, ...]], Callable[..., Any]]] = {
    "builtins.complex": (lambda z: (z.real, z.imag), complex),
    "builtins.range": (lambda r: (r.start, r.stop, r.step), range),
    "builtins.slice": (lambda s: (s.start, s.stop, s.step), slice),
    "builtins.frozenset": (lambda members: tuple(sorted(members, key=repr)), lambda *members: frozenset(members)),
    "builtins.method": (lambda method: (method.__func__, method.__self__), types.MethodType),
    "pandas.DataFrame": (_split_frame, _join_frame),
    "pandas.core.frame.DataFrame": (_split_frame, _join_frame),
    "functools.partial": (
        lambda p: (p.func, p.args, p.keywords),
        lambda f, args, given: functools.partial(f, *args, **given),
    ),
}


class Source(NamedTuple):
    """A kind of random generator."""

    read: Callable[[Any], Any]
    write: Callable[[Any, Any], object]
    make: Callable[[Any], Any]


def _bits(state: Any) -> Any:
    return {cls.__name__: cls for cls in np.random.BitGenerator.__subclasses__()}[state["bit_generator"]]()


SOURCES = {
    "random.Random": Source(random.Random.getstate, random.Random.setstate, lambda _: random.Random()),
    "numpy.random._generator.Generator": Source(
        lambda rng: rng.bit_generator.state,
        lambda rng, state: setattr(rng.bit_generator, "state", state),
        lambda state: np.random.Generator(_bits(state)),
    ),
    "numpy.random.mtrand.RandomState": Source(
        lambda rng: rng.get_state(legacy=False),
        lambda rng, state: rng.set_state(state),
        lambda state: np.random.RandomState(_bits(state)),
    ),
    "torch._C.Generator": Source(
        lambda rng: rng.get_state().numpy(),
        lambda rng, state: rng.set_state(torch().tensor(state)),
        lambda _: torch().Generator(),
    ),
}


def title(kind: type) -> str:
    return f"{getattr(kind, '__module__', '')}.{kind.__qualname__}"


@functools.lru_cache(1024)
def base_of(kind: type) -> Any:
    """The built-in class under a Python one, or None if it is one whose contents cannot be read."""
    for base in kind.__mro__:
        if base.__flags__ & _IMMUTABLE_TYPE or isinstance(vars(base).get("__new__"), types.BuiltinFunctionType):
            pointers = len(slots_of(kind)) + 2  # beyond these, and its dict and weak references, it has C fields
            is_python = kind.__basicsize__ <= base.__basicsize__ + pointers * struct.calcsize("P")
            return base if is_python and base in (*_BASES, types.SimpleNamespace) else None
    return None


@functools.lru_cache(1024)
def slots_of(kind: type) -> dict[str, Any]:
    members = (item for base in kind.__mro__ if "__slots__" in vars(base) for item in vars(base).items())
    return {name: slot for name, slot in members if isinstance(slot, types.MemberDescriptorType)}


def attributes(owner: object) -> dict[str, Any]:
    kind: type = type(owner)
    found: dict[str, Any] = vars(owner) if kind.__dictoffset__ else {}
    if slots := slots_of(kind):
        return found | {name: getattr(owner, name) for name in slots if hasattr(owner, name)}
    return found


def cell_contents(function: types.FunctionType) -> tuple[tuple[Any, ...], ...]:
    """Each cell's value in a tuple, which is empty for a variable that is not yet set."""
    return tuple(() if cell == types.CellType() else (cell.cell_contents,) for cell in function.__closure__ or ())
