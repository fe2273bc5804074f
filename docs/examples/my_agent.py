import numpy as np


class MyAgent:
    """Q-learning, as a student might write it."""

    def __init__(self, n_states, n_actions, rng, alpha=0.1, gamma=0.99, epsilon=0.3):
        self.q = np.zeros((n_states, n_actions))
        self.rng, self.alpha, self.gamma, self.epsilon = rng, alpha, gamma, epsilon

    def act(self, state):
        values = self.q[state]
        if self.rng.random() < self.epsilon:
            return self.rng.integers(len(values))
        return self.rng.choice(np.flatnonzero(values == values.max()))

    def learn(self, state, action, reward, next_state, terminated, truncated):
        future = 0 if terminated else self.q[next_state].max()
        self.q[state, action] += self.alpha * (reward + self.gamma * future - self.q[state, action])
