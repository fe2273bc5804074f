"""Envs that format 1 ran or read otherwise than today, beside sessions that its release saved on them."""

import gymnasium as gym
import numpy as np


def taxed():
    return gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda reward: reward - 1)


class Cells(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 3, (2,), int), gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.at = np.zeros(2, int)
        return self.see(), {}

    def see(self):
        return self.at.copy()

    def step(self, action):
        self.at[action] = (self.at[action] + self.np_random.integers(2)) % 4
        return self.see(), np.random.random() - self.at[0], self.at[1] == 3, False, {}


class Numbered(Cells):
    observation_space, nrow, ncol = gym.spaces.Discrete(16), 4, 4

    def see(self):
        return int(self.at @ (4, 1))


class Unbounded(Cells):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), float)

    def see(self):
        return self.at / 2 - 1


for entry in (taxed, Cells, Numbered, Unbounded):
    gym.register(f"old/{entry.__name__.title()}-v0", entry)
