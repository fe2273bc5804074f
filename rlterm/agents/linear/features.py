"""Feature vectors x(s), each held as the places and the values of its entries that may be non-zero."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.errors import Error
from rlterm.core.settings import Settings, setting
from rlterm.envs.task import Task

KINDS = ("raw", "polynomial", "fourier", "tiles", "one-hot")
RAW, POLYNOMIAL, FOURIER, TILES, ONE_HOT = range(len(KINDS))
MAX_TERMS = 20_000
MAX_WEIGHTS = 20_000_000
_POWERS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class FeatureSettings(Settings):
    features: str = setting("polynomial", "how a state becomes a vector", choices=KINDS, fixed=True)
    degree: int = setting(2, "of the polynomial, or the order of the Fourier basis", 1, 20, fixed=True)
    tilings: int = setting(8, "how many offset grids tile the space", 1, 1024, fixed=True)
    tiles: int = setting(8, "tiles across each variable, in each grid", 1, 4096, fixed=True)


@compiled
class Basis(NamedTuple):
    kind: int
    terms: Array  # polynomial: an earlier term and the input that multiplies it; Fourier: the frequencies
    tiles: int
    centre: Array
    scale: Array
    coordinates: Array  # the inputs of each state, if states are discrete
    inputs: Array  # scratch: the observation scaled to about [-1, 1]

    def encode(self, observation: Array, places: Array, x: Array) -> None:
        """`places` must start as 0, 1, 2 and so on, which a dense basis leaves alone."""
        u = self.inputs
        if self.kind == ONE_HOT:
            places[0], x[0] = int(observation[0]), 1.0
            return
        for i in range(len(u)):
            given = self.coordinates[int(observation[0]), i] if len(self.coordinates) else observation[i]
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

    def values(self, observations: Array, w: Array, places: Array, x: Array, out: Array) -> None:
        """wᵀx(s) for each observation and each row of w."""
        for i in range(len(observations)):
            self.encode(observations[i], places, x)
            for a in range(len(w)):
                out[i, a] = 0.0
                for j in range(len(x)):
                    out[i, a] += w[a, places[j]] * x[j]


class Features:
    """A basis for a task, with its size and a name for each feature."""

    def __init__(self, task: Task, settings: FeatureSettings) -> None:
        self._task, self._tiles, self.kind = task, settings.tiles, KINDS.index(settings.features)
        self._inputs, coordinates, (low, high) = _inputs(task)
        self._names: list[str] = []
        terms: list[tuple[int, ...]] = []
        if self.kind == ONE_HOT:
            if not task.states:
                raise Error(f"features=one-hot needs discrete states, which {task.title} does not have.")
            self.size, self.active = task.states, 1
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
        scaling = (low + high) / 2, 2 / np.maximum(high - low, 1e-9)
        table = np.array(terms or [()], np.int64)
        self.basis = Basis(self.kind, table, settings.tiles, *scaling, coordinates, np.zeros(len(low)))

    def _monomials(self, degree: int) -> list[tuple[int, ...]]:
        count = len(self._inputs)
        _require_few(math.comb(count + degree, degree))
        products = [
            each for d in range(degree + 1) for each in itertools.combinations_with_replacement(range(count), d)
        ]
        places = {product: place for place, product in enumerate(products)}
        for powers in map(Counter, products):
            factors = (self._inputs[i] + (str(n).translate(_POWERS) if n > 1 else "") for i, n in powers.items())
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
        if self.kind != TILES:
            return self._names[feature]
        tiling, *cell = np.unravel_index(feature, (self.active, *[self._tiles + 1] * len(self._inputs)))
        return f"tile {tiling}:{','.join(map(str, cell))}"

    def values(self, w: Array, observations: Array) -> Array:
        out = np.empty((len(observations), len(w)))
        self.basis.values(np.ascontiguousarray(observations), w, np.arange(self.active), np.empty(self.active), out)
        return out


def _require_few(terms: int) -> None:
    if terms > MAX_TERMS:
        raise Error(f"that basis has {terms:,} terms, and the most allowed is {MAX_TERMS:,}. Lower the degree.")


def _inputs(task: Task) -> tuple[list[str], Array, tuple[Array, Array]]:
    """The names of the numbers that describe a state, their table if states are discrete, and their bounds."""
    if not task.states:
        return list(task.variables), np.zeros((0, 0)), task.bounds
    grid = task.grid(0)
    names, shape = (["row", "column"], grid.shape) if grid and grid.states is None else (["state"], (task.states,))
    coordinates = np.ascontiguousarray(np.indices(shape).reshape(len(shape), -1).T, float)
    return names, coordinates, (np.zeros(len(shape)), np.array(shape) - 1.0)
