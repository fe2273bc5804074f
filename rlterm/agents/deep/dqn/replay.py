"""Experience replay: steps drawn by priority (Schaul et al., 2016), with their n-step returns."""

from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State, fill, require_indices
from rlterm.core.compiled import compiled, uncompiled
from rlterm.core.errors import require
from rlterm.core.random import Random
from rlterm.envs.preprocessing import Frames

GOES_ON, TERMINATED, TRUNCATED, LIFE_LOST = range(4)
SLOT_BYTES = 70  # beside the frame's record, with a snapshot


class Batch(NamedTuple):
    slots: Array  # of the state acted in
    next_slots: Array  # of the state to bootstrap from
    returns: Array  # r₀ + γ·r₁ + …
    lengths: Array  # how many rewards those hold
    terminal: Array
    importance: Array
    bootstraps: Array
    targets: Array
    errors: Array

    @classmethod
    def blank(cls, size: int) -> "Batch":
        slots, next_slots, lengths = np.zeros((3, size), np.int64)
        return cls(slots, next_slots, np.zeros(size), lengths, np.zeros(size, bool), *np.zeros((4, size)))


@compiled
class Replay(NamedTuple):
    """The step taken from each slot of `frames`.

    An episode's last frame has a slot of its own, never drawn, so that a time-out can bootstrap from it.
    """

    frames: Frames
    actions: Array
    rewards: Array
    endings: Array
    tree: Array  # its second half holds the priorities, and each node before that the sum of its two children
    top: Array  # the priority of a sample not yet learned from
    n_step: int

    def priority_of(self, slot: int) -> float:
        return float(self.tree[len(self.tree) // 2 + slot])

    def set_priority(self, slot: int, priority: float) -> None:
        node = np.uint64(len(self.tree) // 2 + slot)
        total = self.tree[node] = np.float32(priority)
        while node > 1:
            total += self.tree[node ^ np.uint64(1)]
            node >>= np.uint64(1)
            self.tree[node] = total

    def store_step(self, copy: int, action: int, reward: float, ending: int, reached: Array, fresh: Array) -> None:
        """`fresh` begins the next episode, if this one is over. A step can be drawn once its whole return is known."""
        frames, slot = self.frames, self.frames.newest[copy]
        self.actions[slot], self.rewards[slot], self.endings[slot] = action, reward, ending
        over = ending in (TERMINATED, TRUNCATED)
        for back in range(0 if over else self.n_step - 1, min(self.n_step, frames.ages[slot] + 1)):
            self.set_priority(frames.shifted(slot, -back), self.top[0])
        for k in range(1 + over):
            self.store_frame(copy, fresh if k else reached, k == 1)

    def store_frame(self, copy: int, observation: Array, first: bool) -> None:
        slot = self.frames.add_frame(copy, observation, first)
        for later in range(self.frames.look_back()):  # the oldest samples have just lost a frame
            if self.priority_of(self.frames.shifted(slot, later)):
                self.set_priority(self.frames.shifted(slot, later), 0.0)

    def expire(self, copy: int, age: int) -> None:
        """Draw no more from the steps that have just grown this old: two, if an episode has ended."""
        if age + 2 < len(self.actions) // len(self.frames.newest):
            for back in range(age + 1, age + 3):
                self.set_priority(self.frames.shifted(self.frames.newest[copy], -back), 0.0)

    def draw_batch(self, rng: Random, γ: float, correction: float, batch: Batch) -> None:
        """One sample from each equal share of the total priority. `correction` is the importance weights' exponent."""
        tree, size, slots, masses = self.tree, len(batch.slots), batch.slots, batch.returns
        for i in range(size):
            slots[i], masses[i] = 1, (i + rng.uniform()) / size * tree[1]
        while slots[0] < len(tree) // 2:  # level by level, so that the samples wait for memory together
            for i in range(size):
                left = np.uint64(2 * slots[i])
                right = (masses[i] >= tree[left]) & (tree[left + np.uint64(1)] > 0)
                slots[i], masses[i] = 2 * slots[i] + right, masses[i] - right * tree[left]
        total = 0.0
        for i in range(size):
            slot = slots[i] = min(slots[i] - len(tree) // 2, len(self.actions) - 1)
            batch.importance[i] = self.priority_of(slot) ** -correction if correction else 1.0
            total += batch.importance[i]
            length, ending, summed, discount = 0, GOES_ON, 0.0, 1.0
            while length < self.n_step and ending == GOES_ON:
                summed, ending = summed + discount * self.rewards[slot], self.endings[slot]
                slot, length, discount = self.frames.shifted(slot, 1), length + 1, discount * γ
            batch.next_slots[i], batch.returns[i], batch.lengths[i] = slot, summed, length
            batch.terminal[i] = ending != GOES_ON and ending != TRUNCATED
        for i in range(size):
            batch.importance[i] *= size / total

    def reprioritise(self, slots: Array, errors: Array, scale: float, exponent: float) -> None:
        highest = 0.0
        for i in range(len(slots)):
            error = np.float32(abs(errors[i]) / scale + 0.01)  # so that every sample keeps some chance
            priority = float(np.sqrt(error) if exponent == 0.5 else error ** np.float32(exponent))
            self.set_priority(slots[i], priority)
            highest = max(highest, priority)
        self.top[0] += 0.01 * (highest - self.top[0])

    @uncompiled
    def priorities(self) -> Array:
        return self.tree[len(self.tree) // 2 :][: len(self.actions)]

    @uncompiled
    def begin_episodes(self, observations: Array) -> None:
        for copy, observation in enumerate(observations):
            self.store_frame(copy, observation, True)

    @uncompiled
    def forget(self) -> None:
        self.tree[:], self.top[:] = 0, 1

    @uncompiled
    def arrays(self) -> State:
        steps = {"actions": self.actions, "rewards": self.rewards, "endings": self.endings}
        return steps | {"priorities": self.priorities(), "top": self.top}

    @uncompiled
    def load(self, state: State, actions: int) -> None:
        fill(self.arrays(), state)
        require_indices(self.actions, actions, "an action in replay")
        require_indices(self.priorities(), 1e20, "a priority")
        require(0 < self.top[0] < 1e20, "the top priority")
        level = len(self.tree) // 2
        while level > 1:
            np.add(
                self.tree[level : 2 * level : 2], self.tree[level + 1 : 2 * level : 2], self.tree[level // 2 : level]
            )
            level //= 2


def blank_replay(frames: Frames, n_step: int) -> Replay:
    slots = len(frames.ages)
    steps = np.zeros(slots, np.int32), np.zeros(slots, np.float32), np.zeros(slots, np.uint8)
    return Replay(frames, *steps, np.zeros(2 << (slots - 1).bit_length(), np.float32), np.ones(1), n_step)
