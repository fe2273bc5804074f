"""The steps taken since the last update."""

from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State

SAMPLE_BYTES = 80  # beside its frame and its action


class Rollout(NamedTuple):
    """Each array has an entry for each sample. Round t of copy i is at t·copies + i."""

    slots: Array  # where s lies among the frames
    actions: Array
    log_pi: Array  # ln π(a|s) when a was taken
    rewards: Array
    values: Array  # V(s)
    next_values: Array  # V(s′), or 0 after an end
    goes_on: Array  # whether the copy's next sample is of the same episode

    # Scratch, for an update
    advantages: Array
    returns: Array
    order: Array

    @classmethod
    def blank(cls, size: int, action_size: int) -> "Rollout":
        numbers, places = np.zeros((6, size)), np.zeros((2, size), np.int64)
        actions, goes_on = np.zeros((size, action_size)), np.zeros(size, bool)
        return cls(places[0], actions, *numbers[:4], goes_on, *numbers[4:], places[1])  # type: ignore[call-arg]

    def arrays(self, count: int) -> State:
        """Of the first samples."""
        kept = self._fields[: self._fields.index("advantages")]
        return {name: getattr(self, name)[:count] for name in kept}
