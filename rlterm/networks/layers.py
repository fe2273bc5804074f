"""What a network is made of, known before it takes any memory."""

import math
import re
from typing import Literal, NamedTuple

from rlterm.core.arrays import Array
from rlterm.core.errors import Error

Shape = tuple[int, ...]
Kind = Literal["conv", "linear", "norm", "relu", "tanh", "flatten", "fixed"]


class Layer(NamedTuple):
    """Each kind is the torch layer of that name. A `fixed` layer multiplies by a matrix that is not learned."""

    name: str
    kind: Kind
    shape: Shape  # of its output
    weight: Shape = ()  # as torch shapes it
    stride: int = 1
    learns_bias: bool = True  # every layer with weights has a bias
    matrix: Array | None = None  # [input, output]

    @property
    def size(self) -> int:
        """How many parameters it has."""
        return math.prod(self.weight) + self.shape[0] if self.weight else 0


def _numbers(name: str, text: str, pattern: str, example: str) -> list[list[int]]:
    parts = [] if text.lower() in ("none", "") else text.lower().replace(" ", "").split(",")
    matches = [re.fullmatch(pattern.replace("N", r"([1-9]\d{0,8})"), part) for part in parts]
    if not all(matches) or len(parts) > 64:
        raise Error(f"{name} must be none, or like {example}, not {text[:60]!r}.")
    return [[int(number) for number in match.groups()] for match in matches if match]


def plan(
    shape: Shape,
    outputs: int,
    hidden: str,
    convs: str = "none",
    *,
    activation: Kind = "relu",
    layer_norm: bool = False,
    conv_bias: bool = False,
) -> list[Layer]:
    """Convolutions such as "16x8/4,32x4/2", then hidden layers such as "64,64", then a linear layer named `out`.

    Images are [channel, row, column]. While a convolution's bias is 0, blank places stay blank and cost nothing.
    """
    layers = list[Layer]()
    for i, (filters, size, stride) in enumerate(_numbers("convs", convs, "NxN/N", "16x8/4,32x4/2"), 1):
        if len(shape) < 3:
            raise Error("convs must be none: this environment's observations are not images.")
        channels, *sides = shape
        if size > min(sides):
            raise Error(f"convs: the kernel of layer {i} is {size} wide, but its input is only {min(sides)}.")
        shape = (filters, *((side - size) // stride + 1 for side in sides))
        layers.append(Layer(f"conv{i}", "conv", shape, (filters, channels, size, size), stride, conv_bias))
        layers.append(Layer(f"conv{i}_relu", "relu", shape))
    width = math.prod(shape)
    if len(shape) > 1:
        layers.append(Layer("flatten", "flatten", (width,)))
    widths = _numbers("hidden", hidden, "N", "128,56")
    for i, (units,) in enumerate(widths, 1):
        layers.append(Layer(f"fc{i}", "linear", (units,), (units, width)))
        if layer_norm and i == len(widths):
            layers.append(Layer("norm", "norm", (units,), (units,)))
        layers.append(Layer(f"fc{i}_{activation}", activation, (units,)))
        width = units
    return [*layers, Layer("out", "linear", (outputs,), (outputs, width))]
