"""A network as kernels see it: a table with a row for each layer, which holds where its code and its operands lie."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.indirect import call, entry_point
from rlterm.core.simd import LANES, floats, integers, load, store, zeros

# Addresses, with 0 for what a layer lacks, and then sizes. A pitch is the padded length of a row.
_CODE = "forward_code backward_code"
_PARAMETERS = "weight bias weight_gradient bias_gradient"
_UNITS = "inputs input_slopes outputs slopes scratch table corners"
_LISTS = "starts indices next_starts next_indices next_values next_slopes"
_SIZES = "width pitch places sample_pitch fan_in input_pitch input_places reach line span training"
OPERANDS = np.dtype([(name, np.int64) for name in f"{_CODE} {_PARAMETERS} {_UNITS} {_LISTS} {_SIZES}".split()])


@compiled
class Passes(NamedTuple):
    """Write a batch's inputs, run `forward`, read `outputs`, write `slopes`, and run `backward`.

    A dense network reads sample i from `inputs[i]`. A sparse one reads the entries from `starts[i]` to `starts[i + 1]`
    of `indices` and `entries`, which give the flat places and the values of what is not zero, in any order.
    Rows are longer than they need be. Their ends must stay zero. Nothing checks that a batch fits.
    """

    program: Array
    inputs: Array
    starts: Array
    indices: Array
    entries: Array
    outputs: Array
    slopes: Array  # the derivative of the loss by each output

    def forward(self, count: int, training: bool) -> None:
        """`training` means that a backward pass will follow."""
        for i in range(len(self.program)):
            self.program[i].training = training
            call(self.program[i].forward_code, (self.program[i], count, 0))

    def backward(self, count: int) -> None:
        """Add the last forward pass's gradient to the network's. This may overwrite `slopes`."""
        for i in range(len(self.program) - 1, -1, -1):
            call(self.program[i].backward_code, (self.program[i], count, 0))

    def active_units(self, count: int) -> int:
        """How many inputs of its sparse layers were not zero in the last forward pass. Its cost grows with them."""
        active = 0
        for layer in self.program:
            if layer.starts:
                active += integers(layer.starts)[count * max(layer.input_places, 1)]
        return active

    def copy_inputs(self, other: "Passes", count: int) -> None:
        """Take the batch of another network whose input is of the same shape and kind."""
        if len(self.inputs):
            source, target = floats(other.inputs.ctypes.data), floats(self.inputs.ctypes.data)
            for at in range(0, count * self.inputs.shape[1], LANES):
                store(target, at, load(zeros(1, LANES), source, at))
        else:
            for i in range(count + 1):
                self.starts[i] = other.starts[i]
            for i in range(self.starts[count]):
                self.indices[i], self.entries[i] = other.indices[i], other.entries[i]

    def move_to_front(self, sample: int) -> None:
        """Make one sample's input a batch of its own."""
        if len(self.inputs):
            for i in range(self.inputs.shape[1]):
                self.inputs[0, i] = self.inputs[sample, i]
        else:
            first, count = self.starts[sample], self.starts[sample + 1] - self.starts[sample]
            for i in range(count):
                self.indices[i], self.entries[i] = self.indices[first + i], self.entries[first + i]
            self.starts[1] = count


def padded(length: int) -> int:
    return -(-length // LANES) * LANES


def aligned(*shape: int, dtype: Any = np.float32) -> Array:
    """Zeros that start on a cache line. They take no memory until they are written."""
    size = math.prod(shape)
    room = np.zeros(size + LANES, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + size].reshape(shape)


class Program:
    """Builds the table, and keeps alive the arrays whose addresses it holds."""

    def __init__(self, shape: tuple[int, ...], batch: int, sparse: bool) -> None:
        self.rows, self.batch = list[dict[str, Any]](), padded(batch)
        size = math.prod(shape)
        room = batch * size + LANES if sparse else 0
        self.inputs = aligned(0 if sparse else self.batch, padded(size))
        self.starts, self.indices, self.entries = np.zeros(batch + 1, np.int32), np.zeros(room, np.int32), aligned(room)

    def add(self, forward: Any, backward: Any, lanes: int, **operands: Array | int) -> None:
        """Each kernel takes the row, the number of samples, and `lanes`, which is compiled in, whatever is passed."""
        given = numba.from_dtype(OPERANDS), numba.int64, numba.types.literal(lanes)
        code = [entry_point(each, *given) for each in (forward, backward)]
        self.rows.append({"forward_code": code[0], "backward_code": code[1], **operands})

    def passes(self, outputs: Array, slopes: Array) -> Passes:
        table = np.zeros(len(self.rows), OPERANDS)
        for i, row in enumerate(self.rows):
            for name, operand in row.items():
                table[name][i] = operand.ctypes.data if isinstance(operand, np.ndarray) else operand
        return Passes(table, self.inputs, self.starts, self.indices, self.entries, outputs, slopes)
