"""A value and policy network, and the examples that it learns from."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import nn

from rlterm.agents.deep.network import Adam, Layer, Network, computing
from rlterm.agents.search.intuition import Intuition
from rlterm.core.arrays import Array, State, fill, nested, require_indices
from rlterm.core.random import derive, generator

_VALUE_WEIGHT = 10  # in the loss, beside the policy's 1


class Examples:
    """A ring of summaries, each with the value and the policy to be learned for it."""

    def __init__(self, capacity: int, blank: Array, actions: int) -> None:
        self.summaries = np.zeros((capacity, len(blank)), blank.dtype)
        self.targets = np.zeros((capacity, 1 + actions), np.float32)
        self.added = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return min(int(self.added[0]), len(self.targets))

    def add(self, summaries: Array, values: Array, policies: Array) -> None:
        places = (self.added[0] + np.arange(len(values))) % len(self.targets)
        self.summaries[places], self.targets[places, 0], self.targets[places, 1:] = summaries, values, policies
        self.added += len(values)

    def state(self) -> State:
        return {"summaries": self.summaries[: len(self)], "targets": self.targets[: len(self)], "added": self.added}

    def restore(self, state: State) -> None:
        fill({"added": self.added}, state)
        require_indices(self.added, 2**62, "the number of examples")
        fill(self.state(), state)


class Apprentice:
    """The network's first output is the value over `scale`, and the rest are the actions' logits."""

    def __init__(self, inputs: int, width: int, actions: int, scale: float, seed: int) -> None:
        layers = [
            Layer("fc1", partial(nn.Linear, inputs, width), (width,)),
            Layer("fc1_relu", nn.ReLU, (width,)),
            Layer("fc2", partial(nn.Linear, width, width), (width,)),
            Layer("fc2_relu", nn.ReLU, (width,)),
            Layer("out", partial(nn.Linear, width, 1 + actions), (1 + actions,)),
        ]
        self.network, self.scale = Network(layers, torch.device("cpu"), derive(seed, "network")), scale
        self.adam, self.rng = Adam(self.network.weights), generator(seed, "batches")
        self.weights = {name: each.numpy() for name, each in self.network.split(self.network.weights.detach()).items()}
        self._intuition: Intuition | None = None

    def intuition(self) -> Intuition:
        """A copy of the weights as they are now."""
        if self._intuition is None:
            weights = list(self.weights.values())
            matrices, biases = tuple(each.T.copy() for each in weights[::2]), tuple(map(np.copy, weights[1::2]))
            units = np.zeros(len(matrices[0]), np.float32), *map(np.zeros_like, biases)
            self._intuition = Intuition(matrices, biases, units, self.scale)
        return self._intuition

    def changed(self) -> None:
        self._intuition = None

    def study(self, examples: Examples, features: Callable[[Array], Array], batch: int, lr: float) -> float:
        """One step of Adam on the value's squared error plus the policy's cross-entropy. Returns that loss."""
        places = np.random.default_rng(self.rng.below(2**53)).integers(len(examples), size=batch)
        inputs, targets = map(torch.from_numpy, (features(examples.summaries[places]), examples.targets[places]))
        with computing(), torch.enable_grad():
            outputs = self.network(inputs)
            loss = _VALUE_WEIGHT * nn.functional.mse_loss(outputs[:, 0], targets[:, 0] / self.scale)
            loss = loss + nn.functional.cross_entropy(outputs[:, 1:], targets[:, 1:])
            gradients = torch.autograd.grad(loss, self.network.parameters)
            with torch.no_grad():
                self.adam.step(torch.cat([each.reshape(-1) for each in gradients]), lr, 1e-8, 0.0)
        self.changed()
        return loss.item()

    def state(self) -> State:
        adam = {name: getattr(self.adam, name).detach().numpy() for name in ("mean", "square", "count")}
        return {**self.weights, **nested("adam", adam), "rng": self.rng.word}
