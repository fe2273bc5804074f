"""The linear methods beside a plain NumPy loop on Gymnasium, and their default runs' scores."""

import gymnasium as gym
import numpy as np

from benchmarks._timing import rate, timed
from rlterm import Session

SEEDS = range(100, 110)
SCALE, PAIRS = np.array([1, 2.4, 2, 0.21, 2]), np.triu_indices(5)


def features(observation):
    scaled = np.append(1, observation) / SCALE
    return scaled[PAIRS[0]] * scaled[PAIRS[1]]


def plain_loop(algo, steps):
    env, rng, w = gym.make("CartPole-v1"), np.random.default_rng(0), np.zeros((2, 15))

    def choose(x):
        return int(rng.random() < 0.5) if rng.random() < 0.5 else int((w @ x).argmax())

    x, episode = features(env.reset(seed=0)[0]), []
    action = choose(x)
    for _ in range(steps):
        observation, reward, terminated, truncated, _ = env.step(action)
        next_x = features(observation)
        next_action = choose(next_x)
        if algo == "semi-gradient-td":
            w[action] += 0.01 * (reward + (0 if terminated else 0.99 * w[next_action] @ next_x) - w[action] @ x) * x
        else:
            episode.append((x, action, reward))
        x, action = next_x, next_action
        if terminated or truncated:
            g = 0
            for x, action, reward in reversed(episode):
                g = reward + 0.99 * g
                w[action] += 0.01 * (g - w[action] @ x) * x
            x, episode = features(env.reset()[0]), []
            action = choose(x)


def both_rates(algo):
    ours = rate(Session("cartpole", algo, seed=100), 3_000_000, repeats=1)
    return ours, 20_000 / timed(lambda: plain_loop(algo, 20_000), repeats=1)[0]


def speed():
    """Medians of many turns, since a shared machine's speed drifts."""
    for algo in ("gradient-mc", "semi-gradient-td"):
        ours, peer = np.median([both_rates(algo) for _ in range(31)], axis=0)
        print(f"cartpole {algo}: {ours / 1e6:.1f}M steps/s, plain loop {peer / 1e3:.0f}k: {ours / peer:.0f}x")


def main():
    speed()
    for env in ("cartpole", "mountaincar", "acrobot"):
        for algo in ("gradient-mc", "semi-gradient-td"):
            runs = [Session(env, algo, seed) for seed in SEEDS]
            seconds = np.median([run.train().seconds for run in runs])
            means = [run.evaluate(100).mean for run in runs]
            print(f"{env} {algo}: mean {np.mean(means):.1f}, {min(means):.1f} to {max(means):.1f}, {seconds:.2f} s")
