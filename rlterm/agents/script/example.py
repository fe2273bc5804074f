"""An ordinary training script, for `run example`. It knows nothing of rlterm."""

import gymnasium as gym
import numpy as np

env, rng = gym.make("CliffWalking-v1", max_episode_steps=500), np.random.default_rng(0)
values, alpha, gamma, epsilon = np.zeros((48, 4)), 0.5, 0.99, 1.0

for episode in range(500):
    state, done = env.reset(seed=episode)[0], False
    while not done:
        action = int(rng.integers(4) if rng.random() < epsilon else values[state].argmax())
        after, reward, terminated, truncated, _ = env.step(action)
        target = float(reward) + gamma * values[after].max() * (not terminated)
        values[state, action] += alpha * (target - values[state, action])
        state, done = after, terminated or truncated
    epsilon *= 0.98

print(f"The start is worth {values[36].max():.2f}.")
