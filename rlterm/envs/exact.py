"""Exact answers from a known model: optimal values, and the expected return of any policy."""

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel
from rlterm.envs.model import Model

# An answer that needs more backups than this (a few seconds' worth) is left out.
MAX_BACKUPS = 10**9
_FEWEST_SWEEPS, _MAX_SWEEPS = 500, 200_000
_TOLERANCE = 1e-12
_SETTLING_STEPS = 5000
_BEST = np.zeros((0, 0))


@kernel
def _sweeps(model: Model, policy: Array, v: Array, out: Array, gamma: float, count: int) -> bool:
    """Back up every state `count` times, or until nothing changes, and say which. No policy means the best.

    With `out` the same array as `v`, each backup sees the latest values. With another, sweep n gives the
    values of n steps to go.
    """
    states, actions = model.expected_reward.shape
    for _ in range(count):
        change = 0.0
        for s in range(states - 1, -1, -1):
            new = 0.0 if len(policy) else -np.inf
            for a in range(actions):
                if not len(policy):
                    new = max(new, model.backup(s, a, v, gamma))
                elif policy[s, a] > 0:
                    new += policy[s, a] * model.backup(s, a, v, gamma)
            change = max(change, abs(new - v[s]) / (1 + abs(new)))
            out[s] = new
        for s in range(states):
            v[s] = out[s]
        if change < _TOLERANCE:
            return True
    return False


def _sweep_cost(model: Model) -> int:
    """In backups of a state with a lake's 12 outcomes, which the budgets count."""
    return (len(model.successor) + 1) * max(1, model.successor[0].size // 12)


def values_within(model: Model, gamma: float, sweeps: int) -> Array:
    """The best values that so many sweeps find, settled or not."""
    v = np.zeros(len(model.successor) + 1)
    _sweeps(model, _BEST, v, v, gamma, max(1, min(sweeps, MAX_BACKUPS // 500 // _sweep_cost(model))))
    return v


def state_values(model: Model, gamma: float, policy: Array = _BEST, backups: int = MAX_BACKUPS // 4) -> Array | None:
    """v* or a policy's values, with a last entry of 0 for the end. None if they do not settle."""
    v = np.zeros(len(model.successor) + 1)
    sweeps = min(_MAX_SWEEPS, backups // _sweep_cost(model))
    return v if sweeps >= _FEWEST_SWEEPS and _sweeps(model, policy, v, v, gamma, sweeps) else None


def action_values(model: Model, v: Array, gamma: float) -> Array:
    """One step of lookahead from `state_values`."""
    return np.asarray(model.expected_reward + gamma * (model.probability * v[model.successor]).sum(axis=2))


def best_actions(model: Model, q: Array, gamma: float) -> Array:
    """A greedy action for each state. Undiscounted, some tied ones circle forever: take those that end."""
    if gamma == 1:
        tied = q >= q.max(axis=1, keepdims=True) - 1e-7
        ending = (model.probability * (model.successor == len(q))).sum(axis=2)
        race = model._replace(expected_reward=np.where(tied, ending, -np.inf))
        patience = 1 - 1 / (1000 + len(q))
        if (v := state_values(race, patience)) is not None:
            q = action_values(race, v, patience)
    return np.asarray(q.argmax(axis=1))


def return_within(model: Model, limit: int, policy: Array = _BEST) -> float | None:
    """The expected return of an episode cut at `limit` steps. No policy means the best possible."""
    v = np.zeros(len(model.successor) + 1)
    affordable = MAX_BACKUPS // _sweep_cost(model) // (1 if len(policy) else model.successor.shape[1])
    if limit > 5 * affordable:  # too far to hope that the values settle first
        return None
    settled = _sweeps(model, policy, v, v.copy(), 1.0, min(limit, affordable))
    return model.at_start(v) if settled or limit <= affordable else None


def best_return(model: Model) -> float | None:
    v = state_values(model, 1.0, backups=MAX_BACKUPS // 20)
    return None if v is None else model.at_start(v)


def return_unlimited(model: Model, policy: Array) -> float:
    """A policy's expected return with no step limit. Infinite if it can circle forever, earning as it goes."""
    from scipy import sparse  # a fifth of a second that only evaluation should pay
    from scipy.sparse.csgraph import dijkstra
    from scipy.sparse.linalg import spsolve

    end = len(policy)
    chance = policy[:, :, None] * model.probability
    s, a, k = np.nonzero(chance)
    moves = sparse.csr_array((chance[s, a, k], (s, model.successor[s, a, k])), shape=(end + 1, end + 1))
    reward = np.append((policy * model.expected_reward).sum(axis=1), 0)

    def within_reach(graph: sparse.csr_array, sources: Array) -> Array:
        return np.asarray(np.isfinite(dijkstra(graph, indices=sources, unweighted=True, min_only=True)))

    _, group = sparse.csgraph.connected_components(moves, connection="strong")
    origin, target = moves.nonzero()
    passing = np.isin(group, group[origin[group[origin] != group[target]]])
    reached = within_reach(moves, model.starts)
    if reward[reached & ~passing].any():
        # Lazy steps settle even where the chain is periodic. What they earn in the end is the average reward.
        gain = reward * ~passing
        for _ in range(min(_SETTLING_STEPS, 10**8 // moves.nnz)):
            gain = (gain + moves @ gain) / 2
        return float(np.copysign(np.inf, model.at_start(gain) or reward[reached & ~passing].sum()))
    v, solved = np.zeros(end + 1), np.flatnonzero(reached & passing)
    if len(solved):
        v[solved] = spsolve((sparse.eye_array(len(solved)) - moves[solved][:, solved]).tocsc(), reward[solved])
    return model.at_start(v)
