"""DQN on other Atari games, and on flickering Pong with and without a history, beside a random player."""

import sys
import time

from rlterm import Session
from rlterm.agents.policy import GivenPolicy, given_chances
from rlterm.analysis.evaluate import play


def short(steps):
    return {"budget": steps, "lr_steps": steps, "trial_every": 0}


RUNS = {
    "freeway": ("ALE/Freeway-v5", short(250_000)),
    "road-runner": ("ALE/RoadRunner-v5", short(96_000)),
    "boxing": ("ALE/Boxing-v5", short(250_000)),
    "flicker": ("flickering-pong", {}),
    "flicker-one-frame": ("flickering-pong", {"frames": 1}),
}


def main(*names):
    for name in names or RUNS:
        env, settings = RUNS[name]
        session, start = Session(env, "dqn", 100, **settings), time.perf_counter()
        session.train()
        seconds, scores, task = time.perf_counter() - start, session.evaluate(10), session.task
        random = play(task, GivenPolicy(task, given_chances(task, "random", 1), 0), 5, 0, lambda done: None).mean()
        low, high = scores.interval
        print(
            f"{name}: {scores.mean:+.1f} ({low:+.1f} to {high:+.1f}) after {session.steps:,} steps",
            f"in {seconds:.0f} s; a random player scores {random:+.1f}",
            flush=True,
        )
        session.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
