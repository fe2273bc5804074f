"""From a user's settings to a network on the back end that suits them. torch is imported only if it is needed."""

import inspect
import math
from typing import Any

from rlterm.core.errors import Error
from rlterm.core.usercode import blamed, load
from rlterm.networks.layers import Layer, Shape
from rlterm.networks.native import NativeNetwork
from rlterm.networks.network import Network


def from_layers(shape: Shape, layers: list[Layer], batch: int, seed: int, sparse: bool, device: str = "cpu") -> Network:
    native = NativeNetwork(shape, layers, batch, sparse).initialise(seed)
    if device == "cpu":
        return native
    from rlterm.networks.torch_backend import TorchNetwork

    return TorchNetwork(shape, native.new_module(), batch, native.sparse, device=device)


def from_module(
    shape: Shape,
    given: Any,
    outputs: int,
    batch: int,
    seed: int,
    sparse: bool,
    device: str = "cpu",
    value: bool = False,
) -> Network:
    """`given` is the user's torch module, which is copied, or a class, a function or `file.py:Class`.

    With `value`, it may have one output more, for the state's value.
    """
    import torch

    from rlterm.networks.modules import computing
    from rlterm.networks.torch_backend import TorchNetwork

    module = load(given, "network", lambda each: hasattr(each, "forward"))[0] if isinstance(given, str) else given
    name = getattr(module, "__name__", type(module).__name__)
    if callable(module) and not isinstance(module, torch.nn.Module):
        arguments = _arguments(module, name, shape, outputs)
        with computing(seed), blamed(name):
            module = module(**arguments)
    if not isinstance(module, torch.nn.Module):
        raise Error(f"network must be a torch module, or make one, but {name} gives a {type(module).__name__}.")
    with blamed(f"Given a batch shaped {[2, *shape]}, {name}"):
        network = TorchNetwork(shape, module, batch, sparse, device=device)
    if network.outputs not in (outputs, outputs + value):
        wanted = f"{outputs} outputs" + ", or those and a value" * value
        raise Error(f"the network must have {wanted}, but {name} has {network.outputs}.")
    return network


def _arguments(make: Any, name: str, shape: Shape, outputs: int) -> dict[str, Any]:
    """The sizes, for those of a constructor's parameters that have no default and whose names ask for one."""
    inputs = shape[0] if len(shape) > 1 else math.prod(shape)
    meanings = {"hid": None, "act": outputs, "out": outputs, "shape": shape, "channel": shape[0], "frame": shape[0]}
    meanings |= dict.fromkeys(("obs", "state", "feature", "input", "in_", "_in"), inputs)
    arguments = {}
    for key, parameter in inspect.signature(make).parameters.items():
        if parameter.default is parameter.empty and parameter.kind not in (
            parameter.VAR_KEYWORD,
            parameter.VAR_POSITIONAL,
        ):
            arguments[key] = next((value for word, value in meanings.items() if word in key.lower()), None)
            if arguments[key] is None:
                raise Error(
                    f"{name} needs a value for {key}. Give it a default. Only sizes with names such as n_observations, "
                    f"input_shape and n_actions are filled in: here {inputs}, {shape} and {outputs}."
                )
    return arguments
