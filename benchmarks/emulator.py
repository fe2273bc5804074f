"""A step of an Atari vector env, with sticky actions, pooling and resizing, beside four bare frames of ALE."""

import time

import numpy as np

from rlterm.core.machine import cores
from rlterm.envs.atari import Atari
from rlterm.envs.registry import make_task
from rlterm.envs.resize import Resize
from rlterm.envs.vector import vector_env

COPIES, ROUNDS = 24, 100


def bare(task: Atari, actions: np.ndarray) -> float:
    ale, start = task.emulation.console().ale, time.perf_counter()
    for button in task.emulation.stepping.buttons[actions.ravel()].tolist():
        for _ in range(task.frameskip):
            ale.act(button)
        if ale.game_over():
            ale.reset_game()
    return time.perf_counter() - start


def main() -> None:
    for name in ("pong", "breakout", "seaquest", "ms-pacman"):
        task = make_task(name, {})
        assert isinstance(task, Atari)
        actions = np.random.default_rng(0).integers(len(task.actions), size=(ROUNDS, COPIES))
        envs, seconds = vector_env(task, COPIES, 0, resize=Resize(0, 210, 70, 53)), {"ALE alone": bare(task, actions)}
        for threads in sorted({1, cores()}):
            with envs.running(threads):
                envs.step(actions[0])
                start = time.perf_counter()
                for each in actions:
                    envs.step(each)
                seconds[f"threads={threads}"] = time.perf_counter() - start
        print(f"{name}:", ", ".join(f"{how} {actions.size / each:,.0f} steps/s" for how, each in seconds.items()))


if __name__ == "__main__":
    main()
