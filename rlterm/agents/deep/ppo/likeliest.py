"""PPO's policy as it is played and scored: the likeliest discrete action, or the mean of a continuous one."""

from typing import Any

import numpy as np

from rlterm.agents.deep.greedy import NetworkPolicy
from rlterm.agents.deep.ppo.distributions import Distribution
from rlterm.envs.preprocessing import Preprocessor
from rlterm.networks.network import Network


class LikeliestPolicy(NetworkPolicy):
    def __init__(self, seen: Preprocessor, actor: Network, distribution: Distribution, label: str) -> None:
        super().__init__(seen, actor, np.arange(len(seen.task.actions)), label)
        self._distribution = distribution

    def decide(self, observation: Any) -> Any:
        outputs = self.outputs(observation)[None]
        self.values, action = self._distribution.shown(outputs)[0], self._distribution.likeliest(outputs)[0]
        return action if action.ndim else int(action)
