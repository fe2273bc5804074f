"""Jack's car rental (example 4.2): each night, move up to five cars between two lots."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, kernel
from rlterm.core.errors import Error
from rlterm.core.figures import Figure, Note, Phrase
from rlterm.core.random import Random
from rlterm.core.settings import real, whole
from rlterm.envs.actions import Actions
from rlterm.envs.book.base import Book, BookEnv, listed, meter
from rlterm.envs.grid import Grid
from rlterm.envs.model import Model, build_model
from rlterm.envs.worlds import Env


@kernel
def _poisson(mean: float, rng: Random) -> int:
    count, product, floor = 0, rng.uniform(), math.exp(-mean)
    while product > floor:
        count, product = count + 1, product * rng.uniform()
    return count


@compiled
class Lots(NamedTuple):
    """One night and day. The model has only the mean of a day's takings; these dynamics draw the customers."""

    model: Model
    mornings: Array  # [state, action, lot]: the cars there after the night's move
    costs: Array  # [state, action]
    requests: Array
    returns: Array
    capacity: int
    rent: float

    def reset(self, body: Array, rng: Random) -> None:
        self.model.reset(body, rng)

    def move(self, body: Array, action: int, rng: Random) -> tuple[float, bool]:
        state, body[0] = body[0], 0
        reward = -self.costs[state, action]
        for lot in range(2):
            cars = self.mornings[state, action, lot]
            rented = min(cars, _poisson(self.requests[lot], rng))
            evening = min(cars - rented + _poisson(self.returns[lot], rng), self.capacity)
            reward, body[0] = reward + self.rent * rented, body[0] * (self.capacity + 1) + evening
        return reward, False

    def observe(self, body: Array, observation: Array) -> None:
        observation[0] = body[0]


def _capped_poisson(mean: float, cap: int) -> Array:
    """The chances of 0 to `cap`, where the last takes the whole tail."""
    chances = np.array([math.exp(-mean) * mean**n / math.factorial(n) for n in range(cap)])
    return np.append(chances, max(0.0, 1 - chances.sum()))


def _day(requests: float, returns: float, capacity: int) -> tuple[Array, Array]:
    """For each count of cars in one lot in the morning: the chance of each in the evening, and the mean rented."""
    renting, returning = np.zeros((2, capacity + 1, capacity + 1))
    for cars in range(capacity + 1):
        renting[cars, cars::-1] = _capped_poisson(requests, cars)
        returning[cars, cars:] = _capped_poisson(returns, capacity - cars)
    counts = np.arange(capacity + 1)
    return renting @ returning, counts - renting @ counts


def _means(name: str, given: object) -> Array:
    if len(means := listed(given)) != 2:
        raise Error(f"{name} must be two means, one for each lot, as in 3,4.")
    return np.array([real(f"each of {name}", mean, 0, 100) for mean in means])


class CarRentalEnv(BookEnv):
    """The action is how many cars go from the first lot to the second. Only those that are there can move."""

    def __init__(
        self,
        capacity: int = 20,
        max_move: int = 5,
        requests: Any = (3, 4),
        returns: Any = (3, 2),
        rent: float = 10.0,
        move_cost: float = 2.0,
    ) -> None:
        capacity, max_move = whole("env.capacity", capacity, 1, 25), whole("env.max_move", max_move, 1, 10)
        requests, returns = _means("env.requests", requests), _means("env.returns", returns)
        rent, move_cost = real("env.rent", rent, 0, 1e6), real("env.move_cost", move_cost, 0, 1e6)
        states, moves = np.arange((capacity + 1) ** 2), np.arange(-max_move, max_move + 1)
        first, second = np.divmod(states[:, None], capacity + 1)
        moved = np.clip(moves, -second, first)
        self.allowed = moved == moves
        first, second = np.minimum(first - moved, capacity), np.minimum(second + moved, capacity)
        costs = move_cost * np.abs(moved)

        (evening1, rented1), (evening2, rented2) = (_day(requests[lot], returns[lot], capacity) for lot in range(2))
        probability = (evening1[first][..., None] * evening2[second][..., None, :]).reshape(*moved.shape, -1)
        takings = rent * (rented1[first] + rented2[second]) - costs
        probability, after, reward = np.broadcast_arrays(probability, states.astype(np.uint32), takings[..., None])
        model = build_model(probability, after, reward, np.array(False), np.ones(len(states)))
        mornings = np.stack([first, second], axis=-1)
        super().__init__(model, Lots(model, mornings, costs, requests, returns, capacity, rent), None, -max_move)


class CarRental(Book):
    gamma = 0.9

    @cached_property
    def actions(self) -> Actions:
        most = len(self.allowed[0]) // 2
        return Actions(tuple(map(str, range(-most, most + 1))), idle=most, first=-most)

    @cached_property
    def allowed(self) -> Array:
        return np.asarray(self.definition.allowed)

    @property
    def _side(self) -> int:
        return int(self.definition.dynamics.capacity) + 1

    def describe(self, state: int) -> str:
        return "{},{}".format(*divmod(state, self._side))

    def grid(self, state: int) -> Grid:
        labels = [str(cars) for cars in range(self._side)]
        states = np.arange(self.states).reshape(self._side, -1)[::-1].ravel()
        caption = "↑ first lot  → second"
        return Grid((self._side, self._side), states, row_labels=labels[::-1], column_labels=labels, caption=caption)

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        lines: list[Phrase | list[Phrase]] = []
        for lot, cars in zip(("first", "second"), divmod(int(observation[0]), self._side), strict=True):
            lines += [f"{lot} lot: {cars}", meter(cars, self._side - 1), ""]
        return Note(lines[:-1])

    def facts(self) -> str:
        return f"{self.limit:,} days"
