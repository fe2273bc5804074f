"""The Q-network: plain torch layers whose weights lie in one flat tensor, so that one call copies or steps them."""

import contextlib
import math
import re
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rlterm.agents.deep import sparse
from rlterm.agents.deep.settings import DQNSettings
from rlterm.core.errors import Error


class Head(nn.Module):
    """Q = scale·outputs, or with dueling (Wang et al., 2016), scale·(V + A − mean A), where V is the first output."""

    matrix: Tensor

    def __init__(self, actions: int, dueling: bool, scale: float) -> None:
        super().__init__()
        matrix = torch.eye(actions)
        if dueling:
            matrix = torch.cat([torch.ones(1, actions), matrix - 1 / actions])
        self.register_buffer("matrix", scale * matrix, persistent=False)

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs @ self.matrix


class Layer(NamedTuple):
    """A layer not yet made, so that its size is known before it takes any memory."""

    name: str
    make: Callable[[], nn.Module]
    shape: tuple[int, ...]  # of its output
    weights: int = 0


def _numbers(name: str, text: str, pattern: str, example: str) -> list[list[int]]:
    parts = [] if text.lower() in ("none", "") else text.lower().replace(" ", "").split(",")
    matches = [re.fullmatch(pattern.replace("N", r"([1-9]\d{0,8})"), part) for part in parts]
    if not all(matches) or len(parts) > 64:
        raise Error(f"{name} must be none, or like {example}, not {text[:60]!r}.")
    return [[int(number) for number in match.groups()] for match in matches if match]


def plan(settings: DQNSettings, shape: tuple[int, ...], actions: int) -> list[Layer]:
    layers, relu = list[Layer](), partial(nn.ReLU, inplace=True)
    for i, (filters, size, stride) in enumerate(_numbers("convs", settings.convs, "NxN/N", "16x8/4,32x4/2"), 1):
        if len(shape) < 3:
            raise Error("convs must be none: this environment's observations are not images.")
        channels, side, _ = shape
        if size > side:
            raise Error(f"convs: the kernel of layer {i} is {size} wide, but its input is only {side}.")
        shape = (filters, *[(side - size) // stride + 1] * 2)
        conv = partial(nn.Conv2d, channels, filters, size, stride)
        layers.append(Layer(f"conv{i}", conv, shape, (channels * size**2 + 1) * filters))
        layers.append(Layer(f"conv{i}_relu", relu, shape))
    width = math.prod(shape)
    if len(shape) > 1:
        layers.append(Layer("flatten", nn.Flatten, (width,)))
    hidden = _numbers("hidden", settings.hidden, "N", "128,56")
    for i, (units,) in enumerate(hidden, 1):
        layers.append(Layer(f"fc{i}", partial(nn.Linear, width, units), (units,), (width + 1) * units))
        if settings.layer_norm and i == len(hidden):
            layers.append(Layer("norm", partial(nn.LayerNorm, units), (units,), 2 * units))
        layers.append(Layer(f"fc{i}_relu", relu, (units,)))
        width = units
    outputs = actions + settings.dueling
    layers.append(Layer("out", partial(nn.Linear, width, outputs), (outputs,), (width + 1) * outputs))
    if settings.dueling or settings.value_scale != 1:
        layers.append(Layer("head", partial(Head, actions, settings.dueling, settings.value_scale), (actions,)))
    return layers


class Network:
    def __init__(self, layers: list[Layer], device: torch.device, seed: int = 0) -> None:
        self.layers = layers
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(seed)
            self.module = nn.Sequential(OrderedDict((layer.name, layer.make()) for layer in layers))
            for name, layer in self.module.named_children():
                if isinstance(layer, nn.Conv2d):
                    nn.init.kaiming_normal_(layer.weight)
                    nn.init.zeros_(layer.get_parameter("bias"))
                elif name == "out":  # values start near 0
                    layer.get_parameter("weight").mul_(0.1)
                    nn.init.zeros_(layer.get_parameter("bias"))
            self.parameters = list(self.module.to(device).parameters())
            self.weights = nn.utils.parameters_to_vector(self.parameters)
            nn.utils.vector_to_parameters(self.weights, self.parameters)
        last = [layer.name for layer in layers].index("out")
        self._body, self._top = self.module[:last], self.module[last:]
        self._sparse, self._rest = sparse.suitable_layers(self.module), self.module[3:last]

    def __call__(self, inputs: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        """Q for each input and action. The last layer keeps float32: actions differ by less than bfloat16 shows."""
        convolved, device = sparse.convolve(*self._sparse, inputs) if self._sparse else None, self.weights.device
        with contextlib.nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype):
            features = self._body(inputs.to(device)) if convolved is None else self._rest(convolved)
        return self._top(features.float())  # type: ignore[no-any-return]

    def split(self, flat: Tensor) -> dict[str, Tensor]:
        """Views of a tensor laid out like `weights`, named as in the module's `state_dict`."""
        pieces = zip(self.module.named_parameters(), flat.split([p.numel() for p in self.parameters]), strict=True)
        return {name: piece.view(parameter.shape) for (name, parameter), piece in pieces}

    def twin(self, weights: Tensor, device: torch.device | None = None) -> "Network":
        twin = Network(self.layers, device or self.weights.device)
        twin.weights.copy_(weights)
        return twin


class Adam:
    """AdamW (Loshchilov and Hutter, 2019) in one fused call. `torch.optim` takes over a second to load."""

    def __init__(self, weights: Tensor) -> None:
        self.weights, self.mean, self.square = weights, torch.zeros_like(weights), torch.zeros_like(weights)
        self.count = weights.new_zeros(())

    def step(self, gradient: Tensor, lr: float, epsilon: float, decay: float) -> None:
        tensors = [self.weights], [gradient], [self.mean], [self.square], list[Tensor](), [self.count.add_(1)]
        torch._fused_adamw_(
            *tensors, lr=lr, beta1=0.9, beta2=0.999, weight_decay=decay, eps=epsilon, amsgrad=False, maximize=False
        )


def device_for(settings: DQNSettings) -> torch.device:
    return torch.device("cuda" if settings.device == "auto" and torch.cuda.is_available() else "cpu")


@cache
def _fast_at_bfloat16() -> bool:
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


def dtype_for(settings: DQNSettings, network: Network) -> torch.dtype:
    """Without convolutions, bfloat16 saves nothing."""
    fast = network.weights.is_cpu and _fast_at_bfloat16()
    wanted = fast if settings.precision == "auto" else settings.precision == "bfloat16"
    return torch.bfloat16 if wanted and network.layers[0].name == "conv1" else torch.float32


@contextlib.contextmanager
def computing(threads: int = 1) -> Iterator[None]:
    """Set torch up for a stretch of work, and leave it as the user's program had it."""
    theirs, flushing = torch.get_num_threads(), sys.float_info.min / 2 == 0
    if theirs != threads:
        torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # Adam's moments for an idle unit decay into them, and many processors then crawl
    try:
        with torch.no_grad():
            yield
    finally:
        torch.set_flush_denormal(flushing)
        if theirs != threads:
            torch.set_num_threads(theirs)
