"""What an action is: its name, its arrow, its key, and its value in the Gymnasium env."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlterm.core.arrays import Array
from rlterm.core.errors import Error, find
from rlterm.core.settings import real, whole
from rlterm.core.words import number, parse_value, plural
from rlterm.envs.observations import few_combinations, integer_ranges, parts_of

MAX_COMBINATIONS = 1024
_NO_BOUND = 1e30  # some envs declare float32's largest number
_DIGITS = "0123456789"


@dataclass(frozen=True)
class Actions(Sequence[str]):
    """A sequence of names. Agents number the actions from 0, whatever the env does."""

    names: tuple[str, ...]
    glyphs: str = ""  # one character for each
    keys: tuple[str, ...] = ()  # the key for each in `play`
    idle: int | None = None  # taken when a game in real time gets no key; None repeats the last
    first: int = 0  # the env's number for the first

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, action: Any) -> Any:
        return self.names[action]

    @property
    def size(self) -> int:
        """How many numbers make one action, or 0 if actions are discrete."""
        return 0

    @property
    def rest(self) -> Any:
        """The idle action, or None."""
        return self.idle

    def summary(self) -> str:
        return ", ".join(f"{a} {name}" for a, name in enumerate(self))

    def moves(self) -> list[tuple[str, str]]:
        """Each key of `play`, with the action that it takes, as `parse` reads it."""
        return [(key, name) for key, name in zip(self.keys or _DIGITS, self, strict=False) if key]

    def label(self, action: Any) -> str:
        """An action in as few characters as will do."""
        return self.glyphs[action] if self.glyphs[action : action + 1] in tuple("←↓→↑") else self.names[action]

    def parse(self, given: object) -> Any:
        """The action that a name, an arrow or a number means."""
        text = str(given).strip()
        if len(text) == 1 and text in self.glyphs:
            return self.glyphs.index(text)
        if text.lstrip("-").isdecimal() and text not in self.names:
            return whole("the action", int(text), 0, len(self) - 1)
        return self.names.index(find(text, self.names, "action"))

    def to_env(self, action: Any) -> Any:
        return action + self.first


@dataclass(frozen=True, kw_only=True)
class Combinations(Actions):
    """Several discrete choices made at once, with a number for each way to combine them."""

    space: Any
    values: tuple[tuple[int, ...], ...]

    def to_env(self, action: Any) -> Any:
        values = self.values[action]
        if isinstance(self.space, spaces.Tuple):
            return values
        if isinstance(self.space, spaces.Dict):
            return dict(zip(self.space.keys(), values, strict=True))
        return np.array(values, self.space.dtype).reshape(self.space.shape)


@dataclass(frozen=True, kw_only=True)
class ContinuousActions(Actions):
    """An action is a flat vector of numbers between `low` and `high`, and `names` has a name for each number.

    Each number has two `keys`, which take it to its least and its most while the others rest.
    """

    space: spaces.Box

    @property
    def size(self) -> int:
        return len(self)

    @property
    def low(self) -> Array:
        return self.space.low.ravel().astype(float)

    @property
    def high(self) -> Array:
        return self.space.high.ravel().astype(float)

    @property
    def rest(self) -> Array:
        return np.asarray(np.clip(0.0, self.low, self.high))

    @property
    def ends(self) -> Array:
        """[number, least or most]. One with no bound gets a distance of 1 from rest."""
        ends = np.stack([self.low, self.high], axis=1)
        return np.where(np.abs(ends) < _NO_BOUND, ends, self.rest[:, None] + (-1, 1))

    def summary(self) -> str:
        each = zip(self, self.low, self.high, strict=True)
        return ", ".join(f"{name} from {number(low)} to {number(high)}" for name, low, high in each)

    def moves(self) -> list[tuple[str, str]]:
        keys, ends, moves = self.keys or ("left", "right", "down", "up", *_DIGITS), self.ends, []
        for key, (k, end) in zip(keys, np.ndindex(ends.shape), strict=False):
            action = np.where(np.arange(len(self)) == k, ends[k, end], self.rest)
            moves.append((key, ",".join(map(str, action.tolist()))))
        return moves

    def label(self, action: Any) -> str:
        return ", ".join(number(value, 2) for value in np.ravel(action).tolist())

    def parse(self, given: object) -> Array:
        """Numbers, with commas or spaces between them."""
        if isinstance(given, str):
            given = [parse_value(word) for word in re.findall(r"[^\s,\[\]()]+", given.replace("−", "-"))]
        values = np.ravel(np.array(given, object))
        if len(values) != len(self):
            raise Error(f"an action here is {plural(len(self), 'number')}: {', '.join(self.names)}.")
        return np.array([real(*each) for each in zip(self.names, values, self.low, self.high, strict=True)])

    def to_env(self, action: Any) -> Any:
        """Clipped to the bounds."""
        shaped = np.asarray(action, self.space.dtype).reshape(self.space.shape)
        return np.minimum(np.maximum(shaped, self.space.low), self.space.high)


def actions_of(space: Space[Any]) -> Actions:
    """The actions of a space, named by their values."""
    if isinstance(space, spaces.Discrete):
        first = int(space.start)
        return Actions(tuple(map(str, range(first, first + int(space.n)))), first=first)
    if isinstance(space, spaces.Box) and np.dtype(space.dtype).kind == "f":
        return ContinuousActions(tuple(f"a{i}" for i in range(space.low.size)), space=space)
    parts = list(parts_of(space))
    if all(not part.path or (len(part.path) == 1 and isinstance(part.space, spaces.Discrete)) for part in parts):
        ranges = [each for part in parts for each in integer_ranges(part.space) or ()]
        if ranges and few_combinations(ranges, MAX_COMBINATIONS):
            values = tuple(itertools.product(*ranges))
            return Combinations(tuple("/".join(map(str, each)) for each in values), space=space, values=values)
    raise Error(
        f"the actions are {space!s:.200}. rlterm takes a Discrete, a Box of floats, "
        f"or integers with at most {MAX_COMBINATIONS:,} combinations."
    )


def directions(names: str, glyphs: str) -> Actions:
    """Moves that are played with the arrow keys of the same names."""
    return Actions(tuple(names.split()), glyphs, tuple(names.split()))
