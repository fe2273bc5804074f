"""A known model of a finite task, as arrays that kernels can sample from and back values up through."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, uncompiled
from rlterm.core.errors import Error
from rlterm.core.random import Random


@compiled
class Model(NamedTuple):
    """p(s', r | s, a), with each array indexed [state, action, outcome].

    An outcome that ends the episode has one past the last state as its `successor`. A value array
    holds a zero there, so a backup needs no test for terminal states.
    """

    probability: Array
    next_state: Array
    successor: Array
    reward: Array
    expected_reward: Array  # [state, action]
    starts: Array
    start_cumulative: Array

    def reset(self, body: Array, rng: Random) -> None:
        body[0] = self.starts[np.searchsorted(self.start_cumulative, rng.uniform(), side="right")]

    def move(self, body: Array, action: int, rng: Random) -> tuple[float, bool]:
        # Unsigned indices spare numba's test for negative ones, here where every step waits.
        s, a, draw, k = np.uint64(body[0]), np.uint64(action), rng.uniform(), 0
        p = self.probability[s, a]
        if len(p) == 3:
            k = (draw >= p[0]) + (draw >= p[0] + p[1])
        else:
            for outcome in range(len(p) - 1):
                draw -= p[outcome]
                k += draw >= 0
        place = s, a, np.uint64(k)
        body[0] = self.next_state[place]
        return self.reward[place], self.successor[place] == len(self.successor)

    def observe(self, body: Array, observation: Array) -> None:
        observation[0] = body[0]

    def backup(self, s: int, a: int, v: Array, gamma: float) -> float:
        """Σ p(s', r | s, a)·[r + γ·v(s')]"""
        p, to = self.probability[s, a], self.successor[s, a]
        if len(p) == 3:  # slippery ice; spelt out, it takes half the time
            future = p[0] * v[to[0]] + p[1] * v[to[1]] + p[2] * v[to[2]]
        else:
            future = 0.0
            for k in range(len(p)):
                future += p[k] * v[to[k]]
        return float(self.expected_reward[s, a] + gamma * future)

    def spread(self, distance: Array, queue: Array) -> None:
        """Breadth-first search from the start states, which stops at the end of an episode."""
        size = len(self.starts)
        for i in range(size):
            queue[i], distance[self.starts[i]] = self.starts[i], 0
        head = 0
        while head < size:
            s, head = queue[head], head + 1
            for a in range(self.probability.shape[1]):
                for k in range(self.probability.shape[2]):
                    to = self.successor[s, a, k]
                    if self.probability[s, a, k] > 0 and to < len(distance) and distance[to] < 0:
                        queue[size], distance[to], size = to, distance[s] + 1, size + 1

    @uncompiled
    def distances(self) -> Array:
        """The fewest steps from a start to each state that an agent can act in, and -1 for the rest."""
        distance = np.full(len(self.successor), -1)
        self.spread(distance, np.empty_like(distance))
        return distance

    @uncompiled
    def steps_to_best_reward(self) -> int:
        """The fewest steps in which an episode can earn the largest reward within reach."""
        distance = self.distances()
        rewards = np.where(self.probability > 0, self.reward, -np.inf).max(axis=(1, 2))[distance >= 0]
        return int(distance[distance >= 0][rewards == rewards.max()].min()) + 1

    @uncompiled
    def starting_among(self, states: Array) -> "Model":
        """The same dynamics, with episodes that begin uniformly among these states."""
        starts = np.array(states, np.int64)
        return self._replace(starts=starts, start_cumulative=np.arange(1, len(starts) + 1) / len(starts))

    @uncompiled
    def start_chances(self) -> Array:
        return np.diff(self.start_cumulative, prepend=0)

    @uncompiled
    def at_start(self, v: Array) -> float:
        return float(self.start_chances() @ v[self.starts])


def build_model(probability: Array, next_state: Array, reward: Array, ends: Array, start: Array) -> Model:
    starts = np.flatnonzero(start)
    cumulative = np.cumsum(start[starts], dtype=float)
    return Model(
        probability=np.ascontiguousarray(probability, float),
        next_state=np.ascontiguousarray(next_state, np.uint32),
        successor=np.ascontiguousarray(np.where(ends, len(start), next_state), np.uint32),
        reward=np.ascontiguousarray(reward, float),
        expected_reward=np.einsum("sak,sak->sa", probability, reward, order="C"),
        starts=starts,
        start_cumulative=cumulative / cumulative[-1],
    )


class Table(Mapping[int, dict[int, list[Any]]]):
    """A model as Gymnasium's `P`, whose rows are made as they are asked for."""

    def __init__(self, model: Model, first_action: int = 0) -> None:
        self._model, self._first_action = model, first_action

    def __len__(self) -> int:
        return len(self._model.successor)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __getitem__(self, s: int) -> dict[int, list[Any]]:
        if not 0 <= s < len(self):
            raise KeyError(s)
        model = self._model
        columns = model.probability[s], model.next_state[s], model.reward[s], model.successor[s] == len(self)
        actions = enumerate(zip(*(column.tolist() for column in columns), strict=True), self._first_action)
        return {a: [row for row in zip(*outcomes, strict=True) if row[0]] for a, outcomes in actions}


def model_from_table(table: Mapping[int, Mapping[int, Sequence[Any]]], start: Array, actions: int) -> Model:
    """Read Gymnasium's `P`: for each state and action, rows of (probability, next state, reward, ends)."""
    try:
        # A state where episodes end is often left without rows. A check of the env shows if it is ever acted in.
        lists = [list(table[s][a]) or [(1.0, s, 0.0, True)] for s in range(len(start)) for a in range(actions)]
        width = max(map(len, lists))
        # Padding repeats a real outcome, so that rounding in `move` cannot select an impossible one.
        padded = [rows + [(0.0, *max(rows)[1:])] * (width - len(rows)) for rows in lists]
        outcomes = np.array(padded, float).reshape(len(start), actions, width, 4)
    except (LookupError, TypeError, ValueError):
        raise Error("P does not list (probability, next state, reward, ends) for each P[s][a].") from None
    probability, next_state, reward, ends = np.moveaxis(outcomes, -1, 0)
    if probability.min() < 0 or not np.allclose(probability.sum(axis=2), 1):
        raise Error("the probabilities in P are not at least 0 with a sum of 1 for each state and action.")
    if not (np.isfinite(outcomes).all() and next_state.min() >= 0 and next_state.max() < len(start)):
        raise Error("P names a state or a reward that cannot be.")
    if not (start.min() >= 0 and start.sum() > 0):
        raise Error("initial_state_distrib gives no state a chance.")
    return build_model(probability, next_state, reward, ends != 0, start)
