"""The compiled back end: lays a network's layers out in memory, and picks the kernels that run them."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rlterm.core.arrays import Array, State
from rlterm.core.simd import BIG_REGISTERS, LANES
from rlterm.networks import dense
from rlterm.networks import sparse as lists
from rlterm.networks.layers import Layer, Shape
from rlterm.networks.network import Network
from rlterm.networks.program import Program, aligned, padded

if TYPE_CHECKING:
    from torch import nn

_ACTIVATIONS = {"relu": (dense.relu_forward, dense.relu_backward), "tanh": (dense.tanh_forward, dense.tanh_backward)}
_MOST_LANES = 256 if BIG_REGISTERS else 64


class NativeNetwork(Network):
    """A network with convolutions is always `sparse`. Any other may be, which suits one-hot inputs."""

    def __init__(
        self, shape: Shape, layers: list[Layer], batch: int, sparse: bool = False, weights: Array | None = None
    ) -> None:
        super().__init__(shape, layers[-1].shape[0], batch, sparse or layers[0].kind == "conv")
        self.layers, self._blocks, size = layers, dict[str, tuple[slice, Shape]](), 0
        for layer in layers:
            for name, wanted in ("weight", layer.weight), ("bias", layer.shape[:1] if layer.weight else ()):
                if wanted:
                    rows = padded(math.prod(wanted[1:])) if wanted[1:] else 1
                    self._blocks[f"{layer.name}.{name}"] = slice(size, size := size + rows * padded(wanted[0])), wanted
        self.weights, self.gradient = aligned(size) if weights is None else weights, aligned(size)
        assert self.weights.shape == (size,) and self.weights.dtype == np.float32
        self._program = Program(shape, batch, self.sparse)
        self.passes = self._program.passes(*self._assemble())

    def split(self, flat: Array) -> State:
        return {name: _as_in_torch(flat[block], shape) for name, (block, shape) in self._blocks.items()}

    def twin(self, batch: int = 0, weights: Array | None = None) -> Self:
        twin = type(self)(self.shape, self.layers, batch or self.batch, self.sparse, weights)
        if weights is None:
            twin.weights[:] = self.weights
        return twin

    def new_module(self) -> "nn.Module":
        from rlterm.networks.modules import sequential

        return sequential(self.layers, self.split(self.weights))

    def initialise(self, seed: int) -> Self:
        """He's normal weights for convolutions, and torch's for the rest. The outputs start near 0."""
        rng, named = np.random.default_rng(seed), self.split(self.weights)
        for layer in self.layers:
            weight, bias = (named.get(f"{layer.name}.{name}", np.zeros(0)) for name in ("weight", "bias"))
            spread = math.prod(layer.weight[1:]) ** -0.5
            if layer.kind == "linear" and layer.name != "out":
                weight[:], bias[:] = (rng.uniform(-spread, spread, each.shape) for each in (weight, bias))
            elif layer.kind == "linear":
                weight[:] = 0.1 * rng.uniform(-spread, spread, weight.shape)
            else:
                weight[:] = rng.normal(0, math.sqrt(2) * spread, weight.shape) if layer.kind == "conv" else 1
        return self

    def _parameters(self, layer: Layer) -> dict[str, Any]:
        operands: dict[str, Any] = {"width": layer.shape[0], "pitch": padded(layer.shape[0])}
        for name in "weight", "bias":
            if found := self._blocks.get(f"{layer.name}.{name}"):
                operands |= {name: self.weights[found[0]], f"{name}_gradient": self.gradient[found[0]]}
        return operands if layer.learns_bias else operands | {"bias_gradient": 0}

    def _assemble(self) -> tuple[Array, Array]:
        """Add every layer to the program. Returns the last one's outputs and slopes."""
        program, layers = self._program, [layer for layer in self.layers if layer.kind != "flatten"]
        units, width = program.inputs, math.prod(self.shape)
        slopes: Any = 0
        if self.sparse:
            convs = sum(layer.kind == "conv" for layer in layers)
            assert all(layer.kind == "relu" for layer in layers[1 : 2 * convs : 2])
            units, slopes = self._assemble_sparse(layers[: 2 * convs + 1 : 2])
            width, layers = layers[2 * convs].shape[0], layers[2 * convs + 1 :]
        for layer in layers:
            operands = self._parameters(layer)
            pitch = operands["pitch"]
            if layer.kind in _ACTIVATIONS:
                program.add(*_ACTIVATIONS[layer.kind], LANES, outputs=units, slopes=slopes, **operands)
                continue
            operands |= {"inputs": units, "input_slopes": slopes, "fan_in": width, "input_pitch": padded(width)}
            units, slopes = aligned(program.batch, pitch), aligned(program.batch, pitch)
            operands |= {"outputs": units, "slopes": slopes}
            if layer.kind == "norm":
                operands |= {"scratch": aligned(program.batch), "table": (np.arange(pitch) < width).astype(np.float32)}
                program.add(dense.norm_forward, dense.norm_backward, LANES, **operands)
            elif (
                layer.kind == "linear"
                and layer.shape[0] <= 2
                and width > LANES
                and operands["inputs"] is not program.inputs
            ):
                lanes, scratch = math.gcd(padded(width), 64), aligned(pitch, padded(width))
                program.add(dense.narrow_forward, dense.narrow_backward, lanes, scratch=scratch, **operands)
            else:
                if layer.matrix is not None:
                    operands["weight"] = aligned(padded(width), pitch)
                    operands["weight"][:width, : layer.shape[0]] = layer.matrix
                program.add(
                    dense.linear_forward,
                    dense.linear_backward,
                    LANES,
                    scratch=aligned(pitch, padded(width)),
                    **operands,
                )
            width = layer.shape[0]
        return units, slopes

    def _assemble_sparse(self, layers: list[Layer]) -> tuple[Array, Array]:
        """The convolutions and the first linear layer."""
        program, shape = self._program, self.shape
        given: dict[str, Any] = {"starts": program.starts, "indices": program.indices, "inputs": program.entries}
        for layer in layers:
            operands, places = self._parameters(layer) | given, math.prod(layer.shape[1:])
            pitch = operands["pitch"]
            if layer.kind == "conv":  # one sample at a time, with a spare place for the inputs that reach none
                units, slopes = aligned(places + 1, pitch), aligned(places + 1, pitch)
                room = self.batch * places * pitch + LANES
                starts, indices = np.zeros(self.batch * places + 1, np.int32), np.zeros(room, np.int32)
                given = {"starts": starts, "indices": indices, "inputs": aligned(room), "input_slopes": aligned(room)}
                operands |= dict(
                    zip(("next_starts", "next_indices", "next_values", "next_slopes"), given.values(), strict=True)
                )
            else:
                units, slopes = aligned(program.batch, pitch), aligned(program.batch, pitch)
                operands["sample_pitch"] = pitch
            operands |= {"outputs": units, "slopes": slopes, "places": places}
            lanes = math.gcd(pitch, _MOST_LANES)
            if layer is layers[0]:
                program.add(lists.scatter_forward, lists.scatter_backward, lanes, **operands, **_links(layer, shape))
            else:
                program.add(lists.gather_forward, lists.gather_backward, lanes, **operands, **_windows(layer, shape))
            shape = layer.shape
        return units, slopes


def _as_in_torch(block: Array, shape: Shape) -> Array:
    """A block holds [input, output], padded. A convolution's inputs are in the order [row, column, channel]."""
    matrix = block.reshape(-1, padded(shape[0]))[: math.prod(shape[1:]), : shape[0]]
    if len(shape) == 4:
        return matrix.reshape(*shape[2:], shape[1], shape[0], copy=False).transpose(3, 2, 0, 1)
    return matrix.T.reshape(shape, copy=False)


def _links(layer: Layer, shape: Shape) -> dict[str, Any]:
    """For each input, the outputs that it adds to and the rows of weights that it adds."""
    pitch, inputs = padded(layer.shape[0]), math.prod(shape)
    if layer.kind == "linear":
        return {"table": np.outer(np.arange(inputs), (0, pitch)).astype(np.int32), "reach": 1, "fan_in": inputs}
    (_, height, width), size, stride = layer.shape, layer.weight[-1], layer.stride
    reach = -(-size // stride)
    up, left, channel, y, x = np.indices((reach, reach, *shape))
    down, across = y // stride - up, x // stride - left
    dy, dx = y - down * stride, x - across * stride
    inside = (down >= 0) & (down < height) & (across >= 0) & (across < width) & (dy < size) & (dx < size)
    pairs = np.where(inside, down * width + across, height * width), inside * ((dy * size + dx) * shape[0] + channel)
    return {"table": (np.stack(pairs, -1) * pitch).astype(np.int32), "reach": reach**2, "fan_in": inputs}


def _windows(layer: Layer, shape: Shape) -> dict[str, Any]:
    """Where each output's window starts, and the row of weights for each input in it."""
    channels, height, width = shape
    linear = layer.kind == "linear"
    tall, wide = (height, width) if linear else layer.weight[2:]
    dy, dx, channel = np.indices((tall, width, padded(channels)))
    down, across = np.indices(layer.shape[1:] or (1, 1)) * layer.stride
    rows = (channel * tall + dy) * wide + dx if linear else (dy * wide + dx) * channels + channel
    table = rows * padded(layer.shape[0])
    operands = {"table": table.astype(np.int32), "corners": (down * width + across).astype(np.int32), "line": width}
    operands |= {"reach": 1, "span": height * width} if linear else {"reach": tall, "span": wide}
    return operands | {"input_pitch": padded(channels), "input_places": height * width}
