"""Learning on envs that are stepped through Python, beside a plain Q-learning loop on the same env."""

import random
import runpy
from collections import defaultdict
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

from benchmarks._timing import rate, timed
from rlterm import Session

CORRIDOR = Path(__file__).parents[1] / "docs/examples/corridor.py"


def plain_loop(env, steps, new_row, best, largest):
    count = int(env.action_space.n)
    q = defaultdict(lambda: new_row(count))
    state, _ = env.reset(seed=0)
    for step in range(steps):
        row = q[state]
        action = random.randrange(count) if random.random() < max(0.02, 1 - 2 * step / steps) else best(row)
        reached, reward, terminated, truncated, _ = env.step(action)
        row[action] += 0.1 * (reward + (0 if terminated else 0.99 * largest(q[reached])) - row[action])
        state = env.reset()[0] if terminated or truncated else reached


TABLES = {
    "NumPy rows": (np.zeros, lambda row: int(row.argmax()), np.ndarray.max),
    "lists": (lambda count: [0.0] * count, lambda row: row.index(max(row)), max),
}


def compare(title, env, args, bare, steps):
    """Both sides explore alike, since what an env's step costs depends on the action."""
    peers = {name: steps / timed(partial(plain_loop, bare, steps, *table))[0] for name, table in TABLES.items()}
    schedule = {"budget": steps, "epsilon": 1, "epsilon_end": 0.02, "epsilon_steps": steps // 2}
    for algo in ("q-learning", "semi-gradient-td"):
        ours = rate(Session(env, algo, env_args=args, **schedule), steps)
        beside = ", ".join(f"{ours / peer:.2f}x a plain loop on {name}" for name, peer in peers.items())
        print(f"{title} {algo}: {ours / 1e3:,.0f}k steps/s, {beside}")


def main():
    compare("Blackjack, compiled", "blackjack", {}, gym.make("Blackjack-v1"), 40_000)
    compare("Blackjack, real env", "blackjack", {"compiled": False}, gym.make("Blackjack-v1"), 40_000)
    compare("corridor.py", str(CORRIDOR), {}, runpy.run_path(CORRIDOR)["Corridor"](), 1_000_000)
