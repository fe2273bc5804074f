"""The torch back end, for CUDA and for any module that the compiled one does not cover."""

import copy
from typing import Any, Self

import torch
import xxhash
from torch import Tensor, nn

from rlterm.core.arrays import Array, State
from rlterm.core.callback import Callback, callback
from rlterm.core.compiled import kernel
from rlterm.core.errors import Error
from rlterm.core.simd import LANES
from rlterm.networks.layers import Shape
from rlterm.networks.modules import computing, joined, tensors
from rlterm.networks.network import Network
from rlterm.networks.program import Program, aligned, padded


@kernel
def _call_forward(layer: Any, count: int, lanes: int) -> None:
    Callback(layer.table).call(count)


@kernel
def _call_backward(layer: Any, count: int, lanes: int) -> None:
    Callback(layer.corners).call(count)


class TorchNetwork(Network):
    """Runs a copy of a module, which maps a batch of inputs to a batch of rows of outputs.

    It is in train mode only for passes that lead to a gradient. On any device, weights and Adam stay on the CPU.
    """

    def __init__(
        self,
        shape: Shape,
        module: nn.Module,
        batch: int,
        sparse: bool = False,
        weights: Array | None = None,
        device: str = "cpu",
    ) -> None:
        device = device if torch.cuda.is_available() else "cpu"  # so that a session opens anywhere
        self._module, self.device, self.layers = copy.deepcopy(module).float().to(device).eval(), device, []
        with torch.no_grad(), computing():
            trial = joined(self._module(torch.zeros(2, *shape, device=device)))
        if not (isinstance(trial, Tensor) and trial.ndim == 2 and len(trial) == 2):
            found = list(trial.shape) if isinstance(trial, Tensor) else f"a {type(trial).__name__}"
            raise Error(f"the network must give one row for each input, but for {[2, *shape]} it gives {found}.")
        super().__init__(shape, trial.shape[1], batch, sparse)

        named = {name: tensor for name, tensor in tensors(self._module).items() if tensor.is_floating_point()}
        self._learned = {name: tensor for name, tensor in named.items() if tensor.requires_grad}
        if not self._learned:
            raise Error("the network has no parameter to learn.")
        self._blocks, size, learned = dict[str, tuple[slice, Shape]](), 0, 0
        for name, tensor in (self._learned | named).items():  # what is not learned comes last, beyond Adam's reach
            self._blocks[name] = slice(size, size + tensor.numel()), tuple(tensor.shape)
            size += padded(tensor.numel())
            learned = size if name in self._learned else learned
        self.weights, self.gradient = aligned(size) if weights is None else weights, aligned(learned)
        self._shared = [(named[name], torch.from_numpy(view)) for name, view in self.split(self.weights).items()]
        self._outputs = torch.zeros(())
        for tensor, shared in self._shared:
            if weights is None:
                shared.copy_(tensor.detach())
            if device == "cpu":
                tensor.data = shared

        self._program, self._callbacks = Program(shape, batch, sparse), (self._forward, self._backward)
        forward, backward = (callback(each).address for each in self._callbacks)
        self._program.add(_call_forward, _call_backward, LANES, table=forward, corners=backward)
        self.passes = self._program.passes(*(aligned(batch, padded(self.outputs)) for _ in range(2)))

    def split(self, flat: Array) -> State:
        return {name: flat[at].reshape(shape) for name, (at, shape) in self._blocks.items() if at.stop <= len(flat)}

    def twin(self, batch: int = 0, weights: Array | None = None) -> Self:
        return type(self)(self.shape, self.new_module(), batch or self.batch, self.sparse, weights, self.device)

    def new_module(self) -> nn.Module:
        self._upload()
        return copy.deepcopy(self._module).cpu().eval()

    def _upload(self) -> None:
        if self.device != "cpu":
            for tensor, shared in self._shared:
                tensor.data.copy_(shared)

    def _forward(self, count: int) -> float:
        self._upload()
        inputs, training = self.read(count), bool(self.passes.program[0]["training"])
        # The inputs and the weights decide the seed, so that no generator need be saved.
        seed = xxhash.xxh3_64_intdigest(inputs.data, xxhash.xxh3_64_intdigest(self.weights[-4096:].data))
        rounding = torch.autocast(self.device, torch.bfloat16, self.half_precision)
        with torch.set_grad_enabled(training), computing(seed, self.device), rounding:
            # A copy is aligned, and sums can depend on alignment.
            self._outputs = joined(self._module.train(training)(torch.tensor(inputs, device=self.device))).float()
        self.passes.outputs[:count, : self.outputs] = self._outputs.detach().cpu().numpy()
        if training and self.device != "cpu":  # batch norm has moved its statistics
            for tensor, shared in self._shared[len(self._learned) :]:
                shared.copy_(tensor)
        return 0

    def _backward(self, count: int) -> float:
        slopes = torch.tensor(self.passes.slopes[:count, : self.outputs], device=self.device)
        with computing():
            gradients = torch.autograd.grad(self._outputs, [*self._learned.values()], slopes, materialize_grads=True)
        for view, gradient in zip(self.split(self.gradient).values(), gradients, strict=True):
            view += gradient.cpu().numpy()
        return 0
