"""Copies of an environment, stepped together, against the same copies stepped one by one."""

import copy
import threading
from pathlib import Path

import numpy as np
import pytest

from rlterm.core.compiled import kernel
from rlterm.core.random import derive
from rlterm.envs.atari.emulator import ELAPSED, Emulator
from rlterm.envs.registry import make_task
from rlterm.envs.resize import Resize
from rlterm.envs.vector import vector_env
from tests.support import assert_same, eventually

RESIZE = Resize(20, 200, 40, 53)


@kernel
def one_round(batch, actions):
    batch.send(actions)
    batch.receive()


def rounds(envs, actions, threads=1):
    with envs.running(threads):
        return [[array.tolist() for array in envs.step(each)] for each in actions]


WALK = """
import gymnasium as gym

position = 4


class Walk(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(9), gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        global position
        position = 4
        return position, {}

    def step(self, action):
        global position
        position += 2 * action - 1
        return position, float(position == 8), position in (0, 8), False, {}
"""


@pytest.mark.parametrize("name", ["cartpole", "pendulum", "tiger", "MountainCarContinuous-v0", "walk.py"])
def test_copies_step_as_single_worlds_do_and_carry_on_from_a_saved_state(name):
    Path("walk.py").write_text(WALK)  # whose copies would share one position, if they did not take turns
    task = make_task(name, {"max_episode_steps": 12})
    envs, worlds = vector_env(task, 3, 5), [task.world(derive(5, f"copy {i}")) for i in range(3)]
    actions, endings = np.random.default_rng(0).integers(2, size=(60, 3)), 0
    actions = actions[..., None] - 0.3 if task.continuous else actions
    for each in actions:
        assert np.array_equal(envs.outcome.observations, [world.observation for world in worlds])
        with envs.running():
            one_round(envs.batch, each)
        for i, world in enumerate(worlds):
            step = world.step(each[i] if task.continuous else int(each[i]))
            assert step == tuple(column[i] for column in envs.outcome[:3])
            assert np.array_equal(envs.outcome.reached[i], world.observation)
            if any(step[1:]):
                world.reset()
                endings += 1
    assert endings >= 15
    other = vector_env(task, 3, 6)
    other.restore(envs.state())
    assert np.array_equal(other.outcome.observations, envs.outcome.observations)
    assert rounds(other, actions) == rounds(envs, actions)


@pytest.mark.parametrize("name", ["cartpole", "tiger", "pong"])
def test_a_copy_that_is_not_active_stands_still(name):
    envs = vector_env(make_task(name, {}), 2, 0, resize=RESIZE)
    envs.active[0], before = False, copy.deepcopy(envs.states())
    rounds(envs, np.ones((3, 2), int))
    assert_same(envs.states()[0], before[0])
    assert any(not np.array_equal(array, before[1][name]) for name, array in envs.states()[1].items())


def test_a_resized_pixel_is_the_mean_brightness_of_its_area():
    picture = np.random.default_rng(0).integers(256, size=(14, 9, 3), dtype=np.uint8)
    means = (picture[2:] @ [77, 150, 29]).reshape(3, 4, 3, 3).mean(axis=(1, 3)) // 256
    assert Resize(2, 14, 3, 3).apply(picture).tolist() == means.ravel().tolist()


def test_atari_copies_see_the_emulators_frames_resized_and_report_lives():
    task = make_task("breakout", {"max_episode_steps": 90, "flicker": 0.1})
    envs, emulator = vector_env(task, 1, 0, resize=RESIZE), Emulator(task.emulation)
    emulator.restore(envs.states()[0])
    outcome, lost = envs.outcome, 0
    for action in np.random.default_rng(0).integers(4, size=(200, 1)):
        assert np.array_equal(outcome.observations[0], RESIZE.apply(emulator.observation))
        assert outcome.lives[0] == (lives := emulator.ale.lives())
        envs.step(action)
        assert emulator.step(action[0]) == tuple(column[0] for column in outcome[:3])
        assert np.array_equal(outcome.reached[0], RESIZE.apply(emulator.observation))
        assert outcome.life_lost[0] == (emulator.ale.lives() < lives)
        lost += outcome.life_lost[0]
        if outcome.truncated[0]:
            emulator.reset()
    assert lost >= 2


def test_atari_copies_step_the_same_on_any_number_of_threads_which_end_with_them():
    envs = vector_env(make_task("seaquest", {"max_episode_steps": 25}), 4, 0, resize=RESIZE)
    start, before = envs.state(), threading.active_count()
    actions = np.random.default_rng(0).integers(18, size=(40, 4))
    alone, end = rounds(envs, actions), copy.deepcopy(envs.state())
    for threads in (2, 4):
        envs.restore(start)
        assert rounds(envs, actions, threads) == alone
        assert_same(envs.state(), end)
        assert threading.active_count() == before + threads - 1
    del envs
    assert threading.active_count() == before


def test_other_threads_step_the_emulators_while_the_caller_is_busy():
    envs = vector_env(make_task("pong", {}), 2, 0, resize=RESIZE)
    with envs.running(2):
        envs.send(np.array([2, 3]))
        eventually(lambda: envs.batch.games.counters[:, ELAPSED].tolist() == [1, 1])
