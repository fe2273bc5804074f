"""From the moves that Go-Explore tried to values and policies that a network can learn."""

import numpy as np
from scipy import sparse

from rlterm.agents.search.explorer import Report
from rlterm.core.arrays import Array
from rlterm.envs import montezuma

_WIDTH = len(montezuma.GRAIN)
COLUMNS = 2 * _WIDTH + 3
_SWEEPS = 500
_HOPE = 0.3  # the least that a later room is worth, though no points have been found from it yet
_DOUBT = 0.05  # the share of its value that a place met once loses, so that no plan rests on a frame-perfect fluke
_TEMPERATURE = 0.004  # an action worth this share less than the best is e times less likely


def transitions(report: Report) -> Array:
    """A row of bytes for each move: the summaries before and after, the action, whether it scored, and ended."""
    summaries, ended = montezuma.summarise(report.memories), np.zeros(len(report.actions), bool)
    ended[-1] = report.ended
    return np.column_stack([summaries[:-1], summaries[1:], report.actions, report.rewards > 0, ended])


def lessons(rows: Array, actions: int, gamma: float) -> tuple[Array, Array, Array]:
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
    least, trust = np.zeros(len(kinds)), 1 - _DOUBT / np.bincount(before, minlength=len(kinds)).clip(1)
    least[states[montezuma.beyond_the_first_room(summaries)]] = _HOPE
    for _ in range(_SWEEPS):
        q = (rewards + model @ v).reshape(-1, actions) * trust[:, None]
        v = np.maximum(q.max(axis=1), least)
    liking = np.exp((q / np.maximum(v, 1e-9)[:, None] - 1) / _TEMPERATURE) * (counts > 0).reshape(q.shape)
    policies = liking / np.maximum(liking.sum(axis=1, keepdims=True), 1e-30)
    # A summary that was often met has a sounder lesson, so it is taught more often.
    _, each, met = np.unique(_numbered(summaries[: len(rows)]), return_index=True, return_counts=True)
    taught = np.repeat(each, np.sqrt(met).astype(int))
    return summaries[taught], v[before[taught]], policies[before[taught]]


def _numbered(summaries: Array) -> Array:
    return np.ascontiguousarray(summaries).view(np.uint64)[:, 0]
