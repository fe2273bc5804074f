"""Networks as torch modules, which users read and edit."""

import contextlib
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from rlterm.core.arrays import Array, State
from rlterm.core.errors import Error
from rlterm.networks.layers import Layer

_REFUSAL = (
    "a run's network can have its weights changed, but not its layers, their types or which of them learn, so net "
    "is as it was. Start a run with your own torch module to use another network."
)


@contextlib.contextmanager
def computing(seed: int = 0, device: str = "cpu") -> Iterator[None]:
    """Sums depend on the number of threads, and dropout on the generator. Both are the user's again afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[] if device == "cpu" else None):
            (torch.default_generator if device == "cpu" else torch).manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


class Fixed(nn.Module):
    """Multiplies by a matrix that is not learned."""

    matrix: Tensor

    def __init__(self, matrix: Array) -> None:
        super().__init__()
        self.register_buffer("matrix", torch.tensor(matrix, dtype=torch.float32), persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs @ self.matrix


def _module(layer: Layer) -> nn.Module:
    match layer.kind, layer.weight:
        case "conv", (filters, channels, size, _):
            conv = nn.Conv2d(channels, filters, size, layer.stride)
            conv.get_parameter("bias").requires_grad_(layer.learns_bias)
            return conv
        case "linear", (outputs, inputs):
            return nn.Linear(inputs, outputs)
        case "norm", (units,):
            return nn.LayerNorm(units)
    if layer.matrix is not None:
        return Fixed(layer.matrix)
    return {"relu": nn.ReLU, "tanh": nn.Tanh, "flatten": nn.Flatten}[layer.kind]()  # type: ignore[no-any-return]


def sequential(layers: list[Layer], weights: State) -> nn.Sequential:
    with computing():  # making a layer draws from the user's generator
        module = nn.Sequential(OrderedDict((layer.name, _module(layer)) for layer in layers))
    module.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return module


def joined(output: Any) -> Any:
    """A pair of tensors, such as logits and a value, side by side in one row for each sample."""
    if isinstance(output, tuple | list) and len(output) == 2 and all(isinstance(each, Tensor) for each in output):
        return torch.cat([output[0], output[1].reshape(len(output[0]), -1)], dim=1)
    return output


def tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict(module.named_parameters()) | dict(module.named_buffers())


def _is_view(tensor: Tensor, array: Array) -> bool:
    return tensor.data_ptr() == array.ctypes.data and tensor.stride() == torch.from_numpy(array).stride()


class LiveModule:
    """A module whose tensors are views of a network's weights. The network itself never runs it."""

    def __init__(self, make: Callable[[], nn.Module], weights: State) -> None:
        self._make, self._weights, self.module = make, weights, make()
        self._share()
        self._form = self._describe()

    def _share(self) -> None:
        for name, tensor in tensors(self.module).items():
            if name in self._weights:
                tensor.data = torch.from_numpy(self._weights[name])

    def _describe(self) -> Any:
        """All that decides what the module computes, but for its weights."""
        kinds = [
            (name, tensor.shape, tensor.dtype, tensor.requires_grad, None if name in self._weights else tensor.tolist())
            for name, tensor in tensors(self.module).items()
        ]
        return repr(self.module), kinds, ["forward" in vars(each) for each in self.module.modules()]

    def adopt_edits(self) -> None:
        if self._describe() != self._form:
            self.module.__dict__ = self._make().__dict__  # in place, because the user holds this object
            self._share()
            raise Error(_REFUSAL)
        for name, tensor in tensors(self.module).items():
            if (view := self._weights.get(name)) is not None and not _is_view(tensor, view):
                view[...] = tensor.detach().cpu().numpy()
                tensor.data = torch.from_numpy(view)
