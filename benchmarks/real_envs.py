"""Learning on envs that are stepped through Python, beside a plain Q-learning loop on the same env."""

import random
import runpy
from collections import defaultdict
from pathlib import Path

import gymnasium as gym

from benchmarks._timing import rate, timed
from rlterm import Session

CORRIDOR = Path(__file__).parents[1] / "docs/examples/corridor.py"


def plain_loop(env, steps):
    """On lists, which are quicker here than the usual NumPy table."""
    count = int(env.action_space.n)
    q = defaultdict(lambda: [0.0] * count)
    state, _ = env.reset(seed=0)
    for step in range(steps):
        row = q[state]
        exploring = random.random() < max(0.02, 1 - 2 * step / steps)
        action = random.randrange(count) if exploring else row.index(max(row))
        reached, reward, terminated, truncated, _ = env.step(action)
        row[action] += 0.1 * (reward + (0 if terminated else 0.99 * max(q[reached])) - row[action])
        state = env.reset()[0] if terminated or truncated else reached


def compare(title, env, args, bare, steps):
    peer = steps / timed(lambda: plain_loop(bare, steps))[0]
    for algo in ("q-learning", "semi-gradient-td"):
        ours = rate(Session(env, algo, env_args=args), steps)
        print(f"{title} {algo}: {ours / 1e3:,.0f}k steps/s, plain loop {peer / 1e3:,.0f}k: {ours / peer:.2f}x")


def main():
    compare("Gymnasium's Blackjack", "blackjack", {"compiled": False}, gym.make("Blackjack-v1"), 40_000)
    compare("corridor.py", str(CORRIDOR), {}, runpy.run_path(CORRIDOR)["Corridor"](), 1_000_000)
