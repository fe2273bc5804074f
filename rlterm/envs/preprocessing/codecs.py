"""How each kind of observation is kept as a record, and how the latest records become a network's input.

`encode` writes a record at an address and returns its length in bytes. `decode` takes the addresses of an episode's
records, newest first, writes one sample's input, and returns how many entries it listed.
A record may come from a damaged file, so whatever it holds, `decode` stays within bounds.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, kernel
from rlterm.core.indirect import box, call_for_int, entry_point, unbox
from rlterm.core.simd import LANES, any_nonzero, append_nonzero, floats, integers, load, magnitude, shorts, store, zeros
from rlterm.envs.resize import Areas

_LARGEST = 1e6  # input, so that an infinite observation leaves the weights finite


class Given(NamedTuple):
    """Where an observation waits to be encoded."""

    numbers: Array  # a state or a vector
    pixels: Array  # a picture, flat
    is_shrunk: Array  # [1]: whether that is already a frame, as from Atari's vector env


class Input(NamedTuple):
    """The addresses at which one sample's input goes: a row of numbers, or lists of places and values."""

    row: int
    indices: int
    entries: int


@kernel
def _within(number: int, most: int) -> int:
    return min(max(number, 0), most)


@compiled
class StateCodec(NamedTuple):
    """One-hot, with the newest frame first."""

    states: int

    def encode(self, given: Given, copy: int, first: bool, key: bool, address: int) -> int:
        integers(address)[0] = given.numbers[0]
        return 4

    def decode(self, records: Array, count: int, depth: int, shift: int, out: Input) -> int:
        for k in range(depth):
            state = _within(integers(records[min(k, count - 1)])[0], self.states - 1)
            integers(out.indices)[k], floats(out.entries)[k] = k * self.states + state, 1
        return depth


@compiled
class VectorCodec(NamedTuple):
    """Scaled numbers: each variable's frames in turn."""

    offset: Array
    gain: Array

    def encode(self, given: Given, copy: int, first: bool, key: bool, address: int) -> int:
        for i in range(len(self.gain)):
            floats(address)[i] = min(max((given.numbers[i] - self.offset[i]) * self.gain[i], -_LARGEST), _LARGEST)
        return 4 * len(self.gain)

    def decode(self, records: Array, count: int, depth: int, shift: int, out: Input) -> int:
        row = floats(out.row)
        for k in range(depth):
            frame = floats(records[min(k, count - 1)])
            for i in range(len(self.gain)):
                row[i * depth + k] = frame[i]
        return 0


@compiled
class PlanesCodec(NamedTuple):
    """A board's cells that are not 0, as a count and then pairs of a place in [plane, row, column] and a value."""

    places: Array
    gain: Array

    def encode(self, given: Given, copy: int, first: bool, key: bool, address: int) -> int:
        numbers, values, count = integers(address), floats(address), 0
        for i in range(len(self.gain)):
            if given.numbers[i]:
                numbers[2 * count + 1] = self.places[i]
                values[2 * count + 2] = min(max(given.numbers[i] * self.gain[i], -_LARGEST), _LARGEST)
                count += 1
        numbers[0] = count
        return 4 + 8 * count

    def decode(self, records: Array, count: int, depth: int, shift: int, out: Input) -> int:
        end, size = 0, len(self.gain)
        for k in range(depth):
            numbers, values = integers(records[min(k, count - 1)]), floats(records[min(k, count - 1)])
            for i in range(_within(numbers[0], size)):
                integers(out.indices)[end] = k * size + _within(numbers[2 * i + 1], size - 1)
                floats(out.entries)[end] = values[2 * i + 2]
                end += 1
        return end


@compiled
class MixedRows(NamedTuple):
    picture: Array
    mix: Array  # each channel's weight, in 256ths

    def add_luma(self, row: int, sums: Array) -> None:
        for channel in range(len(self.mix)):
            if self.mix[channel]:
                for x in range(len(sums)):
                    sums[x] += self.mix[channel] * self.picture[row, x, channel]


@compiled
class Shrinker(NamedTuple):
    """From a picture as an env gives it to a flat frame of [plane, row, column]."""

    areas: Areas
    mixes: Array  # [plane, channel]
    picture: Array  # [row, column, channel], over the memory of `Given.pixels`
    every_row: Array
    sums: Array
    frame: Array

    def take_in(self, given: Given) -> None:
        size = len(self.frame) // len(self.mixes)
        if given.is_shrunk[0]:
            for i in range(len(self.frame)):
                self.frame[i] = given.pixels[i]
        else:
            for plane in range(len(self.mixes)):
                rows = MixedRows(self.picture, self.mixes[plane])
                self.areas.shrink(rows, self.every_row, self.sums, self.frame[plane * size :])


@kernel
def _list_changes(old: Array, new: Array, words: Any) -> int:
    """A word for each pixel that differs: how far it is from the last, and its value. Returns how many."""
    count, last = 0, 0
    for block in range(0, len(new), 32):
        before, after, differs = old[block : block + 32], new[block : block + 32], False
        for i in range(len(after)):
            differs |= before[i] != after[i]
        if differs:
            while block + 31 - last > 255:  # too far for a byte, so a pixel on the way is listed too
                words[count], count, last = 224 << 8 | new[last + 224], count + 1, last + 224
            for i in range(len(after)):
                changed = before[i] != after[i]
                words[count] = (block + i - last) << 8 | after[i]
                count, last = count + changed, block + i if changed else last
    return count


@compiled
class PixelCodec(NamedTuple):
    """Frames less the background, so that what matters stands out against zeros.

    A record lists what changed since the last frame. A key frame's also lists what differs from the background.
    It begins with the lengths of the two lists.
    """

    shrinker: Shrinker
    background: Array
    previous: Array  # each copy's last frame
    backdrop: Array  # the background as floats, with `margin` zeros before it and enough after it to make a power of 2
    canvas: Array  # likewise, for the frame being decoded
    inside: Array  # 1 for each pixel, and 0 for what pads them to a whole tile
    margin: int
    grey_unit: float
    differences: bool
    soft_clip: bool

    def encode(self, given: Given, copy: int, first: bool, key: bool, address: int) -> int:
        self.shrinker.take_in(given)
        frame, previous, lit = self.shrinker.frame, self.previous[copy], False
        for i in range(len(frame)):
            lit |= frame[i] != 0
        if not lit:  # as the background's negative, a black screen would drown the frames beside it
            frame = self.background
        changes = 0 if first else _list_changes(previous, frame, shorts(address + 8))
        whole = _list_changes(self.background, frame, shorts(address + 8 + 2 * changes)) if key else 0
        for i in range(len(frame)):
            previous[i] = frame[i]
        integers(address)[0], integers(address)[1] = changes, whole
        return 8 + 4 * ((changes + whole + 1) // 2)

    def decode(self, records: Array, count: int, depth: int, shift: int, out: Input) -> int:
        """The last of `records` is a key frame's. The input moves `shift` places along the rows of the frame."""
        zero, size, end = zeros(1, LANES), len(self.background), 0
        canvas, backdrop = floats(self.canvas.ctypes.data), floats(self.backdrop.ctypes.data)
        for i in range(0, size + 2 * self.margin, LANES):
            store(canvas, i, load(zero, backdrop, i))
        for k in range(count - 1, -1, -1):
            lengths, words = integers(records[k]), records[k] + 8
            changes = _within(lengths[0], size)
            if k == count - 1:
                self.paint(shorts(words + 2 * changes), _within(lengths[1], size))
            elif self.differences and k + 1 < depth:
                end = self.paint_and_list(shorts(words), changes, (k + 1) * size, shift, out, end)
            else:
                self.paint(shorts(words), changes)
            if k < (1 if self.differences else depth):
                # An episode's first frame stands in for those before it.
                for plane in range(k, depth if k == count - 1 and not self.differences else k + 1):
                    end = self.list_canvas(plane * size, shift, out, end)
        return end

    def paint(self, words: Any, count: int) -> None:
        canvas, place, mask = floats(self.canvas.ctypes.data), self.margin, len(self.canvas) - 1
        for i in range(count):
            place += int(np.int64(words[i]) >> 8)
            canvas[place & mask] = words[i] & 255

    def paint_and_list(self, words: Any, count: int, plane: int, shift: int, out: Input, end: int) -> int:
        canvas, place, mask = floats(self.canvas.ctypes.data), self.margin, len(self.canvas) - 1
        indices, entries, start = integers(out.indices), floats(out.entries), end
        for i in range(count):
            place += int(np.int64(words[i]) >> 8)
            new, moved = np.float32(words[i] & 255), place - self.margin + shift
            change, canvas[place & mask] = new - canvas[place & mask], new
            indices[end], entries[end] = plane + moved, change
            end += (change != 0) & (moved >= 0) & (moved < len(self.background))
        self.rescale(entries, start, end)
        return end

    def list_canvas(self, plane: int, shift: int, out: Input, end: int) -> int:
        zero, start, inside = zeros(1, LANES), end, floats(self.inside.ctypes.data)
        canvas, backdrop = floats(self.canvas.ctypes.data), floats(self.backdrop.ctypes.data)
        indices, entries = integers(out.indices), floats(out.entries)
        for i in range(0, len(self.background), LANES):
            at = self.margin + i - shift
            change = (load(zero, canvas, at) - load(zero, backdrop, at)) * load(zero, inside, i)
            if any_nonzero(change):
                end = append_nonzero(indices, entries, end, change, plane + i)
        self.rescale(entries, start, end)
        return end

    def rescale(self, entries: Any, start: int, end: int) -> None:
        """It may run past `end`, over what is yet to be written."""
        for i in range(start, end, LANES):
            x = load(zeros(1, LANES), entries, i) * (1 / self.grey_unit)
            store(entries, i, 2.0 * x / (1.0 + magnitude(x)) if self.soft_clip else x)


@kernel
def _encode(codec: Any, given: Given, copy: int, first: bool, key: bool, address: int) -> int:
    return int(np.int64(unbox(codec).encode(given, copy, first, key, address)))


@kernel
def _decode(codec: Any, records: Array, count: int, depth: int, shift: int, out: Input) -> int:
    return int(np.int64(unbox(codec).decode(records, count, depth, shift, out)))


@kernel
def give(given: Given, observation: Array) -> None:
    given.is_shrunk[0] = observation.ndim == 1
    for i in range(min(observation.size, len(given.numbers))):
        given.numbers[i] = observation.flat[i]
    for i in range(min(observation.size, len(given.pixels))):
        given.pixels[i] = observation.flat[i]


@compiled
class AnyCodec(NamedTuple):
    """One type for all of the above, so that a learner is compiled once for every kind of observation."""

    given: Given
    memory: Array
    encode_code: int
    decode_code: int

    def encode(self, observation: Array, copy: int, first: bool, key: bool, address: int) -> int:
        give(self.given, observation)
        return int(call_for_int(self.encode_code, (self.memory.ctypes.data, self.given, copy, first, key, address)))

    def decode(self, records: Array, count: int, depth: int, shift: int, out: Input) -> int:
        return int(call_for_int(self.decode_code, (self.memory.ctypes.data, records, count, depth, shift, out)))


def any_codec(codec: Any, given: Given) -> AnyCodec:
    """It works for as long as `codec` lives."""
    (memory, pointer), whole, flag = box(codec), numba.int64, numba.boolean
    encode = entry_point(_encode, pointer, numba.typeof(given), whole, flag, flag, whole)
    decode = entry_point(_decode, pointer, whole[::1], whole, whole, whole, numba.typeof(Input(0, 0, 0)))
    return AnyCodec(given, memory, encode, decode)
