"""The emulator against Gymnasium, and the helper processes that run it."""

import os
import signal
import subprocess
import sys

import gymnasium as gym
import numpy as np
import psutil
import pytest
from ale_py import roms

from rlterm import Error
from rlterm.core.worker import Helper
from rlterm.envs.atari.emulator import Emulator
from rlterm.envs.atari.scores import RANDOM_AND_HUMAN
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


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("pong", {}),
        ("asteroids", {}),
        ("breakout", {"pool": False}),
        ("boxing", {"frameskip": 2, "difficulty": 3}),
        ("space-invaders", {"mode": 9, "max_num_frames_per_episode": None}),
    ],
)
def test_the_emulator_emits_what_gymnasium_does(name, args):
    task = make_task(name, {"repeat_action_probability": 0.0, "max_episode_steps": 90, **args})
    env, emulator = task.make(), Emulator(task.emulation, 0)
    assert np.array_equal(env.reset(seed=0)[0], emulator.observation)
    for action in np.random.default_rng(0).integers(len(task.actions), size=200).tolist():
        screen, *outcome, info = env.step(action)
        assert (*emulator.step(action), emulator.now.lives) == (*outcome, info["lives"])
        assert np.array_equal(screen, emulator.observation)
        if any(outcome[1:]):
            emulator.reset()
            assert np.array_equal(env.reset()[0], emulator.observation)


def test_asteroids_rocks_are_in_every_observation_though_only_in_every_other_frame():
    def with_rocks(args):
        emulator = Emulator(make_task("asteroids", args).emulation, 0)
        screens = [emulator.observation for _ in range(60) if emulator.step(0)]
        return sum(np.count_nonzero(screen[20:].any(axis=2)) > 200 for screen in screens[10:])

    assert (with_rocks({}), with_rocks({"pool": False})) == (50, 0)


def test_pong_is_the_plain_gymnasium_env_and_the_header_gives_the_frame_skip():
    task = make_task("pong", {"repeat_action_probability": 0.0})
    ours, plain = task.make(), gym.make("ALE/Pong-v5", repeat_action_probability=0.0)
    ours.reset(seed=0), plain.reset(seed=0)
    assert all(np.array_equal(ours.step(2)[0], plain.step(2)[0]) for _ in range(40))
    assert task.facts() == "frame skip 4, no sticky actions"


@pytest.mark.parametrize("name", ["flickering-pong", "montezuma", "qbert", "miniature-golf", "pitfall2"])
def test_a_restored_emulator_has_the_same_future(name):
    task = make_task(name, {"max_episode_steps": 70})
    first, second = Emulator(task.emulation, 1), Emulator(task.emulation, 2)
    for i, actions in enumerate(np.random.default_rng(0).integers(len(task.actions), size=(6, 35)).tolist()):
        second.reset() if i % 2 else play(second, actions)  # Q*bert's resets end in the middle of a frame
        second.restore(first.state())
        assert_same(first.state(), second.state())
        assert play(first, actions) == play(second, actions)
    assert_same(first.state(), second.state())


@pytest.mark.parametrize("place", [-4, -8, -52])
def test_a_saved_pointer_outside_the_emulators_memory_is_refused(place):
    console = make_task("pong", {}).emulation.console()
    saved = console.save().copy()
    saved[place + 2] = 1
    with pytest.raises(Error, match="video state"):
        console.load(saved)


def test_a_game_has_its_published_scores_unless_it_is_changed_or_cut_short():
    assert make_task("space-invaders", {}).baselines == {"random": 148, "human": 1668.7}
    assert not make_task("space-invaders", {"mode": 3}).baselines
    assert not make_task("space-invaders", {"max_episode_steps": 500}).baselines
    assert len(RANDOM_AND_HUMAN.keys() & roms.get_all_rom_ids()) == 57


def test_a_random_frame_skip_is_refused_by_name():
    with pytest.raises(Error, match=r"Pong-v4 .* random number of frames"):
        make_task("Pong-v4", {})
    assert make_task("Pong-v4", {"frameskip": 4}).facts() == "frame skip 4, no sticky actions"


def test_an_action_sticks_for_a_frame_a_quarter_of_the_time():
    emulator, stuck = Emulator(make_task("pong", {"frameskip": 1}).emulation, 0), 0
    for _ in range(2000):
        held = emulator.now.held
        emulator.press(2 if held != 2 else 3)
        stuck += emulator.now.held == held
    assert stuck / 2000 == pytest.approx(0.25, abs=0.03)


def test_half_of_flickering_pong_is_blank():
    task = make_task("flickering-pong", {})
    env, emulator = task.make(), Emulator(task.emulation, 0)
    env.reset(seed=0)
    assert np.mean([env.step(0)[0].any() for _ in range(300)]) == pytest.approx(0.5, abs=0.1)
    assert np.mean([any(screen) for *_, screen in play(emulator, [0] * 100)]) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    "args",
    [
        {"mode": 99},
        {"difficulty": "hard"},
        {"obs_type": "ram"},
        {"noops": -1},
        {"flicker": 2},
        {"frameskip": 0},
        {"pool": "no"},
    ],
)
def test_bad_arguments_are_named(args):
    with pytest.raises(Error, match=next(iter(args))):
        make_task("pong", args)


def test_a_helper_answers_in_order_and_passes_errors_on():
    helper = Helper(list, [1, 2])
    assert [helper.call("pop"), helper.call("pop")] == [2, 1]
    with pytest.raises(IndexError):
        helper.call("pop")
    helper.close()


def test_a_dead_helper_is_an_error():
    helper = Helper(list)
    os.kill(helper.pid, signal.SIGKILL)
    with pytest.raises(Error, match="helper process has died"):
        helper.call("copy")


def test_a_busy_helper_dies_with_its_parent():
    script = (
        "import os, threading; from rlterm.core.worker import Helper; h = Helper(threading.Event); h.call('is_set');"
        "print(h.pid, flush=True); threading.Timer(0.2, os.kill, (os.getpid(), 9)).start(); h.call('wait')"
    )
    pid = int(subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).stdout)
    eventually(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize("colors", [2**24, 256, 16, 0])
def test_the_ball_shows_in_every_frame_that_has_it(colors):
    task = make_task("pong", {})
    emulator, seen = Emulator(task.emulation, 0), 0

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
