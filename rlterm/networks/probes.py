"""Looking inside any torch module. Each function runs a copy, so the module and torch's generator stay as they were."""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.networks.modules import computing


class Trace(NamedTuple):
    """What one layer made of a batch."""

    name: str
    layer: nn.Module
    output: Array
    rectified: bool = False  # whether a ReLU follows, in which case `activation` is after it
    activation: Array | None = None  # after the function that follows, if one does


class _Watcher(torch.overrides.TorchFunctionMode):
    """Sees activation functions, whether they are layers or calls such as `F.relu`."""

    _ACTIVATIONS = ("relu", "tanh", "sigmoid", "gelu", "silu", "elu", "leaky_relu", "selu", "mish", "softplus")

    def __init__(self) -> None:
        super().__init__()
        self.traces: list[Trace] = []

    def note(self, name: str, layer: nn.Module, output: Any) -> None:
        if isinstance(output, Tensor):
            self.traces.append(Trace(name, layer, _array(output)))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **kwargs or {}), getattr(func, "__name__", "").rstrip("_")
        weighted = [i for i, each in enumerate(self.traces) if getattr(getattr(each.layer, "weight", 0), "ndim", 0) > 1]
        if name in self._ACTIVATIONS and weighted and (last := self.traces[weighted[-1]]).activation is None:
            self.traces[weighted[-1]] = last._replace(rectified=name == "relu", activation=_array(result))
        return result


def _array(tensor: Tensor) -> Array:
    return np.array(tensor.detach().float().numpy())


class _Detaching(torch.overrides.TorchFunctionMode):
    """A module may hold tensors that are still in a graph, such as an episode's log-probabilities."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0].detach() if func is Tensor.__deepcopy__ and not args[0].is_leaf else func(*args, **kwargs or {})


def copy_of(module: nn.Module) -> nn.Module:
    with _Detaching():
        return copy.deepcopy(module).cpu().eval()


def output_of(copied: nn.Module, inputs: Array) -> Array:
    with computing(), torch.no_grad():
        return _array(_first(copied(_tensor(copied, inputs))))


def _tensor(module: nn.Module, inputs: Array) -> Tensor:
    tensor = torch.tensor(inputs)
    return tensor.to(next(module.parameters()).dtype) if tensor.is_floating_point() else tensor


def _first(output: Any) -> Tensor:
    """Of a module that gives several things, or a distribution."""
    output = output[0] if isinstance(output, tuple | list) else output
    if isinstance(output, torch.distributions.Distribution):
        return getattr(output, "logits", output.mean)
    return output  # type: ignore[no-any-return]


def traces(module: nn.Module, inputs: Array) -> tuple[list[Trace], Array]:
    """Of each layer in the order that they ran, and the whole module's output."""
    module, watcher = copy_of(module), _Watcher()
    for name, layer in module.named_modules():
        if not any(True for _ in layer.children()):
            layer.register_forward_hook(lambda layer, _, output, name=name: watcher.note(name, layer, output))
    with computing(), torch.no_grad(), watcher:
        output = _first(module(_tensor(module, inputs)))
    return watcher.traces, _array(output)


def dead_units(module: nn.Module, inputs: Array) -> dict[str, float]:
    rectified = {each.name: each.activation for each in traces(module, inputs)[0] if each.rectified}
    return {name: float(np.mean(~np.any(each, (0, *range(2, np.ndim(each)))))) for name, each in rectified.items()}  # type: ignore[arg-type]


def saliency(module: nn.Module, inputs: Array) -> Array:
    """The derivative, by one input, of how far the largest output is above the mean. A lone output's own derivative."""
    module = copy_of(module)
    with computing(), torch.enable_grad():
        seen = _tensor(module, inputs[None].astype(float)).requires_grad_()
        outputs = _first(module(seen)).flatten()
        if not outputs.requires_grad:
            raise Error("the network's first output has no gradient: it may be an action that was drawn.")
        return _array(torch.autograd.grad(outputs.max() - outputs.mean() * (len(outputs) > 1), seen)[0][0])
