"""Which entry of its table a script takes to be the best. It cannot be asked, so its latest choices tell."""

import numpy as np

from rlterm.agents.policy import TablePolicy
from rlterm.core.arrays import Array
from rlterm.envs.task import Task

_LEAST_CHOICES, _LEAST_AGREEMENT, _MARGIN = 30, 0.6, 0.2


def table_policy(task: Task, q: Array, states: Array, actions: Array) -> TablePolicy:
    """Greedy on the table, unless another reading explains the `actions` taken in those `states` far better."""
    values, counts = np.unique(q, return_counts=True)
    readings = {
        "greedy policy": q,
        "the lowest entry of each row, as the script chooses": -q,
        "the highest entry that the script has updated, since it avoids the others": np.where(
            q == values[counts.argmax()], -np.inf, q
        ),
    }
    # In a state that it has seldom met, it may still be trying each action.
    familiar = np.bincount(states)[states] > q.shape[1]
    states, actions, label = states[familiar], actions[familiar], next(iter(readings))
    if len(states) >= _LEAST_CHOICES:
        agreement = {
            name: np.mean(each[states, actions] == each[states].max(axis=1)) for name, each in readings.items()
        }
        best = max(agreement, key=agreement.__getitem__)
        label = best if agreement[best] >= max(_LEAST_AGREEMENT, agreement[label] + _MARGIN) else label
    policy = TablePolicy(task, q, readings[label].argmax(axis=1))
    policy.label = label
    return policy
