"""From a user's settings to a network on the back end that suits them."""

from rlterm.networks.layers import Layer, Shape
from rlterm.networks.native import NativeNetwork
from rlterm.networks.network import Network

DEVICES = "cpu", "cuda"


def from_layers(shape: Shape, layers: list[Layer], batch: int, seed: int, sparse: bool, device: str = "cpu") -> Network:
    native = NativeNetwork(shape, layers, batch, sparse).initialise(seed)
    if device == "cpu":
        return native
    from rlterm.networks.torch_backend import TorchNetwork

    return TorchNetwork(shape, native.new_module(), batch, native.sparse, device=device)
