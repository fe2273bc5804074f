"""What an observation is: a state, a vector, planes or a picture, each held in one canonical array."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.figures import Bars, Board, Figure, HeatMap, Note, Picture, Tone

READINGS = ("state", "number", "vector", "rgb")  # that `env.observe_as` can insist on; a number is on no grid
MAX_STATES = 2**20  # integers with more combinations than this are a vector
_SMALLEST_PICTURE = 32  # pixels a side. On a smaller board each cell counts, so none may be blurred or greyed.
_NUMERIC = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)
_PLANE_TONES: tuple[Tone, ...] = ("cool", "accent", "good", "bad", "violet", "warn", "strong")


class Part(NamedTuple):
    """A space that holds no others, and the keys that lead to it through Dicts and Tuples."""

    path: tuple[Any, ...]
    space: Any

    def of(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        return observation


def parts_of(space: Space[Any], path: tuple[Any, ...] = ()) -> Iterator[Part]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key in space.keys() if isinstance(space, spaces.Dict) else range(len(space)):
            yield from parts_of(space[key], (*path, key))  # type: ignore[index]
    else:
        yield Part(path, space)


def integer_ranges(space: Any) -> list[range] | None:
    """The values of each entry, if the space holds integers."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        pairs = zip(np.ravel(space.start).tolist(), np.ravel(sizes).tolist(), strict=True)
        return [range(start, start + size) for start, size in pairs]
    if isinstance(space, spaces.MultiBinary):
        return [range(2)] * math.prod(space.shape)
    if isinstance(space, spaces.Box) and np.dtype(space.dtype).kind in "biu":
        return [range(int(low), int(high) + 1) for low, high in zip(space.low.flat, space.high.flat, strict=True)]
    return None


def few_combinations(ranges: Sequence[range], most: int) -> bool:
    return sum(math.log2(each.stop - each.start) for each in ranges) <= math.log2(most)


class Observations(ABC):
    """How one observation space is read. Parts of it that are not among `parts` are left out."""

    kind: str
    shape: tuple[int, ...]
    states = 0  # how many there are, if observations are discrete
    size = 0  # how many variables there are, if observations are vectors

    def __init__(self, space: Space[Any], parts: list[Part]) -> None:
        self.space, self.parts = space, parts

    @abstractmethod
    def empty(self) -> Array:
        """An array of the canonical shape and type."""

    @abstractmethod
    def write(self, observation: Any, out: Array) -> None:
        """Check a Gymnasium observation, and put it in such an array."""

    @abstractmethod
    def figure(self, encoded: Array) -> Figure:
        """What the agent sees."""

    def encode(self, observation: Any) -> Array:
        out = self.empty()
        self.write(observation, out)
        return out

    def notices(self) -> list[str]:
        read = [part.path for part in self.parts]
        return [
            f"observation{''.join(f'[{key!r}]' for key in part.path)} is left out: "
            f"a {type(part.space).__name__} is no fixed set of numbers."
            for part in parts_of(self.space)
            if part.path not in read
        ]

    def _outside(self, observation: Any) -> Error:
        return Error(f"the observation {observation!r:.80} is not in {self.space!s:.200}.")


class States(Observations):
    """Integers, numbered as one state with the last of them changing fastest. Held as [number]."""

    kind, shape = "state", (1,)

    def __init__(self, space: Space[Any], parts: list[Part], ranges: list[range]) -> None:
        super().__init__(space, parts)
        self.ranges, self.states = ranges, math.prod(map(len, ranges))
        self._hashable = all(isinstance(part.space, spaces.Discrete) for part in parts)
        self._hashable &= isinstance(space, spaces.Discrete | spaces.Tuple)
        self._numbers: dict[Any, int] = {}  # of observations already checked

    def empty(self) -> Array:
        return np.zeros(1, np.int64)

    def write(self, observation: Any, out: Array) -> None:
        try:
            out[0] = self._numbers[observation if self._hashable else self._values(observation)]
        except (LookupError, TypeError):
            out[0] = self.index(observation)

    def _values(self, observation: Any) -> tuple[Any, ...]:
        values = []
        for part in self.parts:
            values += np.asarray(part.of(observation)).ravel().tolist()
        return tuple(values)

    def index(self, observation: Any) -> int:
        try:
            values = self._values(observation)
            state = self.number(values)
        except (LookupError, TypeError, ValueError):
            raise self._outside(observation) from None
        if len(self._numbers) < 2**16:
            self._numbers[values[0] if isinstance(self.space, spaces.Discrete) else values] = state
        return state

    def number(self, values: Sequence[Any]) -> int:
        state = 0
        for value, allowed in zip(values, self.ranges, strict=True):
            state = state * len(allowed) + allowed.index(value)
        return state

    def as_vectors(self) -> "Vectors":
        """The same integers, each as a variable."""

        def box(ranges: Any) -> Space[Any]:
            return spaces.Box(*np.transpose([(each[0], each[-1]) for each in ranges]), dtype=np.int64)

        return Vectors(self.space, [Part(part.path, box(integer_ranges(part.space))) for part in self.parts])

    def _digits(self, state: int) -> list[int]:
        places = np.unravel_index(state, [len(each) for each in self.ranges])
        return [each[place] for place, each in zip(places, self.ranges, strict=True)]

    def decode(self, state: int) -> Any:
        """The Gymnasium observation with this number. A part that is left out is None."""
        digits = iter(self._digits(state))

        def build(space: Any) -> Any:
            if isinstance(space, spaces.Dict):
                return {key: build(each) for key, each in space.items()}
            if isinstance(space, spaces.Tuple):
                return tuple(map(build, space))
            if isinstance(space, spaces.Discrete):
                return next(digits)
            ranges = integer_ranges(space)
            return ranges and np.array([next(digits) for _ in ranges], space.dtype).reshape(space.shape)

        return build(self.space)

    def describe(self, state: int) -> str:
        values = list(map(str, self._digits(state)))
        return values[0] if len(values) == 1 else f"({', '.join(values)})"

    def figure(self, encoded: Array) -> Figure:
        return Note([f"state {self.describe(int(encoded[0]))}"], centred=True)


class Vectors(Observations):
    """Every number in a row of float64, as Gymnasium flattens them: a discrete part is one-hot."""

    kind = "vector"

    def __init__(self, space: Space[Any], parts: list[Part]) -> None:
        super().__init__(space, parts)
        boxes: list[Any] = [spaces.flatten_space(part.space) for part in parts]
        self.low = np.concatenate([box.low for box in boxes], dtype=float)
        self.high = np.concatenate([box.high for box in boxes], dtype=float)
        self.size, self.shape = len(self.low), self.low.shape
        self._is_flat = isinstance(space, spaces.Box) and space.shape == self.shape

    def empty(self) -> Array:
        return np.zeros(self.size)

    def _flattened(self, observation: Any) -> Array:
        flats: list[Any] = [spaces.flatten(part.space, part.of(observation)) for part in self.parts]
        return np.concatenate([np.ravel(flat) for flat in flats])

    def write(self, observation: Any, out: Array) -> None:
        try:
            plain = self._is_flat and type(observation) is np.ndarray and observation.shape == self.shape
            flat = observation if plain else self._flattened(observation)
            out[:] = flat
        except (LookupError, TypeError, ValueError):
            raise self._outside(observation) from None
        if len(flat) != self.size or math.isnan(out.dot(out)):
            raise self._outside(observation)

    def groups(self) -> Array:
        """A number for each variable, shared by those that measure the same thing: the cells of one plane."""
        groups: list[Array] = []
        for part in self.parts:
            own = np.arange(spaces.flatdim(part.space))
            if isinstance(part.space, spaces.Box) and len(part.space.shape) == 3:
                own = np.indices(part.space.shape)[0 if _channels_first(part.space.shape) else 2].ravel()
            groups.append(own + sum(map(len, groups)))
        return np.concatenate(groups)

    def figure(self, encoded: Array) -> Figure:
        return Bars([f"x{i}" for i in range(self.size)], encoded)


class Planes(Vectors):
    """A small board. It is held as a vector, which `shape` folds into [row, column, plane]."""

    kind = "planes"

    def __init__(self, space: Space[Any], parts: list[Part]) -> None:
        super().__init__(space, parts)
        self._given = parts[0].space.shape
        places = _channels_last(np.arange(self.size).reshape(self._given))
        self.shape, self._order = places.shape, places.ravel()
        self.low, self.high = self.low[self._order], self.high[self._order]

    def _flattened(self, observation: Any) -> Array:
        return np.asarray(np.asarray(self.parts[0].of(observation)).reshape(self.size)[self._order])

    def groups(self) -> Array:
        return super().groups()[self._order]

    def figure(self, encoded: Array) -> Figure:
        planes = encoded.reshape(self.shape)
        count = planes.shape[2]
        if count <= 36 and np.isin(planes, (0, 1)).all():  # each cell shows the number of its last lit plane
            tiles = np.array(list("·0123456789abcdefghijklmnopqrstuvwxyz"[: count + 1]))
            legend: dict[str, tuple[str, Tone]] = {"·": ("·", "dim")}
            legend |= {str(tile): (str(tile), _PLANE_TONES[i % len(_PLANE_TONES)]) for i, tile in enumerate(tiles[1:])}
            return Board(tiles[(planes * np.arange(1, count + 1)).max(axis=2).astype(int)], legend=legend)
        if count == 3 and self.high.max() == 255 and planes.max() > 31:
            return Picture(planes.astype(np.uint8))
        return HeatMap(np.hstack(list(np.moveaxis(planes, 2, 0))), caption=f"{count} planes" * (count > 1))


class Pictures(Observations):
    """[row, column, channel] in bytes: "rgb", "grey", or "frames", which are grey with the newest last."""

    def __init__(self, space: Space[Any], parts: list[Part], kind: str = "") -> None:
        super().__init__(space, parts)
        box = parts[0].space
        self._given, self._gain = box.shape, 255 if box.high.max() <= 1 else 1
        height, width, channels = self._arranged(np.zeros(box.shape, np.uint8)).shape
        self._guessed = not kind and channels in (3, 4) and len(box.shape) == 3
        self.kind = kind or ("frames" if len(box.shape) == 4 else {1: "grey", 3: "rgb"}.get(channels, "frames"))
        self._channels = ([0, 1, 2] if channels >= 3 else [0, 0, 0]) if self.kind == "rgb" and channels != 3 else None
        self.shape = height, width, 3 if self.kind == "rgb" else channels

    @staticmethod
    def _arranged(image: Array) -> Array:
        if image.ndim == 4:  # a stack of pictures, each made grey
            frames = [_channels_last(frame) for frame in image]
            return np.stack([frame @ _LUMINANCE if frame.shape[2] == 3 else frame[..., 0] for frame in frames], axis=2)
        return _channels_last(image)

    def empty(self) -> Array:
        return np.zeros(self.shape, np.uint8)

    def write(self, observation: Any, out: Array) -> None:
        image = np.asarray(self.parts[0].of(observation))
        if image.shape != self._given:
            raise Error(f"an observation has the shape {image.shape}, where its space has {self._given}.")
        image = self._arranged(image)
        if image.dtype != np.uint8 or self._gain != 1:
            image = np.rint(np.clip(np.nan_to_num(image * np.float32(self._gain)), 0, 255))
        out[:] = image if self._channels is None else image[..., self._channels]

    def notices(self) -> list[str]:
        stacked = f"Observations are read as {self.shape[2]} grey frames. For RGBA, give env.observe_as=rgb."
        return super().notices() + [stacked] * (self._guessed and self.kind == "frames")

    def figure(self, encoded: Array) -> Figure:
        if self.kind == "rgb":
            return Picture(encoded)
        return Picture(encoded[..., [-1, -1, -1]], f"the newest of {self.shape[2]} frames" * (self.kind == "frames"))


def _channels_first(shape: tuple[int, ...]) -> bool:
    """Two equal sides are a square's. Otherwise there are fewer channels than pixels."""
    if (shape[0] == shape[1]) != (shape[1] == shape[2]):
        return shape[1] == shape[2]
    return shape[0] < shape[2]


def _channels_last(image: Array) -> Array:
    if image.ndim == 2:
        return image[..., None]
    return np.moveaxis(image, 0, 2) if _channels_first(image.shape) else image


def _is_picture(space: Any) -> bool:
    """Whether it is large, and its values are brightnesses: 0 to 255, or fractions from 0 to 1."""
    if not isinstance(space, spaces.Box) or not 2 <= len(space.shape) <= 4:
        return False
    bright = (space.high == 255).all() or ((space.high == 1).all() and np.dtype(space.dtype).kind == "f")
    frame = _channels_last(space.low[0] if len(space.shape) == 4 else space.low)
    usual = len(space.shape) < 4 or frame.shape[2] in (1, 3)
    return bool(usual and bright and not space.low.any() and min(frame.shape[:2]) >= _SMALLEST_PICTURE)


def observations_of(space: Space[Any], reading: str = "", stacked: bool = False) -> Observations:
    """The way to read a space: one of `READINGS`, or else what it appears to be."""
    readable = _NUMERIC | spaces.Text | spaces.OneOf if reading == "vector" else _NUMERIC
    parts = [part for part in parts_of(space) if isinstance(part.space, readable)]
    if not parts:
        raise Error(f"the observations, {space!s:.200}, hold no fixed set of numbers to learn from.")
    only = parts[0].space if len(parts) == 1 else None
    if reading == "rgb":
        if not isinstance(only, spaces.Box) or len(only.shape) not in (2, 3):
            raise Error(f"env.observe_as=rgb needs a picture, and the observations are {space!s:.200}.")
        return Pictures(space, parts, "rgb")
    if reading == "vector":
        return Vectors(space, parts)
    if not reading and _is_picture(only):
        return Pictures(space, parts, "frames" * stacked)
    each = [integer_ranges(part.space) for part in parts]
    ranges = [entry for entries in each for entry in entries or ()]
    most = 2**31 if reading or isinstance(only, spaces.Discrete) else MAX_STATES
    if None not in each and few_combinations(ranges, most):
        return States(space, parts, ranges)
    if reading or isinstance(only, spaces.Discrete):
        raise Error(f"the observations, {space!s:.200}, are not integers with at most {most:,} combinations.")
    is_board = isinstance(only, spaces.Box | spaces.MultiBinary) and len(only.shape) in (2, 3)
    return (Planes if is_board else Vectors)(space, parts)
