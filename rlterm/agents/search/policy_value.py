"""A network that reads a summary of the history, and gives its value and the priors of its actions."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np

from rlterm.core.arrays import Array, State, fill, nested, require_indices
from rlterm.core.compiled import compiled, kernel
from rlterm.core.random import Random, derive, generator
from rlterm.networks.adam import adam
from rlterm.networks.build import from_layers
from rlterm.networks.layers import plan
from rlterm.networks.program import Passes

_VALUE_WEIGHT = 10  # in the loss, beside the policy's 1


@compiled
class NetworkEvaluator(NamedTuple):
    """The network's first output is the value over `scale`, and the rest are the actions' logits."""

    passes: Passes
    features: int
    scale: float
    even_share: float  # of the priors

    def evaluate_leaf(self, belief: Any, priors: Array, moves_left: int) -> float:
        return self.evaluate_summary(belief.dynamics, belief.drawn_summary, priors)

    def evaluate_summary(self, dynamics: Any, summary: Array, priors: Array) -> float:
        dynamics.write_features(summary, self.passes.inputs[0][: self.features])
        self.passes.forward(1, False)
        logits, top, allowed, total = self.passes.outputs[0][1:], -np.inf, 0, 0.0
        for a in range(len(priors)):
            priors[a] = dynamics.allows(summary, a)
            if priors[a]:
                top, allowed = max(top, logits[a]), allowed + 1
        for a in range(len(priors)):
            priors[a] = np.exp(np.float32(max(logits[a] - top, -30))) if priors[a] else 0
            total += priors[a]
        for a in range(len(priors)):
            priors[a] = (1 - self.even_share) * priors[a] / total + self.even_share / allowed if priors[a] else 0
        return float(self.scale * self.passes.outputs[0, 0])


@kernel
def _gradient(net: NetworkEvaluator, dynamics: Any, summaries: Array, targets: Array, batch: int, rng: Random) -> float:
    """Of the loss on a random batch, which it returns: the mean of w·(v − z)² − Σ π(a)·ln p(a)."""
    passes, drawn = net.passes, net.passes.slopes  # which hold the targets until they are worked out
    for i in range(batch):
        example = rng.below(len(targets))
        dynamics.write_features(summaries[example], passes.inputs[i][: net.features])
        for k in range(targets.shape[1]):
            drawn[i, k] = targets[example, k]
    passes.forward(batch, True)

    loss = 0.0
    for i in range(batch):
        error = passes.outputs[i, 0] - drawn[i, 0] / net.scale
        loss, passes.slopes[i, 0] = loss + _VALUE_WEIGHT * error**2, 2 * _VALUE_WEIGHT * error / batch
        logits, π = passes.outputs[i, 1 : targets.shape[1]], drawn[i, 1 : targets.shape[1]]
        top, total, mass = max(logits), 0.0, π.sum()
        for logit in logits:
            total += np.exp(logit - top)
        for a in range(len(π)):
            ln_p = logits[a] - top - np.log(total)
            loss, passes.slopes[i, 1 + a] = loss - π[a] * ln_p, (mass * np.exp(ln_p) - π[a]) / batch
    passes.backward(batch)
    return loss / batch


class Examples:
    """A ring of summaries, each with the value z and the policy π to be learned for it."""

    def __init__(self, capacity: int, blank: Array, actions: int) -> None:
        self.summaries = np.zeros((capacity, len(blank)), blank.dtype)
        self.targets = np.zeros((capacity, 1 + actions), np.float32)
        self.added = np.zeros(1, np.int64)

    def add(self, summaries: Array, values: Array, policies: Array) -> None:
        places = (self.added[0] + np.arange(len(values))) % len(self.targets)
        self.summaries[places], self.targets[places, 0], self.targets[places, 1:] = summaries, values, policies
        self.added += len(values)

    def state(self) -> State:
        held = slice(self.added[0])
        return {"summaries": self.summaries[held], "targets": self.targets[held], "added": self.added}

    def restore(self, state: State) -> None:
        fill({"added": self.added}, state)
        require_indices(self.added, 2**62, "the number of examples")
        fill(self.state(), state)


class PolicyValue:
    def __init__(self, features: int, width: int, actions: int, scale: float, even_share: float, seed: int) -> None:
        layers = plan((features,), 1 + actions, f"{width},{width}")
        self.network = self._batched = from_layers((features,), layers, 1, derive(seed, "network"), sparse=False)
        self._adam, self._scale = adam(self.network.weights, self.network.gradient), float(scale)
        self._even_share, self.rng = even_share, generator(seed, "batches")

    def evaluator(self) -> NetworkEvaluator:
        """It works for as long as this object lives."""
        return NetworkEvaluator(self.network.passes, self.network.shape[0], self._scale, self._even_share)

    def frozen(self) -> Self:
        """A copy to evaluate with, which later learning leaves as it is."""
        twin = copy.copy(self)
        twin.network = self.network.twin()
        return twin

    def learn(self, dynamics: Any, examples: Examples, batch: int, lr: float) -> float:
        """One step of Adam. Returns the loss before it."""
        if self._batched.batch < batch:
            self._batched = self.network.twin(batch, self.network.weights)
        held, net = examples.state(), self.evaluator()._replace(passes=self._batched.passes)
        loss = _gradient(net, dynamics, held["summaries"], held["targets"], batch, self.rng)
        self._adam._replace(gradient=self._batched.gradient).descend(lr, 1e-8, 0.0, 1.0)
        return loss

    def weights(self) -> State:
        return self.network.split(self.network.weights)

    def state(self) -> State:
        moments = nested("adam.mean", self.network.split(self._adam.first_moment))
        moments |= nested("adam.square", self.network.split(self._adam.second_moment))
        return {**self.weights(), **moments, "adam.count": self._adam.taken, "rng": self.rng.word}
