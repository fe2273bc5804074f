"""From an observation to its feature vector x(s)."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlterm.agents.exploration import DiscountSettings
from rlterm.agents.vectors import Vector, dot
from rlterm.core.arrays import Array
from rlterm.core.callback import Callback, callback
from rlterm.core.compiled import compiled
from rlterm.core.errors import Error
from rlterm.core.settings import Code, setting
from rlterm.core.usercode import blamed
from rlterm.core.words import raised
from rlterm.envs.task import Task
from rlterm.envs.truth import live_states

KINDS = ("raw", "polynomial", "fourier", "tiles", "one-hot", "aggregation", "task")
RAW, POLYNOMIAL, FOURIER, TILES, ONE_HOT, AGGREGATION, TABLE, FUNCTION = range(len(KINDS) + 1)
MAX_TERMS = 20_000
MAX_WEIGHTS = 20_000_000


@dataclass(frozen=True)
class FeatureSettings(DiscountSettings):
    features: str = setting(
        "polynomial",
        "how a state becomes a vector; or your function, as file.py:name",
        choices=KINDS,
        fixed=True,
        code=True,
    )
    degree: int = setting(2, "of the polynomial, or the order of the Fourier basis", 1, 20, fixed=True)
    tilings: int = setting(8, "how many offset grids tile the space", 1, 1024, fixed=True)
    tiles: int = setting(8, "tiles across each variable, in each grid", 1, 4096, fixed=True)
    groups: int = setting(10, "of neighbouring states, in state aggregation", 1, 10**7, fixed=True)


@compiled
class Basis(NamedTuple):
    kind: int
    terms: Array  # polynomial: an earlier term and the input that multiplies it; Fourier: the frequencies
    tiles: int
    centre: Array
    scale: Array
    by_state: Array  # if states are discrete: the inputs of each, or its group, or its very features
    inputs: Array  # scratch: the observation scaled to about [-1, 1]
    vectors: Vector  # two of them, used in turn
    turn: Array
    function: Callback  # fills in the vector whose turn it is

    def encode(self, observation: Array) -> Vector:
        """The result holds until the call after next, so that x(S) and x(S') can be in hand together."""
        turn = self.turn[0] = 1 - self.turn[0]
        vector = Vector(self.vectors.places[turn], self.vectors.x[turn], self.vectors.observation[turn])
        for i in range(len(observation)):
            vector.observation[i] = observation[i]
        if self.kind < ONE_HOT:
            self.expand(observation, vector.places, vector.x)
        elif self.kind == FUNCTION:
            self.function.call(turn)
        elif self.kind == TABLE:
            for j in range(len(vector.x)):
                vector.x[j] = self.by_state[int(observation[0]), j]
        else:
            vector.places[0], vector.x[0] = self.by_state[int(observation[0]), 0], 1.0
        return vector

    def expand(self, observation: Array, places: Array, x: Array) -> None:
        u = self.inputs
        for i in range(len(u)):
            given = self.by_state[int(observation[0]), i] if len(self.by_state) else observation[i]
            u[i] = (given - self.centre[i]) * self.scale[i]
        if self.kind <= POLYNOMIAL:
            x[0] = 1.0
            for j in range(1, len(x)):
                x[j] = x[np.uint64(self.terms[j, 0])] * u[np.uint64(self.terms[j, 1])]
        elif self.kind == FOURIER:
            for j in range(len(x)):
                phase = 0.0
                for i in range(len(u)):
                    phase += self.terms[j, i] * (u[i] + 1)
                x[j] = math.cos(phase * (math.pi / 2))
        else:
            self.tile(places, x)

    def tile(self, places: Array, x: Array) -> None:
        """Each grid is shifted by odd multiples of a fraction of a tile, which avoids diagonal artefacts."""
        u, fraction = self.inputs, 1 / len(x)
        for i in range(len(u)):
            u[i] = (min(u[i], 1 - 1e-9) + 1) * self.tiles / 2 if u[i] > -1 else 0.0
        for tiling in range(len(x)):
            place = tiling
            for i in range(len(u)):
                shift = tiling * (2 * i + 1) * fraction
                place = place * (self.tiles + 1) + int(u[i] + shift - int(shift))
            places[tiling], x[tiling] = place, 1.0

    def products(self, observations: Array, w: Array, out: Array) -> None:
        """wᵀx(s) for each observation and each row of w."""
        for i in range(len(observations)):
            x = self.encode(observations[i])
            for a in range(len(w)):
                out[i, a] = dot(w[a], x)


class Features:
    """A basis for a task, with its size and a name for each feature."""

    size: int
    active: int  # how many can be non-zero at once

    def __init__(self, task: Task, settings: FeatureSettings) -> None:
        self._task, self._tiles = task, settings.tiles
        self._function = settings.features.function() if isinstance(settings.features, Code) else None
        self.kind = (TABLE if task.states else FUNCTION) if self._function else KINDS.index(settings.features)
        self._inputs, by_state, (low, high) = _inputs(task)
        self._names: list[str] = []
        terms: list[tuple[int, ...]] = []
        if self.kind == FUNCTION:
            self.size = self.active = len(self._asked(task.world(0).observation))
        elif self.kind >= ONE_HOT:
            by_state = self._tabulated() if self._function else _by_state(task, settings)
            self.size, self.active = (by_state.shape[1],) * 2 if self.kind == TABLE else (int(by_state.max()) + 1, 1)
        elif self.kind == TILES:
            self.size, self.active = settings.tilings * (settings.tiles + 1) ** len(low), settings.tilings
        else:
            degree = 1 if self.kind == RAW else settings.degree
            terms = self._frequencies(degree) if self.kind == FOURIER else self._monomials(degree)
            self.size = self.active = len(terms)
        if self.size * len(task.actions) > MAX_WEIGHTS:
            raise Error(
                f"{settings.features} would take more than {MAX_WEIGHTS:,} weights. Use fewer, or other features."
            )
        centre, scale = (low + high) / 2, 2 / np.maximum(high - low, 1e-9)
        table = np.array(terms or [()], np.int64)
        seen = np.zeros((2, 1), np.int64) if task.states else np.zeros((2, len(low)))
        vectors = Vector(np.indices((2, self.active))[1], np.zeros((2, self.active)), seen)
        inputs, turn = np.zeros(len(low)), np.zeros(1, np.int64)

        def fill_in(turn: int) -> float:
            vectors.x[turn] = self._asked(vectors.observation[turn], self.size)
            return 0.0

        self._fill_in = fill_in  # kernels hold only its address
        self.basis = Basis(
            self.kind, table, settings.tiles, centre, scale, by_state, inputs, vectors, turn, callback(fill_in)
        )

    def _asked(self, observation: Array, size: int = 0) -> Array:
        """What the user's function makes of an encoded observation."""
        task, space = self._task, self._task.observation_space
        assert self._function
        with blamed("the feature function"):
            raw = task.decode(int(observation[0])) if task.states else spaces.unflatten(space, observation.copy())
            x = np.asarray(self._function(raw), float).ravel()
        if not (np.isfinite(x).all() and 0 < len(x) == (size or len(x))):
            raise Error(f"the feature function must return {size or 'some'} finite numbers, not {x!s:.80}.")
        return x

    def _tabulated(self) -> Array:
        """A state in which no agent acts has no features, and the function is not asked about it."""
        live = live_states(self._task)
        size = len(self._asked(live[:1]))
        if size * self._task.states > MAX_WEIGHTS:
            raise Error(f"{size:,} features for each of {self._task.states:,} states pass {MAX_WEIGHTS:,} numbers.")
        table = np.zeros((self._task.states, size))
        table[live] = [self._asked(state, size) for state in live[:, None]]
        return table

    def _monomials(self, degree: int) -> list[tuple[int, ...]]:
        count = len(self._inputs)
        _require_few(math.comb(count + degree, degree))
        products = [
            each for d in range(degree + 1) for each in itertools.combinations_with_replacement(range(count), d)
        ]
        places = {product: place for place, product in enumerate(products)}
        for powers in map(Counter, products):
            factors = (self._inputs[i] + raised(n) * (n > 1) for i, n in powers.items())
            self._names.append("·".join(factors) or "bias")
        return [(places[product[:-1]], product[-1]) if product else (0, 0) for product in products]

    def _frequencies(self, order: int) -> list[tuple[int, ...]]:
        """Past four inputs the full basis is vast, so each wave then involves at most two of them."""
        count = len(self._inputs)
        coupled = count if count <= 4 else 2
        _require_few(sum(math.comb(count, k) * order**k for k in range(coupled + 1)))
        waves = [
            tuple(dict(zip(chosen, speeds, strict=True)).get(i, 0) for i in range(count))
            for k in range(coupled + 1)
            for chosen in itertools.combinations(range(count), k)
            for speeds in itertools.product(range(1, order + 1), repeat=k)
        ]
        self._names = [f"cos({','.join(map(str, wave))})" if any(wave) else "bias" for wave in waves]
        return waves

    def name(self, feature: int) -> str:
        if self.kind == ONE_HOT:
            return f"state {self._task.describe(feature)}"
        if self.kind > ONE_HOT:
            return f"{'group ' if self.kind == AGGREGATION else 'x'}{feature + 1}"
        if self.kind != TILES:
            return self._names[feature]
        tiling, *cell = np.unravel_index(feature, (self.active, *[self._tiles + 1] * len(self._inputs)))
        return f"tile {tiling}:{','.join(map(str, cell))}"

    def values(self, w: Array, observations: Array) -> Array:
        out = np.empty((len(observations), len(w)))
        self.basis.products(np.ascontiguousarray(observations, self.basis.vectors.observation.dtype), w, out)
        return out


def _require_few(terms: int) -> None:
    if terms > MAX_TERMS:
        raise Error(f"that basis has {terms:,} terms, and the most allowed is {MAX_TERMS:,}. Lower the degree.")


def _by_state(task: Task, settings: FeatureSettings) -> Array:
    if settings.features == "task":
        if task.features is None:
            raise Error(f"features=task needs a task that comes with features, and {task.title} has none.")
        return np.ascontiguousarray(task.features, float)
    if not task.states:
        raise Error(f"features={settings.features} needs discrete states, which {task.title} does not have.")
    if settings.features == "one-hot":
        return np.arange(float(task.states))[:, None]
    live = live_states(task)
    rank = np.searchsorted(live, np.arange(task.states)).clip(max=len(live) - 1)
    return np.array(rank[:, None] * min(settings.groups, len(live)) // len(live), float)


def _inputs(task: Task) -> tuple[list[str], Array, tuple[Array, Array]]:
    """The names of the numbers that describe a state, their table if states are discrete, and their bounds."""
    if not task.states:
        return list(task.variables), np.zeros((0, 0)), task.bounds
    grid = task.grid(0)
    names, shape = (["row", "column"], grid.shape) if grid and grid.states is None else (["state"], (task.states,))
    coordinates = np.ascontiguousarray(np.indices(shape).reshape(len(shape), -1).T, float)
    return names, coordinates, (np.zeros(len(shape)), np.array(shape) - 1.0)
