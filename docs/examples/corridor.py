import gymnasium as gym


class Corridor(gym.Env):
    """Walk right to the end. One step in five, the wind blows you back."""

    def __init__(self, length=8):
        self.observation_space, self.action_space = gym.spaces.Discrete(length), gym.spaces.Discrete(2)
        self.length, self.place = length, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return self.place, {}

    def step(self, action):
        forward = action == 1 and self.np_random.random() > 0.2
        self.place = max(0, self.place + (1 if forward else -1))
        arrived = self.place == self.length - 1
        return self.place, float(arrived), arrived, False, {}
