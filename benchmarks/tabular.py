"""Q-learning beside a plain loop on Gymnasium, and the default runs' scores."""

import random

import gymnasium as gym
import numpy as np

from benchmarks._timing import rate, timed
from rlterm import Session

SEEDS = range(100, 110)


def plain_loop(env_id, steps):
    env = gym.make(env_id)
    q = np.zeros((env.observation_space.n, env.action_space.n))
    state, _ = env.reset(seed=0)
    for step in range(steps):
        exploring = random.random() < max(0.02, 1 - 2 * step / steps)
        action = random.randrange(q.shape[1]) if exploring else int(q[state].argmax())
        reached, reward, terminated, truncated, _ = env.step(action)
        q[state, action] += 0.1 * (reward + (0 if terminated else 0.99 * q[reached].max()) - q[state, action])
        state = env.reset()[0] if terminated or truncated else reached


def plain_rate(env_id="FrozenLake-v1", steps=100_000):
    return steps / timed(lambda: plain_loop(env_id, steps))[0]


def speed():
    for env in ("frozenlake", "frozenlake8x8", "taxi"):
        session = Session(env, "q-learning", seed=100)
        ours, peer = rate(session, 20_000_000), plain_rate(session.task.title)
        print(f"{env}: {ours / 1e6:.1f}M steps/s, plain loop {peer / 1e3:.0f}k: {ours / peer:.0f}x")
    session = Session("frozenlake", "q-learning", seed=100)
    free = rate(session, 20_000_000)
    for condition in ("reward > 1", "state == 14 and action == 7", "abs(td_error) > 1 or episode_return >= 500"):
        session.unbreak()
        session.break_when(condition)
        print(f"with `break {condition}`: {rate(session, 20_000_000) / free:.0%} of that")


def scores():
    for env in ("frozenlake", "frozenlake8x8"):
        planner = Session(env, "value-iteration")
        planner.train()
        goal = planner.evaluate(1).exact
        for algo in ("q-learning", "sarsa", "expected-sarsa", "monte-carlo"):
            runs = [Session(env, algo, seed) for seed in SEEDS]
            seconds = np.median([run.train().seconds for run in runs])
            found = np.array([run.evaluate(1).exact for run in runs])
            near, spread = np.sum(abs(found - goal) <= 0.02), f"{found.min():.4f} to {found.max():.4f}"
            print(f"{env} {algo}: {near}/10 within 0.02 of {goal:.4f} ({spread}), {seconds:.2f} s")


def main():
    speed()
    scores()
