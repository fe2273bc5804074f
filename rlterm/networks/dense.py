"""The forward and backward passes of layers whose inputs are rows of numbers, one row for each sample.

Each kernel takes a record laid out as `program.OPERANDS`. Rows are padded with zeros to whole tiles, and so is the
batch. A slope is the derivative of the loss by a unit. Backward passes add to the gradient.
"""

from typing import Any

import numpy as np

from rlterm.core.compiled import kernel
from rlterm.core.simd import (
    BIG_REGISTERS,
    LANES,
    floats,
    if_less,
    load,
    load_column,
    load_rows,
    store,
    store_rows,
    total,
    transposed,
    zeros,
)

# The sizes of tile whose sums fill half of the registers
_WIDE, _TALL = (64, 8) if BIG_REGISTERS else (LANES, 4)
_ADD = -1  # start from what C holds


@kernel
def _multiply_strip(
    zero: Any, height: int, a: Any, down: int, across: int, b: Any, c: Any, start: int, size: Any, column: int
) -> None:
    rows, depth, columns = size
    for row in range(0, rows, height):
        at = row * columns + column
        sums = zero
        if start == _ADD:
            sums = load_rows(zero, c, at, columns)
        elif start:
            sums = load(zero, floats(start), column)
        for k in range(depth):
            sums += load_column(zero, a, row * down + k * across, down) * load(zero, b, k * columns + column)
        store_rows(c, at, columns, sums)


@kernel
def _multiply(a: int, down: Any, across: Any, b: int, c: int, start: Any, size: tuple[int, int, int]) -> None:
    """C = start + A·B, where A[i, k] lies at `i * down + k * across`. `start` is a row's address, 0 or `_ADD`."""
    wide = size[2] - size[2] % _WIDE
    for column in range(0, wide, _WIDE):
        _multiply_strip(zeros(4, _WIDE), 4, floats(a), down, across, floats(b), floats(c), start, size, column)
    for column in range(wide, size[2], LANES):
        _multiply_strip(zeros(_TALL, LANES), _TALL, floats(a), down, across, floats(b), floats(c), start, size, column)


@kernel
def _add_rows(zero: Any, rows: Any, pitch: int, count: int, into: Any, column: int) -> None:
    sums = load(zero, into, column)
    for row in range(count):
        sums += load(zero, rows, row * pitch + column)
    store(into, column, sums)


@kernel
def linear_forward(layer: Any, count: int, lanes: int) -> None:
    size = count, layer.fan_in, layer.pitch
    _multiply(layer.inputs, layer.input_pitch, np.int64(1), layer.weight, layer.outputs, layer.bias, size)


@kernel
def linear_backward(layer: Any, count: int, lanes: int) -> None:
    pitch, input_pitch, slopes, one = layer.pitch, layer.input_pitch, floats(layer.slopes), np.int64(1)
    if layer.weight_gradient:
        size = layer.fan_in, count, pitch
        _multiply(layer.inputs, one, input_pitch, layer.slopes, layer.weight_gradient, np.int64(_ADD), size)
    if layer.bias_gradient:
        wide = pitch - pitch % _WIDE
        for column in range(0, wide, _WIDE):
            _add_rows(zeros(1, _WIDE), slopes, pitch, count, floats(layer.bias_gradient), column)
        for column in range(wide, pitch, LANES):
            _add_rows(zeros(1, LANES), slopes, pitch, count, floats(layer.bias_gradient), column)
    if layer.input_slopes:
        for i in range(0, input_pitch, LANES):
            for j in range(0, pitch, LANES):
                block = load_rows(zeros(LANES, LANES), floats(layer.weight), i * pitch + j, pitch)
                store_rows(floats(layer.scratch), j * input_pitch + i, input_pitch, transposed(block))
        size = count, layer.width, input_pitch
        _multiply(layer.slopes, pitch, one, layer.scratch, layer.input_slopes, np.int64(0), size)


@kernel
def narrow_forward(layer: Any, count: int, lanes: int) -> None:
    """A linear layer of a unit or two, whose rows would be nearly all padding. Its weights go to `scratch` in rows."""
    zero, inputs, outputs, weight = zeros(1, lanes), floats(layer.inputs), floats(layer.outputs), floats(layer.weight)
    pitch, input_pitch = layer.pitch, layer.input_pitch
    for unit in range(layer.width):
        row, bias = floats(layer.scratch + 4 * unit * input_pitch), floats(layer.bias)[unit]
        for i in range(input_pitch):
            row[i] = weight[i * LANES + unit]
        for sample in range(count):
            sums = zero
            for i in range(0, input_pitch, lanes):
                sums += load(zero, inputs, sample * input_pitch + i) * load(zero, row, i)
            outputs[sample * pitch + unit] = bias + total(sums)


@kernel
def narrow_backward(layer: Any, count: int, lanes: int) -> None:
    zero, inputs, slopes = zeros(1, lanes), floats(layer.inputs), floats(layer.slopes)
    gradient, input_slopes, input_pitch = floats(layer.weight_gradient), floats(layer.input_slopes), layer.input_pitch
    for unit in range(layer.width):
        row, of_bias = floats(layer.scratch + 4 * unit * input_pitch), np.float32(0)
        for i in range(0, input_pitch, lanes):
            weights, sums, of_bias = load(zero, row, i), zero, np.float32(0)
            for sample in range(count):
                at, slope = sample * input_pitch + i, slopes[sample * LANES + unit]
                sums, of_bias = sums + slope * load(zero, inputs, at), of_bias + slope
                store(input_slopes, at, slope * weights + (load(zero, input_slopes, at) if unit else zero))
            store(row, i, sums)
        for i in range(input_pitch):
            gradient[i * LANES + unit] += row[i]
        floats(layer.bias_gradient)[unit] += of_bias


@kernel
def relu_forward(layer: Any, count: int, lanes: int) -> None:
    zero, units = zeros(1, lanes), floats(layer.outputs)
    for at in range(0, count * layer.pitch, lanes):
        x = load(zero, units, at)
        store(units, at, if_less(x, zero, zero, x))


@kernel
def relu_backward(layer: Any, count: int, lanes: int) -> None:
    zero, units, slopes = zeros(1, lanes), floats(layer.outputs), floats(layer.slopes)
    for at in range(0, count * layer.pitch, lanes):
        store(slopes, at, if_less(zero, load(zero, units, at), load(zero, slopes, at), zero))


@kernel
def tanh_forward(layer: Any, count: int, lanes: int) -> None:
    """Nine terms of Lambert's continued fraction, which reach 1 near 6.3 and are within 1e-5 of tanh up to there."""
    zero, units = zeros(1, lanes), floats(layer.outputs)
    for at in range(0, count * layer.pitch, lanes):
        x = load(zero, units, at)
        x = if_less(x, -6.29, -6.29, if_less(6.29, x, 6.29, x))
        s = x * x
        above = (((s + 990.0) * s + 135135.0) * s + 4729725.0) * s + 34459425.0
        below = (((45.0 * s + 13860.0) * s + 945945.0) * s + 16216200.0) * s + 34459425.0
        store(units, at, x * above / below)


@kernel
def tanh_backward(layer: Any, count: int, lanes: int) -> None:
    zero, units, slopes = zeros(1, lanes), floats(layer.outputs), floats(layer.slopes)
    for at in range(0, count * layer.pitch, lanes):
        y = load(zero, units, at)
        store(slopes, at, load(zero, slopes, at) * (1.0 - y * y))


@kernel
def norm_forward(layer: Any, count: int, lanes: int) -> None:
    """Leaves the inputs standardised, and 1/σ of each sample in `scratch`. `table` is 0 for padding, else 1."""
    zero, inputs, outputs, real = zeros(1, lanes), floats(layer.inputs), floats(layer.outputs), floats(layer.table)
    gain, bias, scales = floats(layer.weight), floats(layer.bias), floats(layer.scratch)
    pitch, share = layer.pitch, np.float32(1 / layer.width)
    for sample in range(count):
        row, sums, squares = sample * pitch, zero, zero
        for i in range(0, pitch, lanes):
            sums += load(zero, inputs, row + i)
        mean = total(sums) * share
        for i in range(0, pitch, lanes):
            x = (load(zero, inputs, row + i) - mean) * load(zero, real, i)
            store(inputs, row + i, x)
            squares += x * x
        scales[sample] = total(squares) * share + np.float32(1e-5)
    for sample in range(count):
        row, scale = sample * pitch, np.float32(1) / np.sqrt(scales[sample])
        scales[sample] = scale
        for i in range(0, pitch, lanes):
            x = load(zero, inputs, row + i) * scale
            store(inputs, row + i, x)
            store(outputs, row + i, x * load(zero, gain, i) + load(zero, bias, i))


@kernel
def norm_backward(layer: Any, count: int, lanes: int) -> None:
    zero, inputs, slopes, real = zeros(1, lanes), floats(layer.inputs), floats(layer.slopes), floats(layer.table)
    gain, gain_gradient, bias_gradient = (
        floats(layer.weight),
        floats(layer.weight_gradient),
        floats(layer.bias_gradient),
    )
    input_slopes, scales = floats(layer.input_slopes), floats(layer.scratch)
    pitch, share = layer.pitch, np.float32(1 / layer.width)
    for sample in range(count):
        row, sums, products = sample * pitch, zero, zero
        for i in range(0, pitch, lanes):
            x, slope = load(zero, inputs, row + i), load(zero, slopes, row + i)
            store(gain_gradient, i, load(zero, gain_gradient, i) + slope * x)
            store(bias_gradient, i, load(zero, bias_gradient, i) + slope)
            slope *= load(zero, gain, i)
            sums += slope
            products += slope * x
        mean, along = total(sums) * share, total(products) * share
        for i in range(0, pitch, lanes):
            slope = load(zero, slopes, row + i) * load(zero, gain, i) - mean - load(zero, inputs, row + i) * along
            store(input_slopes, row + i, slope * load(zero, real, i) * scales[sample])
