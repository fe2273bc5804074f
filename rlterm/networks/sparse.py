"""The passes of layers that touch only those of their inputs that are not zero.

A screen less its background is mostly zero, a convolution with bias 0 keeps it so, and ReLU clears most of the rest.
So such a layer's input is a list of indices and values. Forward, each entry adds one row of weights to the outputs.
Backward, the same entries give both gradients, because ReLU blocks all others.

A linear layer counts as a convolution with one output place. Each kernel takes a record laid out as `program.OPERANDS`.
"""

from typing import Any

from rlterm.core.compiled import kernel
from rlterm.core.simd import LANES, any_nonzero, append_nonzero, floats, if_less, integers, load, store, total, zeros


@kernel
def _relu(x: Any) -> Any:
    return if_less(x, 0.0, 0.0, x)


@kernel
def _list_outputs(layer: Any, sample: int, zero: Any, lanes: int) -> None:
    """ReLU: list one sample's positive outputs for the next layer, place by place."""
    outputs, places, pitch, narrow = floats(layer.outputs), layer.places, layer.pitch, zeros(1, LANES)
    starts, indices, values = integers(layer.next_starts), integers(layer.next_indices), floats(layer.next_values)
    end = starts[sample * places] + 0
    for place in range(places):
        for wide in range(place * pitch, (place + 1) * pitch, lanes):
            if any_nonzero(_relu(load(zero, outputs, wide))):
                for i in range(0, lanes, LANES):
                    end = append_nonzero(indices, values, end, _relu(load(narrow, outputs, wide + i)), wide + i)
        starts[sample * places + place + 1] = end


@kernel
def _output_slopes(layer: Any, sample: int, zero: Any, lanes: int) -> Any:
    """One sample's slopes, for every output. They are added to the bias's gradient on the way."""
    places, pitch = layer.places, layer.pitch
    slopes = floats(layer.slopes + 4 * sample * layer.sample_pitch)
    if layer.next_starts:
        starts, indices, listed = integers(layer.next_starts), integers(layer.next_indices), floats(layer.next_slopes)
        for at in range(0, places * pitch, lanes):
            store(slopes, at, zero)
        for entry in range(starts[sample * places], starts[(sample + 1) * places]):
            slopes[indices[entry]] = listed[entry]
    if layer.bias_gradient:
        gradient = floats(layer.bias_gradient)
        for column in range(0, pitch, lanes):
            sums = load(zero, gradient, column)
            for place in range(places):
                sums += load(zero, slopes, place * pitch + column)
            store(gradient, column, sums)
    return slopes


@kernel
def scatter_forward(layer: Any, count: int, lanes: int) -> None:
    """The first layer, whose entries come in any order. `table` gives each input's `reach` outputs and weights."""
    starts, indices, values = integers(layer.starts), integers(layer.indices), floats(layer.inputs)
    zero, table, places, pitch = zeros(1, lanes), integers(layer.table), layer.places, layer.pitch
    for sample in range(count):
        for column in range(0, pitch, lanes):
            outputs = floats(layer.outputs + 4 * (sample * layer.sample_pitch + column))
            weight = floats(layer.weight + 4 * column)
            bias = load(zero, floats(layer.bias), column)
            for place in range(places):
                store(outputs, place * pitch, bias)
            for link in range(layer.reach):
                links = link * layer.fan_in
                for entry in range(starts[sample], starts[sample + 1]):
                    pair = 2 * (links + indices[entry])
                    at, row = table[pair], table[pair + 1]
                    store(outputs, at, load(zero, outputs, at) + values[entry] * load(zero, weight, row))
        if layer.next_starts:
            _list_outputs(layer, sample, zero, lanes)


@kernel
def scatter_backward(layer: Any, count: int, lanes: int) -> None:
    starts, indices, values = integers(layer.starts), integers(layer.indices), floats(layer.inputs)
    zero, table = zeros(1, lanes), integers(layer.table)
    for sample in range(count):
        slopes = _output_slopes(layer, sample, zero, lanes)
        for column in range(0, layer.pitch, lanes):
            gradient = floats(layer.weight_gradient + 4 * column)
            for link in range(layer.reach):
                links = link * layer.fan_in
                for entry in range(starts[sample], starts[sample + 1]):
                    pair = 2 * (links + indices[entry])
                    at, row = table[pair] + column, table[pair + 1]
                    store(gradient, row, load(zero, gradient, row) + values[entry] * load(zero, slopes, at))


@kernel
def gather_forward(layer: Any, count: int, lanes: int) -> None:
    """A later layer. Its entries are listed place by place, so each line of a window is one stretch of the list.

    `corners` holds the first input place of each output's window, and `table` the weights for each offset from it.
    Every window's first line comes before any second line, so that one line's weights stay in the nearest cache.
    """
    starts, indices, values = integers(layer.starts), integers(layer.indices), floats(layer.inputs)
    zero, corners, pitch, span = zeros(1, lanes), integers(layer.corners), layer.pitch, layer.span
    for sample in range(count):
        for column in range(0, pitch, lanes):
            outputs = floats(layer.outputs + 4 * (sample * layer.sample_pitch + column))
            weight, bias = floats(layer.weight + 4 * column), floats(layer.bias + 4 * column)
            for down in range(layer.reach):
                for place in range(layer.places):
                    rows = integers(layer.table - 4 * corners[place] * layer.input_pitch)
                    first = sample * layer.input_places + down * layer.line + corners[place]
                    sums = load(zero, outputs, place * pitch) if down else load(zero, bias, 0)
                    for entry in range(starts[first], starts[first + span]):
                        sums += values[entry] * load(zero, weight, rows[indices[entry]])
                    store(outputs, place * pitch, sums)
        if layer.next_starts:
            _list_outputs(layer, sample, zero, lanes)


@kernel
def gather_backward(layer: Any, count: int, lanes: int) -> None:
    starts, indices, values = integers(layer.starts), integers(layer.indices), floats(layer.inputs)
    zero, corners, pitch, span = zeros(1, lanes), integers(layer.corners), layer.pitch, layer.span
    input_slopes = floats(layer.input_slopes)
    for sample in range(count):
        slopes = _output_slopes(layer, sample, zero, lanes)
        for entry in range(starts[sample * layer.input_places], starts[(sample + 1) * layer.input_places]):
            input_slopes[entry] = 0
        for column in range(0, pitch, lanes):
            weight, gradient = floats(layer.weight + 4 * column), floats(layer.weight_gradient + 4 * column)
            for down in range(layer.reach):
                for place in range(layer.places):
                    rows = integers(layer.table - 4 * corners[place] * layer.input_pitch)
                    first = sample * layer.input_places + down * layer.line + corners[place]
                    slope = load(zero, slopes, place * pitch + column)
                    for entry in range(starts[first], starts[first + span]):
                        row = rows[indices[entry]]
                        store(gradient, row, load(zero, gradient, row) + values[entry] * slope)
                        input_slopes[entry] += total(load(zero, weight, row) * slope)
