"""Experience replay: each frame stored once, drawn by priority (Schaul et al., 2016), with n-step returns."""

from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State, fill, require_indices
from rlterm.core.compiled import compiled, uncompiled
from rlterm.core.errors import require
from rlterm.core.random import Random

GOES_ON, TERMINATED, TRUNCATED = range(3)
SLOT_BYTES = 48  # beside the frame itself, at most


class Batch(NamedTuple):
    slots: Array
    rows: Array  # [sample, frame] of the state acted in
    next_rows: Array  # of the state to bootstrap from
    rewards: Array  # [sample, step], 0 beyond its length
    lengths: Array
    terminal: Array

    @classmethod
    def blank(cls, size: int, depth: int, n_step: int) -> "Batch":
        slots, lengths = np.zeros((2, size), np.int64)
        rows, next_rows = np.zeros((2, size, depth), np.int64)
        return cls(slots, rows, next_rows, np.zeros((size, n_step), np.float32), lengths, np.zeros(size, bool))


@compiled
class Replay(NamedTuple):
    """One ring of slots for each copy of the environment, interleaved, so that they fill from the front.

    A slot holds a frame and the step taken from it. An episode's last frame has a slot of its own, never
    drawn, so that a time-out can bootstrap from it.
    """

    frames: Array
    ages: Array  # how many of the frames before it are of the same episode, up to the longest look back
    actions: Array
    rewards: Array
    endings: Array
    tree: Array  # its second half holds the priorities, and each node before that the sum of its two children
    newest: Array  # each ring's slot whose step is yet to be taken
    top: Array  # the priority of a sample not yet learned from
    used: Array  # slots from this one on have never been written
    depth: int
    n_step: int

    def shifted(self, slot: int, by: int) -> int:
        return (slot + by * len(self.newest)) % len(self.frames)

    def set_priority(self, slot: int, priority: float) -> None:
        node = len(self.tree) // 2 + slot
        self.tree[node] = priority
        while node > 1:
            node //= 2
            self.tree[node] = self.tree[2 * node] + self.tree[2 * node + 1]

    def store_frame(self, copy: int, frame: Array, age: int) -> None:
        slot = self.newest[copy] = self.shifted(self.newest[copy], 1)
        stored, self.used[0] = self.frames[slot], max(self.used[0], slot + 1)
        for i in range(len(frame)):
            stored[i] = frame[i]
        self.ages[slot] = min(age, max(self.depth, self.n_step))
        for later in range(self.depth):  # the oldest samples have just lost a frame
            if self.tree[len(self.tree) // 2 + self.shifted(slot, later)]:
                self.set_priority(self.shifted(slot, later), 0.0)

    def store_steps(self, actions: Array, rewards: Array, endings: Array, reached: Array, fresh: Array) -> None:
        """One step of every copy. A sample can be drawn once all the rewards of its return are known."""
        for copy in range(len(actions)):
            slot = self.newest[copy]
            self.actions[slot], self.rewards[slot], self.endings[slot] = actions[copy], rewards[copy], endings[copy]
            self.store_frame(copy, reached[copy], self.ages[slot] + 1)
            for back in range(0 if endings[copy] else self.n_step - 1, min(self.n_step, self.ages[slot] + 1)):
                self.set_priority(self.shifted(slot, -back), self.top[0])
            if endings[copy]:
                self.store_frame(copy, fresh[copy], 0)

    def stack_rows(self, slot: int, rows: Array) -> None:
        for k in range(self.depth):
            rows[k] = self.shifted(slot, -min(k, self.ages[slot]))

    def draw_batch(self, rng: Random, batch: Batch) -> None:
        """One sample from each equal share of the total priority."""
        tree, size = self.tree, len(batch.slots)
        for i in range(size):
            mass, node = (i + rng.uniform()) / size * tree[1], 1
            while node < len(tree) // 2:
                node *= 2
                right = (mass >= tree[node]) & (tree[node + 1] > 0)
                mass, node = mass - right * tree[node], node + right
            slot = batch.slots[i] = min(node - len(tree) // 2, len(self.frames) - 1)
            self.stack_rows(slot, batch.rows[i])
            length, ending = 0, GOES_ON
            while length < self.n_step and ending == GOES_ON:
                batch.rewards[i, length], ending = self.rewards[slot], self.endings[slot]
                slot, length = self.shifted(slot, 1), length + 1
            batch.lengths[i], batch.terminal[i] = length, ending == TERMINATED
            self.stack_rows(slot, batch.next_rows[i])

    def reprioritise(self, slots: Array, priorities: Array) -> None:
        highest = 0.0
        for i in range(len(slots)):
            self.set_priority(slots[i], priorities[i])
            highest = max(highest, priorities[i])
        self.top[0] += 0.01 * (highest - self.top[0])

    @uncompiled
    def priorities(self) -> Array:
        return self.tree[len(self.tree) // 2 :][: len(self.frames)]

    @uncompiled
    def begin(self, frames: Array) -> None:
        """Forget everything, and start an episode in each ring."""
        self.tree[:], self.top[:], self.newest[:] = 0, 1, np.arange(len(frames))
        self._cut_to(len(frames))
        self.frames[self.newest], self.ages[self.newest] = frames, 0

    @uncompiled
    def _cut_to(self, used: int) -> None:
        self.frames[used : self.used[0]], self.used[0] = 0, used

    @uncompiled
    def state(self) -> State:
        """Unused frames are left out, so that saving and going back cost no more than replay holds."""
        arrays = {name: array for name, array in self._asdict().items() if isinstance(array, np.ndarray)}
        return arrays | {"frames": self.frames[: self.used[0]]}

    @uncompiled
    def restore(self, state: State, actions: int) -> None:
        self._cut_to(used := min(len(state["frames"]), len(self.frames)))
        fill(self.state(), state)
        copies = len(self.newest)
        require(self.used[0] == used and np.array_equal(self.newest % copies, np.arange(copies)), "replay's place")
        require_indices(self.newest, used, "replay's place")
        require_indices(self.actions, actions, "an action in replay")
        require_indices(self.tree, np.inf, "a priority")
        require(0 < self.top[0] < np.inf, "the top priority")


def blank_replay(like: Array, copies: int, length: int, depth: int, n_step: int) -> Replay:
    slots = copies * length
    return Replay(
        frames=np.zeros((slots, len(like)), like.dtype),
        ages=np.zeros(slots, np.uint8),
        actions=np.zeros(slots, np.int32),
        rewards=np.zeros(slots, np.float32),
        endings=np.zeros(slots, np.uint8),
        tree=np.zeros(2 << (slots - 1).bit_length()),
        newest=np.zeros(copies, np.int64),
        top=np.ones(1),
        used=np.zeros(1, np.int64),
        depth=depth,
        n_step=n_step,
    )
