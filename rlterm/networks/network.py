"""What every network offers, whichever back end runs it."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Self

import numpy as np

from rlterm.core.arrays import Array, State
from rlterm.networks.layers import Layer, Shape
from rlterm.networks.program import Passes

if TYPE_CHECKING:
    from torch import nn

    from rlterm.networks.modules import LiveModule


class Network(ABC):
    """Kernels take `passes`, which works only for as long as this object lives.

    All the weights lie in one flat array, so that one call copies or steps them. `gradient` is laid out alike.
    """

    layers: list[Layer]
    weights: Array
    gradient: Array
    passes: Passes
    device = "cpu"
    half_precision = False  # whether torch may compute in bfloat16
    _live: "LiveModule | None" = None

    def __init__(self, shape: Shape, outputs: int, batch: int, sparse: bool) -> None:
        self.shape, self.outputs, self.batch, self.sparse = shape, outputs, batch, sparse

    @abstractmethod
    def split(self, flat: Array) -> State:
        """Views of an array laid out like `weights`, named and shaped as in the module's `state_dict`."""

    @abstractmethod
    def twin(self, batch: int = 0, weights: Array | None = None) -> Self:
        """The same network with room for another batch. It shares the given weights, or else has a copy of these."""

    @abstractmethod
    def new_module(self) -> "nn.Module":
        """A torch module with a copy of the weights."""

    @property
    def module(self) -> "nn.Module":
        """A torch module over the same weights. torch is imported only now."""
        from rlterm.networks.modules import LiveModule

        self._live = self._live or LiveModule(self.new_module, self.split(self.weights))
        return self._live.module

    def adopt_edits(self) -> None:
        """Take in tensors that were assigned to `module`. Undo and refuse any other change to it."""
        if self._live:
            self._live.adopt_edits()

    def edited(self) -> Array:
        """The weights, with any such edits."""
        self.adopt_edits()
        return self.weights

    def write(self, inputs: Array) -> None:
        """Make this batch the input of the next forward pass."""
        rows, passes = inputs.reshape(len(inputs), math.prod(self.shape)), self.passes
        if len(rows) > self.batch:
            raise ValueError(f"this network has room for {self.batch} samples, not {len(rows)}")
        if self.sparse:
            samples, indices = rows.nonzero()
            passes.starts[: len(rows) + 1] = np.searchsorted(samples, np.arange(len(rows) + 1))
            passes.indices[: len(indices)], passes.entries[: len(indices)] = indices, rows[samples, indices]
        else:
            passes.inputs[: len(rows), : rows.shape[1]] = rows

    def read(self, count: int) -> Array:
        """The inverse of `write`."""
        passes, rows = self.passes, np.zeros((count, math.prod(self.shape)), np.float32)
        if self.sparse:
            samples = np.repeat(np.arange(count), np.diff(passes.starts[: count + 1]))
            rows[samples, passes.indices[: len(samples)]] = passes.entries[: len(samples)]
        else:
            rows[:] = passes.inputs[:count, : rows.shape[1]]
        return rows.reshape(count, *self.shape)

    def __call__(self, inputs: Array) -> Array:
        """The outputs for any number of inputs."""
        outputs = np.empty((len(inputs), self.outputs), np.float32)
        for start in range(0, len(inputs), self.batch):
            self.write(some := inputs[start : start + self.batch])
            self.passes.forward(len(some), False)
            outputs[start : start + len(some)] = self.passes.outputs[: len(some), : self.outputs]
        return outputs
