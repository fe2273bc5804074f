"""What the actor's outputs mean: chances of discrete actions, or the means of continuous ones.

To both kinds, an action is a row of numbers. `sent` holds each copy's action as its env takes it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.exploration import draw, maximum
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, uncompiled
from rlterm.core.random import Random, normal
from rlterm.envs.actions import Actions, ContinuousActions

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_LEAST_LOG_STD, _MOST_LOG_STD = -10.0, 2.0


@compiled
class Categorical(NamedTuple):
    """π(·|s) = softmax(outputs)"""

    sent: Array
    pi: Array  # of the latest sample assessed
    log_pi: Array

    def refresh(self) -> None:
        pass

    def assess(self, outputs: Array, action: Array) -> tuple[float, float]:
        """ln π(a|s), and the entropy of π(·|s)."""
        top, total, entropy = maximum(outputs[: len(self.pi)]), 0.0, 0.0
        for a in range(len(self.pi)):
            self.pi[a] = math.exp(outputs[a] - top)
            total += self.pi[a]
        log_total = top + math.log(total)
        for a in range(len(self.pi)):
            self.pi[a], self.log_pi[a] = self.pi[a] / total, outputs[a] - log_total
            entropy -= self.pi[a] * self.log_pi[a]
        return self.log_pi[int(action[0])], entropy

    def sample(self, outputs: Array, rng: Random, action: Array) -> float:
        """Draw an action, and return ln π(a|s)."""
        self.assess(outputs, action)
        action[0] = a = draw(self.pi, rng)
        return float(self.log_pi[a])

    def differentiate(self, outputs: Array, action: Array, entropy: float, c: float, β: float, slopes: Array) -> None:
        """Of c·ln π(a|s) + β·entropy, for the sample just assessed."""
        for a in range(len(self.pi)):
            slopes[a] = c * ((a == action[0]) - self.pi[a]) - β * self.pi[a] * (self.log_pi[a] + entropy)

    def number(self, action: Array) -> float:
        return float(action[0])

    def send(self, action: Array, copy: int) -> None:
        self.sent[copy] = action[0]

    @uncompiled
    def taken(self, chosen: Any) -> Array:
        """The inverse of `send`."""
        return np.array([chosen], float)

    @uncompiled
    def likeliest(self, outputs: Array) -> Array:
        """For a batch, as envs take them."""
        return np.asarray(outputs[:, : len(self.pi)].argmax(axis=1))

    @uncompiled
    def shown(self, outputs: Array) -> Array:
        """π(·|s) for a batch."""
        logits = outputs[:, : len(self.pi)].astype(float)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@compiled
class Gaussian(NamedTuple):
    """Each number of an action is normal about an output, in units where its bounds are ±1.

    ln σ is learned, and is the same in every state. An action is clipped to its bounds only as it is sent.
    """

    sent: Array
    log_std: Array
    log_std_gradient: Array
    inverse_std: Array
    centre: Array
    reach: Array
    low: Array
    high: Array

    def refresh(self) -> None:
        """After a change to ln σ."""
        for k in range(len(self.centre)):
            self.log_std[k] = min(max(self.log_std[k], _LEAST_LOG_STD), _MOST_LOG_STD)
            self.inverse_std[k] = math.exp(-float(self.log_std[k]))

    def assess(self, outputs: Array, action: Array) -> tuple[float, float]:
        log_pi = entropy = 0.0
        for k in range(len(action)):
            z = (action[k] - outputs[k]) * self.inverse_std[k]
            log_pi -= z * z / 2 + self.log_std[k] + _LOG_ROOT_TAU
            entropy += 0.5 + self.log_std[k] + _LOG_ROOT_TAU
        return log_pi, entropy

    def sample(self, outputs: Array, rng: Random, action: Array) -> float:
        for k in range(len(action)):
            action[k] = outputs[k] + normal(rng) / self.inverse_std[k]
        return self.assess(outputs, action)[0]

    def differentiate(self, outputs: Array, action: Array, entropy: float, c: float, β: float, slopes: Array) -> None:
        for k in range(len(action)):
            z = (action[k] - outputs[k]) * self.inverse_std[k]
            slopes[k] = c * z * self.inverse_std[k]
            self.log_std_gradient[k] += c * (z * z - 1) + β

    def number(self, action: Array) -> float:
        """The first of an action's, in the env's units."""
        return float(self.centre[0] + self.reach[0] * action[0])

    def send(self, action: Array, copy: int) -> None:
        for k in range(len(action)):
            self.sent[copy, k] = min(max(self.centre[k] + self.reach[k] * action[k], self.low[k]), self.high[k])

    @uncompiled
    def taken(self, chosen: Any) -> Array:
        return np.asarray((chosen - self.centre) / self.reach)

    @uncompiled
    def likeliest(self, outputs: Array) -> Array:
        return np.asarray(np.clip(self.centre + self.reach * outputs[:, : len(self.centre)], self.low, self.high))

    @uncompiled
    def shown(self, outputs: Array) -> Array:
        """The means, in the env's units."""
        return self.likeliest(outputs)


Distribution = Categorical | Gaussian


def distribution(actions: Actions, copies: int, log_std: Array, log_std_gradient: Array) -> Distribution:
    if not isinstance(actions, ContinuousActions):
        return Categorical(np.zeros(copies, np.int64), np.zeros(len(actions)), np.zeros(len(actions)))
    (least, most), size = actions.ends.T, len(actions)
    scale = (least + most) / 2, np.where(most > least, (most - least) / 2, 1.0)
    sent = np.zeros((copies, size))
    return Gaussian(sent, log_std, log_std_gradient, np.ones(size), *scale, actions.low, actions.high)
