"""The emulator against Gymnasium, and the helper processes that run it."""

import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

from rlterm import Error
from rlterm.core.worker import Helper, Worker
from rlterm.envs.emulator import Emulator
from rlterm.envs.registry import make_task
from rlterm.views import Room, draw
from tests.support import assert_same, eventually


def play(emulator, actions):
    outcomes = []
    for action in actions:
        outcomes.append((*emulator.step(action), emulator.observation.tobytes()))
        if any(outcomes[-1][1:3]):
            emulator.reset()
    return outcomes


@pytest.mark.parametrize("name", ["pong", "ALE/Breakout-v5"])
def test_the_emulator_emits_what_gymnasium_does(name):
    task = make_task(name, {"repeat_action_probability": 0.0, "max_episode_steps": 150})
    env, emulator = task.make(), Emulator(task.rules, 0)
    assert np.array_equal(env.reset(seed=0)[0], emulator.observation)
    for action in np.random.default_rng(0).integers(len(task.actions), size=400).tolist():
        screen, *outcome, _ = env.step(action)
        assert list(emulator.step(action)) == outcome
        assert np.array_equal(screen, emulator.observation)
        if any(outcome[1:]):
            emulator.reset()
            assert np.array_equal(env.reset()[0], emulator.observation)


@pytest.mark.parametrize("name", ["pong", "flickering-pong", "montezuma"])
def test_a_restored_emulator_has_the_same_future(name):
    task = make_task(name, {"max_episode_steps": 70})
    first, second = Emulator(task.rules, 1), Emulator(task.rules, 2)
    for actions in np.random.default_rng(0).integers(len(task.actions), size=(6, 45)).tolist():
        second.restore(first.state())
        assert play(first, actions) == play(second, actions)
        assert_same(first.state(), second.state())
        play(second, actions[:9])


def test_an_action_sticks_for_a_frame_a_quarter_of_the_time():
    emulator, stuck = Emulator(make_task("pong", {"frameskip": 1}).rules, 0), 0
    for _ in range(2000):
        held = emulator.now.held
        emulator.press(2 if held != 2 else 3)
        stuck += emulator.now.held == held
    assert stuck / 2000 == pytest.approx(0.25, abs=0.03)


def test_half_of_flickering_pong_is_blank():
    task = make_task("flickering-pong", {})
    env, emulator = task.make(), Emulator(task.rules, 0)
    env.reset(seed=0)
    assert np.mean([env.step(0)[0].any() for _ in range(300)]) == pytest.approx(0.5, abs=0.1)
    assert np.mean([any(screen) for *_, screen in play(emulator, [0] * 100)]) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("args", [{"obs_type": "ram"}, {"noops": -1}, {"flicker": 2}, {"frameskip": [2, 5]}])
def test_bad_arguments_are_named(args):
    with pytest.raises(Error, match=next(iter(args))):
        make_task("pong", args)


@pytest.mark.parametrize("kind", [Worker, Helper])
def test_a_worker_answers_in_order_and_passes_errors_on(kind):
    rules = make_task("pong", {}).rules
    worker, here = kind(Emulator, rules, 0), Emulator(rules, 0)
    assert [worker.call("step", 2) for _ in range(9)] == [here.step(2) for _ in range(9)]
    assert_same(worker.call("state"), here.state())
    with pytest.raises(Error, match="not one of pong"):
        worker.call("load_console", np.arange(99, dtype=np.uint8))
    worker.close()


def test_a_dead_helper_is_an_error():
    helper = Helper(list)
    os.kill(helper.pid, signal.SIGKILL)
    with pytest.raises(Error, match="helper process has died"):
        helper.call("copy")


def test_a_busy_helper_dies_with_its_parent():
    script = (
        "import os, threading; from rlterm.core.worker import Helper; h = Helper(threading.Event); h.call('is_set');"
        "h.send('wait'); print(h.pid, flush=True); os.kill(os.getpid(), 9)"
    )
    pid = int(subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).stdout)
    eventually(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize("colors", [2**24, 256, 16, 0])
def test_the_ball_shows_in_every_frame_that_has_it(colors):
    task = make_task("pong", {})
    emulator, seen = Emulator(task.rules, 0), 0

    def drawn(screen):
        return draw(task.scene(screen), Room(38, 16, colors))  # the world panel at 80x24

    for action in np.random.default_rng(0).integers(6, size=400).tolist():
        emulator.step(action)
        without = emulator.observation.copy()
        court = without[34:194]
        if (ball := (court == 236).all(axis=2)).any():
            court[ball], seen = court[80, 0], seen + 1
            assert drawn(emulator.observation) != drawn(without)
    assert seen > 200
