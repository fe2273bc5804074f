"""From the moves that Go-Explore tried to values and policies that a network can learn."""

import numpy as np
from scipy import sparse

from rlterm.agents.search.go_explore.archive import Trajectory
from rlterm.core.arrays import Array
from rlterm.envs import montezuma

_WIDTH = len(montezuma.GRAIN)
COLUMNS = 2 * _WIDTH + 3
_SWEEPS = 500
_LATER_ROOM_VALUE = 0.3  # the least that one is worth, though no points have been found from it yet
_RARITY_PENALTY = 0.05  # the share of its value that a place met once loses, so that no plan rests on a fluke
_TEMPERATURE = 0.004  # an action worth this share less than the best is e times less likely


def transitions(trajectory: Trajectory) -> Array:
    """A row of bytes for each move: the summaries before and after, the action, whether it scored, and ended."""
    summaries, ended = montezuma.summarise(trajectory.memories), np.zeros(len(trajectory.actions), bool)
    ended[-1] = trajectory.ended
    return np.column_stack([summaries[:-1], summaries[1:], trajectory.actions, trajectory.rewards > 0, ended])


def targets(rows: Array, actions: int, gamma: float) -> tuple[Array, Array, Array]:
    """Summaries, each with a value and a policy, by value iteration on the model that the transitions sample."""
    rows = rows[montezuma.coherent(rows[:, :_WIDTH], rows[:, _WIDTH : 2 * _WIDTH])]
    summaries = np.concatenate([rows[:, :_WIDTH], rows[:, _WIDTH : 2 * _WIDTH]])
    kinds, states = np.unique(_numbered(summaries // montezuma.GRAIN), return_inverse=True)
    (before, after), (action, scored, ended) = states.reshape(2, -1), rows[:, 2 * _WIDTH :].T.astype(int)
    pairs, size = before * actions + action % actions, len(kinds) * actions
    # Summaries leave out enemies, so deaths are left out too: it is for the search to see those coming.
    counts = np.bincount(pairs, ended == 0, size)
    shares = (ended == 0) / np.maximum(counts[pairs], 1)
    model = sparse.csr_array((gamma * shares, (pairs, after)), (size, len(kinds)))
    rewards, v = np.bincount(pairs, shares * scored, size), np.zeros(len(kinds))
    least, trust = np.zeros(len(kinds)), 1 - _RARITY_PENALTY / np.bincount(before, minlength=len(kinds)).clip(1)
    least[states[montezuma.beyond_the_first_room(summaries)]] = _LATER_ROOM_VALUE
    for _ in range(_SWEEPS):
        q = (rewards + model @ v).reshape(-1, actions) * trust[:, None]
        v = np.maximum(q.max(axis=1), least)
    softmax = np.exp((q / np.maximum(v, 1e-9)[:, None] - 1) / _TEMPERATURE) * (counts > 0).reshape(q.shape)
    policies = softmax / np.maximum(softmax.sum(axis=1, keepdims=True), 1e-30)
    # A summary that was often met has sounder targets, so it is repeated more often.
    _, each, met = np.unique(_numbered(summaries[: len(rows)]), return_index=True, return_counts=True)
    kept = np.repeat(each, np.sqrt(met).astype(int))
    return summaries[kept], v[before[kept]], policies[before[kept]]


def _numbered(summaries: Array) -> Array:
    return np.ascontiguousarray(summaries).view(np.uint64)[:, 0]
