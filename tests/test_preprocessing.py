"""A network's inputs, from the compact store, against plain arrays."""

import gymnasium as gym
import numpy as np
import pytest

from rlterm.core.errors import DamagedError
from rlterm.core.random import generator
from rlterm.envs.preprocessing import PreprocessingSettings, preprocessor
from rlterm.envs.registry import make_task
from rlterm.networks.layers import plan
from rlterm.networks.native import NativeNetwork


def showing(space, draw):
    class Show(gym.Env):
        observation_space, action_space = space, gym.spaces.Discrete(2)

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            return draw(self.np_random), {}

        def step(self, action):
            return draw(self.np_random), 0.0, False, False, {}

    return make_task(Show, {})


def speckled(rng, shape=(35, 35, 1)):
    """From nearly all background to all noise."""
    noise = rng.random(shape) < rng.choice([0.001, 0.001, 0.02, 0.02, 1])
    return np.where(noise, rng.integers(256, size=shape), 70).astype(np.uint8)


def inputs(seen, store, slots, jitter=0):
    network = NativeNetwork(seen.shape, plan(seen.shape, 1, "none"), len(slots), seen.sparse)
    store.frames.write_inputs(np.array(slots), network.passes, jitter, generator(0, ""))
    return network.read(len(slots))


def present(task, observations, **settings):
    seen = preprocessor(task, PreprocessingSettings(**settings), 0)
    store = seen.store(1)
    for i, observation in enumerate(observations):
        store.frames.add_frame(0, seen.observe(observation), i == 0)
    return inputs(seen, store, store.frames.newest)[0]


@pytest.fixture(scope="module")
def grey():
    return showing(gym.spaces.Box(0, 255, (35, 35, 1), np.uint8), speckled)


@pytest.mark.parametrize("differences", [False, True])
def test_every_stack_in_the_ring_is_the_one_that_was_seen(grey, differences):
    """Across episodes, key frames, wraps of the ring, dropped segments and a restore."""
    seen = preprocessor(grey, PreprocessingSettings(frames=3, size=35, differences=differences, soft_clip=True), 0)
    store, rng, expected = seen.store(2, 90), np.random.default_rng(0), {}
    episodes = [[], []]
    for t in range(1500):
        for copy, episode in enumerate(episodes):
            if rng.random() < 0.03:
                episode.clear()
            picture = speckled(rng) * (t % 50 != 7)
            slot = store.frames.add_frame(copy, picture, not episode)
            episode.append((picture[..., 0].astype(float) - 70) * picture.any())  # a black frame counts as background
            stack = np.array([episode[max(len(episode) - 1 - k, 0)] for k in range(3)]) / 32
            stack[1:] = -np.diff(stack, axis=0) if differences else stack[1:]
            expected[slot] = 2 * stack / (1 + np.abs(stack))
        if t == 1450:
            state, store = store.state(), seen.store(2, 90)
            store.restore(state)
    frames = store.frames
    spoiled = {frames.shifted(newest, k) for newest in frames.newest for k in range(1, frames.look_back())}
    slots = sorted(expected.keys() - spoiled)
    assert frames.key_every > 1 and len(slots) > 160 and "log.1" not in store.state()
    np.testing.assert_allclose(inputs(seen, store, slots), [expected[slot] for slot in slots], atol=1e-6)


def test_jitter_moves_all_of_a_stack_alike(grey):
    seen = preprocessor(grey, PreprocessingSettings(frames=2, size=35, differences=True), 0)
    store, picture = seen.store(1), np.full((35, 35, 1), 70, np.uint8)
    store.frames.add_frame(0, picture, True)
    picture[10, 20] = 102
    slot = store.frames.add_frame(0, picture, False)
    moved = inputs(seen, store, [slot] * 300, jitter=2)
    assert np.array_equal(moved[:, 0], moved[:, 1]) and (moved.sum(axis=(1, 2, 3)) == 2).all()
    assert np.argwhere(moved.any(axis=(0, 1))).tolist() == [[y, x] for y in range(8, 13) for x in range(18, 23)]


def test_damaged_frames_stay_within_bounds(grey):
    seen = preprocessor(grey, PreprocessingSettings(frames=3, size=35, differences=True), 0)
    store, rng = seen.store(1, 90), np.random.default_rng(0)
    for t in range(30):
        store.frames.add_frame(0, speckled(rng), t == 0)
    state = {name: array.copy() for name, array in store.state().items()}
    state["log.last"][:] = rng.integers(256, size=len(state["log.last"]))
    store.restore(state)
    assert np.isfinite(inputs(seen, store, range(90), jitter=16)).all()
    state["positions"][3] = -1
    with pytest.raises(DamagedError):
        store.restore(state)


def test_colours_and_stacks_keep_every_channel():
    picture = np.zeros((40, 40, 3), np.uint8)
    picture[:2, :2] = 64, 0, 128
    task = showing(gym.spaces.Box(0, 255, picture.shape, np.uint8), lambda _: 0 * picture)
    assert present(task, [picture], size=20, colour=True)[:, 0, 0].tolist() == [2, 0, 4]
    assert present(task, [picture], size=20)[:, 0, 0] == pytest.approx([(0.299 * 64 + 0.114 * 128) / 32], abs=0.04)
    stack = np.arange(1, 5, dtype=np.uint8)[:, None, None] * np.full((4, 40, 40), 32, np.uint8)
    task = showing(gym.spaces.Box(0, 255, stack.shape, np.uint8), lambda _: 0 * stack)
    assert present(task, [stack], size=20)[:, 7, 7].tolist() == [1, 2, 3, 4]


def test_planes_keep_their_places():
    board = np.zeros((5, 6, 3), bool)
    board[1, 4, 2] = True
    task = showing(gym.spaces.Box(0, 1, board.shape, bool), lambda _: board)
    seen = present(task, [board, ~board], frames=2)
    assert np.array_equal(seen, np.concatenate([~board, board], axis=2).transpose(2, 0, 1))


def test_large_variables_are_scaled_from_what_is_seen():
    task = showing(gym.spaces.Box(-np.inf, np.inf, (2,)), lambda rng: np.float32([rng.uniform(19e3, 21e3), 1e6]))
    high, low, *constant = present(task, np.float32([[19e3, 1e6], [21e3, 1e6]]), frames=2)
    assert 0.5 < high < 1.5 and -1.5 < low < -0.5 and np.abs(constant).max() <= 1


def test_states_are_one_hot_newest_first():
    assert np.flatnonzero(present(make_task("frozenlake", {}), [0, 4, 8], frames=2)).tolist() == [8, 16 + 4]
