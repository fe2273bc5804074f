"""A network's greedy play, one observation at a time."""

from typing import Any

import numpy as np

from rlterm.agents.policy import Policy
from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel
from rlterm.core.random import Random
from rlterm.envs.preprocessing import Frames, Preprocessor
from rlterm.networks.network import Network
from rlterm.networks.program import Passes

_UNUSED = Random(np.zeros(1, np.uint64))


@kernel
def _look(frames: Frames, observations: Array, first: Array, passes: Passes, rng: Random) -> None:
    frames.add_frames(observations, first)
    frames.write_inputs(frames.newest, passes, np.int64(0), rng)
    passes.forward(len(first), False)


class Actor:
    """A network with the latest frames of some episodes. It must have room for a batch of that many."""

    def __init__(self, preprocessor: Preprocessor, network: Network, episodes: int) -> None:
        self.network, self._store, self._first = network, preprocessor.store(episodes), np.ones(episodes, bool)

    def reset(self) -> None:
        self._first[:] = True

    def outputs(self, observations: Array) -> Array:
        """For each episode's next observation. The next call overwrites them."""
        _look(self._store.frames, observations, self._first, self.network.passes, _UNUSED)
        self._first[:] = False
        return self.network.passes.outputs[: len(observations), : self.network.outputs]


def by_action(values: Array, actions: Array, count: int) -> Array:
    """Spread a network's outputs over a task's `count` actions, with NaN for those that it does not choose among."""
    full = np.full((*values.shape[:-1], count), np.nan)
    full[..., actions] = values
    return full


class NetworkPolicy(Policy):
    """Takes the action with the largest output. `actions` says which each output stands for."""

    def __init__(self, preprocessor: Preprocessor, network: Network, actions: Array, label: str) -> None:
        super().__init__(preprocessor.task)
        self._preprocessor, self._actions, self.label = preprocessor, actions, label
        self._actor = Actor(preprocessor, network, 1)

    def reset(self) -> None:
        self._actor.reset()

    def outputs(self, observation: Any) -> Array:
        return np.array(self._actor.outputs(self._preprocessor.observe(observation)[None])[0])

    def decide(self, observation: Any) -> int:
        outputs = self.outputs(observation)
        self.values = by_action(outputs, self._actions, len(self.task.actions))
        return int(self._actions[outputs.argmax()])

    def chances(self) -> Array | None:
        return super().chances() if self._preprocessor.depth == 1 else None
