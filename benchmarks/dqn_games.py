"""DQN's one set of defaults on Atari games other than Pong. Each game takes about ten minutes.

Some of them, or any others, with settings: `python -m benchmarks.dqn_games breakout enduro seed=111 buffer=1000000`.
"""

import statistics
import sys

from benchmarks.dqn import atari
from rlterm.core.words import parse_value

# RL Zoo's DQN after 10M steps, without sticky actions.
ZOO = {"beam-rider": 4296, "ms-pacman": 2683, "qbert": 9497, "road-runner": 40_396, "seaquest": 2000}
ZOO |= {"space-invaders": 623}
GOALS = {"breakout": 60, "boxing": 80}


def main(*words):
    settings = {name: parse_value(value) for name, _, value in (word.partition("=") for word in words) if value}
    seed, shares = settings.pop("seed", 110), []
    print("Each is due in the time of 90,000 steps of SB3")
    for game in [word for word in words if "=" not in word] or ZOO | GOALS:
        score = atari(game, seed, **settings)
        if goal := (ZOO | GOALS).get(game):
            print(f"    {score / goal:.0%} of {goal:,}")
        shares += [score / ZOO[game]] if game in ZOO else []
    if shares:
        print(f"The median of {len(shares)} games is at {statistics.median(shares):.0%} of RL Zoo's score")


if __name__ == "__main__":
    main(*sys.argv[1:])
