"""Named arrays, the form in which every run's state is kept."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from rlterm.core.errors import DamagedError, require

Array: TypeAlias = NDArray[Any]
State: TypeAlias = dict[str, Array]


def nested(prefix: str, state: Mapping[str, Array]) -> State:
    """A part's state, named for its place in the whole."""
    return {f"{prefix}.{name}": array for name, array in state.items()}


def part(prefix: str, state: Mapping[str, Array]) -> State:
    """The inverse of `nested`."""
    return {name[len(prefix) + 1 :]: array for name, array in state.items() if name.startswith(f"{prefix}.")}


def fill(live: Mapping[str, Array], saved: Mapping[str, Array]) -> None:
    """Copy saved arrays into the live ones of the same name, shape and type.

    One that was not saved stays as it is, so a later release can add arrays. A file lists its own, so none gets lost.
    """
    for name, array in live.items():
        if name not in saved:
            continue
        if (saved[name].shape, saved[name].dtype) != (array.shape, array.dtype):
            found = f"{saved[name].dtype}{list(saved[name].shape)}"
            raise DamagedError(f"the array {name} is {found}, not {array.dtype}{list(array.shape)}")
        np.copyto(array, saved[name])


def require_indices(array: Array, stop: ArrayLike, what: str, start: int = 0) -> None:
    """Compiled code has no bounds checks, so each saved index is checked here."""
    require(np.all((array >= start) & (np.less(array, stop))), what)


def read_only(copy: Array) -> Array:
    """For a table worked out from what the agent keeps: an edit to it would be lost, so it is refused."""
    copy.flags.writeable = False
    return copy


def names_of(names: Iterable[str]) -> Array:
    """Names as an array, to be saved beside the table whose columns they are."""
    return np.frombuffer("\0".join(names).encode(), np.uint8)


def read_names(array: Array) -> tuple[str, ...]:
    return tuple(array.tobytes().decode().split("\0"))


class Named(np.void):  # type: ignore[misc]
    """An entry of a structured array whose fields are attributes, as in kernels. `np.record` is ten times slower."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except ValueError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


@cache
def named_dtype(names: tuple[str, ...], kind: DTypeLike = float) -> np.dtype[Any]:
    return np.dtype((Named, [(name, kind) for name in names]))


def record(names: tuple[str, ...], cells: Array) -> Any:
    """The first cells of an array under names, which kernels and Python both read and write."""
    return cells[: len(names)].view(named_dtype(names, cells.dtype))[0]
