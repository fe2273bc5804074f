"""Records of any length, written one after another into segments.

A full segment never changes again. So snapshots and forks share it, and it is dropped once no record in it is wanted.
"""

import weakref
from functools import partial
from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State, fill, require_indices
from rlterm.core.callback import Callback, callback
from rlterm.core.compiled import compiled
from rlterm.core.errors import require

_SEGMENT = 2**22  # bytes, unless the log is small or a record is large


@compiled
class RecordLog(NamedTuple):
    """A position counts bytes from the first segment ever, which is blank."""

    addresses: Array  # of the segments, as a ring
    log_end: Array
    segment_bits: int
    longest: int  # record, in bytes. That many can be read at any position.
    on_full: Callback

    def locate(self, position: int) -> int:
        segment = self.addresses[(position >> self.segment_bits) & (len(self.addresses) - 1)]
        return int(segment + (position & ((1 << self.segment_bits) - 1)))

    def append_record(self, length: int) -> None:
        """Keep the bytes that were written at the end."""
        self.log_end[0] += length
        if (self.log_end[0] + self.longest) >> self.segment_bits != self.log_end[0] >> self.segment_bits:
            self.on_full.call(0)


class Segments:
    """The memory behind a log. `positions` are those of the records that are still wanted, or 0."""

    def __init__(self, positions: Array, longest: int) -> None:
        self._positions = positions
        self._on_full = partial(Segments._begin_segment, weakref.proxy(self))  # a cycle would hold memory too long
        bits = (max(8 * longest, min(_SEGMENT, len(positions) * longest // 4)) - 1).bit_length()
        self._size, self._blank = 2**bits, np.zeros(2**bits, np.uint8)
        most = 4 + 2 * len(positions) * longest // (self._size - longest)
        ring = np.zeros(1 << most.bit_length(), np.int64)
        self.log = RecordLog(ring, np.zeros(1, np.int64), bits, longest, callback(self._on_full))
        self.clear()

    def clear(self) -> None:
        self._positions[:], self.log.log_end[0] = 0, self._size
        self._hold({1: np.zeros(self._size, np.uint8)})

    def _hold(self, segments: dict[int, Array]) -> None:
        self._segments, ring = segments, self.log.addresses
        ring[:] = self._blank.ctypes.data
        for number, segment in segments.items():
            ring[number % len(ring)] = segment.ctypes.data

    def _begin_segment(self, _: int) -> float:
        last = max(self._segments)
        self._segments[last].flags.writeable, self.log.log_end[0] = False, (last + 1) * self._size
        first = self._positions.min(where=self._positions > 0, initial=last * self._size) // self._size
        kept = {number: segment for number, segment in self._segments.items() if number >= first}
        self._hold(kept | {last + 1: np.zeros(self._size, np.uint8)})
        return 0

    def state(self) -> State:
        *full, (_, last) = self._segments.items()
        end = self.log.log_end
        return {str(number): segment for number, segment in full} | {"last": last[: end[0] % self._size], "end": end}

    def restore(self, state: State) -> None:
        """After `positions`."""
        fill({"end": self.log.log_end}, state)
        last, used = divmod(int(self.log.log_end[0]), self._size)
        numbers = range(last - (len(state) - 2), last)
        require(numbers.start > 0 and len(numbers) < len(self.log.addresses), "the end of the frames")
        require(all(str(number) in state for number in numbers), "the end of the frames")
        segments = {}
        for number in numbers:
            segment = state[str(number)]
            require(segment.shape == (self._size,) and segment.dtype == np.uint8, "a segment of frames")
            segments[number] = segment.copy() if segment.flags.writeable or not segment.flags.owndata else segment
            segments[number].flags.writeable = False
        segments[last] = np.zeros(self._size, np.uint8)
        fill({"last": segments[last][:used]}, state)
        require_indices(self._positions, self.log.log_end[0], "a frame's place")
        require_indices(np.append(self._positions, used) % self._size, self._size - self.log.longest, "a frame's place")
        self._hold(segments)
