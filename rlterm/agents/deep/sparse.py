"""The first two convolutions, computed only where a screen differs from its background.

A blank patch always gives the first layer the same output. So the second layer's is a constant, plus a term
from each patch that is not blank. In many games that is a tenth of them.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel

_MOST_BUSY = 0.5  # with a larger share of patches not blank, torch's dense convolutions are faster
_LEAST_BATCH = 8


def suitable_layers(module: nn.Sequential) -> tuple[nn.Conv2d, nn.Conv2d] | None:
    """The first layer's patches must not overlap, and the second's must overlap by whole strides."""
    match list(module):
        case [nn.Conv2d() as first, nn.ReLU(), nn.Conv2d() as second, *_] if first.weight.is_cpu:
            if first.kernel_size == first.stride and second.kernel_size[0] % second.stride[0] == 0:
                return first, second
    return None


def convolve(first: nn.Conv2d, second: nn.Conv2d, images: Tensor) -> Tensor | None:
    """`second(relu(first(images)))`, or None where this way would be slower."""
    (count, channels, side, _), size, stride = images.shape, first.stride[0], second.stride[0]
    if count < _LEAST_BATCH:
        return None
    reach = second.kernel_size[0] // stride  # how many outputs along each axis a patch adds to
    width = side // size // stride - reach + 1

    # Patches whose places are alike, modulo the stride, meet the same weights of the second layer.
    room = int(_MOST_BUSY * count * (side // size / stride) ** 2)
    patches = torch.empty(stride**2, room, size, size * channels)
    targets = np.empty((stride**2, room, reach, reach), np.int64)
    lines = images.permute(0, 2, 3, 1).reshape(count, side, -1).numpy()
    _gather(lines, stride, width, counts := np.zeros(stride**2, np.int64), patches.numpy(), targets)
    if (busy := int(counts.max())) > room:
        return None
    for group, end in enumerate(counts.tolist()):
        patches.numpy()[group, end:busy], targets[group, end:busy] = 0, count * width**2

    blank = first.get_parameter("bias").relu()
    outputs = nn.functional.linear(
        patches[:, :busy].flatten(2), first.weight.permute(0, 2, 3, 1).flatten(1), first.bias
    )
    weights = second.weight.flatten(1).T.contiguous()  # so that the copy below moves whole rows
    weights = weights.view(len(blank), reach, stride, reach, stride, -1).permute(2, 4, 0, 1, 3, 5)
    weights = weights.reshape(stride**2, len(blank), -1)
    terms = ((outputs.relu() - blank) @ weights).view(-1, second.out_channels)
    constant = (blank @ weights).view(-1, second.out_channels).sum(0) + second.get_parameter("bias")
    sums: Tensor = _AddUp.apply(terms, targets[:, :busy].ravel(), count * width**2)  # type: ignore[no-untyped-call]
    return (sums[:-1] + constant).view(count, width, width, -1).permute(0, 3, 1, 2).contiguous()


@kernel
def _gather(lines: Array, stride: int, width: int, counts: Array, patches: Array, targets: Array) -> None:
    """Sort the patches that are not blank into groups, until one is full, and note the outputs each adds to.

    Terms that fall outside the image go to a spare output after the last.
    """
    (_, room, size, length), reach, spare = patches.shape, targets.shape[2], len(lines) * width**2
    side = (width + reach - 1) * stride
    for image in range(len(lines)):
        for y in range(side):
            for x in range(side):
                busy = False
                for row in range(size):
                    part = lines[image, y * size + row, x * length :]
                    for i in range(length):
                        busy |= part[i] != 0
                if not busy:
                    continue
                group = y % stride * stride + x % stride
                place = counts[group]
                counts[group] = place + 1
                if place == room:
                    return
                for row in range(size):
                    part, copy = lines[image, y * size + row, x * length :], patches[group, place, row]
                    for i in range(length):
                        copy[i] = part[i]
                for up in range(reach):
                    for left in range(reach):
                        down, across = y // stride - up, x // stride - left
                        inside = 0 <= down < width and 0 <= across < width
                        targets[group, place, up, left] = (image * width + down) * width + across if inside else spare


class _AddUp(torch.autograd.Function):
    """`index_add` into zeros, several times faster."""

    @staticmethod
    def forward(context: Any, terms: Tensor, targets: Array, spare: int) -> Tensor:
        context.targets, sums = torch.from_numpy(targets), torch.zeros(spare + 1, terms.shape[1])
        _add_up(terms.detach().numpy(), targets, sums.numpy())
        return sums

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, None, None]:
        return slopes[0].index_select(0, context.targets), None, None


@kernel
def _add_up(terms: Array, targets: Array, sums: Array) -> None:
    for i, target in enumerate(targets):
        term, total = terms[i], sums[target]
        for j in range(len(term)):
            total[j] += term[j]
