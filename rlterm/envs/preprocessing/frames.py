"""Frames, each kept once, from which the network's input at any of them can be made again."""

from typing import Any, NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State, fill, nested, part, require_indices
from rlterm.core.compiled import compiled
from rlterm.core.errors import require
from rlterm.core.random import Random
from rlterm.core.simd import prefetch
from rlterm.envs.preprocessing.codecs import AnyCodec, Given, Input, PixelCodec, any_codec
from rlterm.envs.preprocessing.log import RecordLog, Segments

SLOT_BYTES = 9  # beside the record itself
_OLDEST = 255  # the age at which counting stops
_KEY_EVERY = 8  # frames. Fewer key frames take less memory, and longer to decode.


@compiled
class Frames(NamedTuple):
    """A slot holds a frame. Each copy of an env has a ring of slots, and the rings are interleaved."""

    codec: AnyCodec
    log: RecordLog
    positions: Array  # of each slot's record
    ages: Array  # how many of the frames before it are of the same episode
    newest: Array  # each ring's slot
    records: Array  # scratch: [2, as many as one input can need]
    depth: int  # frames in one input
    key_every: int
    row_length: int  # of a picture, or 0

    def shifted(self, slot: int, by: int) -> int:
        """The slot that is `by` frames later in the same ring."""
        slot += by * len(self.newest)
        return slot + len(self.ages) * ((slot < 0) - (slot >= len(self.ages)))

    def look_back(self) -> int:
        """The most slots that one input can need. Overwriting a slot spoils that many inputs, its own included."""
        return int(self.records.shape[1])

    def add_frame(self, copy: int, observation: Array, first: bool) -> int:
        """Returns its slot. `first` begins an episode."""
        age = 0 if first else min(self.ages[self.newest[copy]] + 1, _OLDEST)
        slot, end = self.shifted(self.newest[copy], 1), self.log.log_end[0]
        self.newest[copy], self.ages[slot], self.positions[slot] = slot, age, end
        key = first or slot // len(self.newest) % self.key_every == 0
        self.log.append_record(self.codec.encode(observation, copy, first, key, self.log.locate(end)))
        return slot

    def add_frames(self, observations: Array, first: Array) -> None:
        """One for each copy."""
        for copy in range(len(self.newest)):
            self.add_frame(copy, observations[copy], first[copy])

    def find_records(self, slot: int, records: Array) -> int:
        """Those that an input needs, newest first: back to a key frame or the episode's first. Returns how many."""
        row = slot // len(self.newest) if self.key_every > 1 else 0
        for k in range(len(records)):
            address = records[k] = self.log.locate(self.positions[slot])
            for line in range(0, 256 if self.row_length else 1, 64):
                prefetch(address + line)
            if not self.ages[slot] or (k >= self.depth - 1 and (row - k) % self.key_every == 0):
                return k + 1
            slot = self.shifted(slot, -1)
        return len(records)

    def write_inputs(self, slots: Array, passes: Any, jitter: Any, rng: Random) -> None:
        """Make these slots the batch of a network. Each picture moves at random by up to `jitter` pixels each way."""
        inputs, count = np.int64(passes.inputs.ctypes.data), 0
        indices, entries = np.int64(passes.indices.ctypes.data), np.int64(passes.entries.ctypes.data)
        for i in range(-1, len(slots)):  # each sample's records are on their way while the last is decoded
            found = self.find_records(slots[i + 1], self.records[(i + 1) & 1]) if i + 1 < len(slots) else 0
            if i >= 0:
                shift = 0
                if jitter and self.row_length:
                    shift = (rng.below(2 * jitter + 1) - jitter) * self.row_length + rng.below(2 * jitter + 1) - jitter
                row, start = inputs + i * passes.inputs.strides[0], passes.starts[i]
                out = Input(row, indices + 4 * start, entries + 4 * start)
                passes.starts[i + 1] = start + self.codec.decode(self.records[i & 1], count, self.depth, shift, out)
            count = found


class FrameStore:
    """Owns the memory of `frames`, which kernels take. Each ring holds at least `length` frames, and begins empty."""

    def __init__(
        self, codec: Any, given: Given, longest: int, copies: int, length: int, depth: int, row_length: int
    ) -> None:
        key_every = _KEY_EVERY if row_length and length >= 8 * (_KEY_EVERY + depth) else 1
        slots = copies * -(-length // key_every) * key_every
        positions, records = np.zeros(slots, np.int64), np.zeros((2, depth + key_every - 1), np.int64)
        self._codec, self._segments = codec, Segments(positions, longest)
        rings = positions, np.zeros(slots, np.uint8), np.zeros(copies, np.int64)
        self.frames = Frames(any_codec(codec, given), self._segments.log, *rings, records, depth, key_every, row_length)
        self.clear()

    def clear(self) -> None:
        frames = self.frames
        self._segments.clear()
        frames.ages[:], frames.newest[:] = 0, np.arange(len(frames.ages))[-len(frames.newest) :]

    def begin(self, observations: Array) -> None:
        """Start an episode in every ring."""
        self.frames.add_frames(observations, np.ones(len(observations), bool))

    def _arrays(self) -> State:
        frames = self.frames
        previous = {"previous": self._codec.previous} if isinstance(self._codec, PixelCodec) else {}
        return {"positions": frames.positions, "ages": frames.ages, "newest": frames.newest, **previous}

    def state(self) -> State:
        return self._arrays() | nested("log", self._segments.state())

    def restore(self, state: State) -> None:
        fill(self._arrays(), state)
        newest = self.frames.newest
        require(np.array_equal(newest % len(newest), np.arange(len(newest))), "the newest frame's place")
        require_indices(newest, len(self.frames.ages), "the newest frame's place")
        self._segments.restore(part("log", state))
