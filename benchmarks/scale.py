"""Each feature through Python, on small and large inputs: seconds, and the process's peak memory."""

import multiprocessing
import resource
import tempfile
import time

from rlterm import Session

INPUTS = {
    "4x4 lake": ("frozenlake", "q-learning", {}, {}, 2_000_000),
    "4x4 lake, 10x as long": ("frozenlake", "q-learning", {}, {}, 20_000_000),
    "taxi": ("taxi", "sarsa", {"is_rainy": True}, {}, 2_000_000),
    "100x100 lake": ("frozenlake", "q-learning", {"size": 100}, {}, 20_000_000),
    "1000x1000 lake": ("frozenlake", "q-learning", {"size": 1000}, {}, 20_000_000),
    "1000x1000, planner": ("frozenlake", "value-iteration", {"size": 1000}, {}, 20_000_000),
    "100x100, sarsa-lambda": ("frozenlake", "sarsa-lambda", {"size": 100}, {}, 2_000_000),
    "100x100, dyna-q": ("frozenlake", "dyna-q", {"size": 100}, {}, 500_000),
    "bandit": ("bandit", "ucb", {}, {}, 2_000_000),
    "pendulum, ppo": ("pendulum", "ppo", {}, {}, 100_000),
    "acrobot tiles": ("acrobot", "semi-gradient-td", {}, {}, 500_000),
    "rocksample": ("rocksample", "pomcp", {}, {}, 200_000),
    "seaquest": ("ALE/Seaquest-v5", "dqn", {}, {}, 8000),
    "pong, 1M frames": ("pong", "dqn", {}, {"buffer": 1_000_000}, 8000),
}
FEATURES = "new", "train", "step", "screen", "back", "timeline", "doctor", "fork", "save", "open", "evaluate"


def measure(env, algo, env_args, settings, steps):
    seconds = []

    def lap(work):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
        return result

    small = Session(env, algo, 100, {**env_args, "size": 4} if "size" in env_args else env_args)
    small.step(), str(small.show()), small.doctor(), small.close()  # imports and compiled code aside
    session = lap(lambda: Session(env, algo, 100, env_args, **settings))
    lap(lambda: session.train(steps))
    lap(session.step)
    lap(lambda: str(session.show()))
    lap(lambda: session.back(1000))
    lap(lambda: session.timeline()[-1])
    lap(session.doctor)
    lap(session.fork).close()
    with tempfile.TemporaryDirectory() as folder:
        path = lap(lambda: session.save(f"{folder}/run.rlterm"))
        lap(lambda: Session.open(path)).close()
    lap(lambda: session.evaluate(2))
    session.close()
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main():
    print("| Input |", " | ".join(FEATURES), "| MB |")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, job in INPUTS.items():
            seconds, megabytes = pool.apply(measure, job)
            print(f"| {name} |", " | ".join(f"{each:.3f}" for each in seconds), f"| {megabytes:.0f} |", flush=True)
