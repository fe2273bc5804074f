"""The tasks with hidden state, as Gymnasium envs."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rlterm import Error, Session
from rlterm.envs.registry import make_task


@pytest.mark.parametrize("name", ["Tiger", "RockSample", "FoggyLake"])
def test_they_are_gymnasium_envs(name):
    check_env(gym.make(f"rlterm.envs.hidden:rlterm/{name}-v0").unwrapped, skip_render_check=True)


def test_the_tiger_is_heard_right_85_times_in_100_and_moves_after_a_door_opens():
    env = make_task("tiger", {}).make().unwrapped
    env.reset(seed=0)
    heard, moved = [], []
    for _ in range(3000):
        side = env.state
        observation, reward, *_ = env.step(0)
        assert (reward, env.state) == (-1, side)
        heard.append(observation == 1 + side)
        assert env.step(1)[:3] == (0, 10 if side else -100, False)
        moved.append(env.state != side)
    assert np.mean(heard) == pytest.approx(0.85, abs=0.02)
    assert np.mean(moved) == pytest.approx(0.5, abs=0.03)


def test_rocksample_is_the_published_task():
    task = make_task("rocksample", {})
    rover, env = task.dynamics, task.make().unwrapped
    assert rover.xy[rover.places].tolist() == [[2, 0], [0, 1], [3, 1], [6, 3], [2, 4], [3, 4], [5, 5], [1, 6]]
    env.reset(seed=0)
    assert rover.xy[env.state >> 8].tolist() == [0, 3]
    assert rover.accuracy[env.state >> 8, 3] == pytest.approx((1 + 2 ** (-6 / 20)) / 2)

    env.state |= 0b10
    moves = ["west", "sample", "south", "south", "check2", "sample", "check2", "sample", *["east"] * 7]
    observations, rewards, ended, *_ = zip(*(env.step(task.actions.parse(move)) for move in moves), strict=True)
    assert rewards == (0, 0, 0, 0, 0, 10, 0, -10, 0, 0, 0, 0, 0, 0, 10)
    assert [task.describe(seen) for seen in observations if seen] == ["good", "bad"]
    assert ended == (False,) * 14 + (True,)


@pytest.mark.parametrize(("args", "rocks"), [({"size": 11}, 11), ({"size": 2, "rocks": 4}, 4), ({"size": 60}, 40)])
def test_rocksample_takes_any_size(args, rocks):
    session = Session("rocksample", "pomcp", env_args=args, simulations=50)
    session.train(500)
    assert len(set(session.task.dynamics.places)) == rocks == len(session.task.actions) - 5
    assert "belief" in str(session.show())


def test_without_fog_a_hint_names_the_sides_that_are_not_ice():
    task = make_task("foggy-lake", {"fog": 0, "is_slippery": False})
    env = task.make()
    env.reset(seed=0)
    walk = [env.step(task.actions.parse(move)) for move in ["down", "down", "right", "down", "right", "right"]]
    assert [task.describe(seen) for seen, *_ in walk[:5]] == ["←→", "←↓", "↑", "←↓", "↓"]
    assert walk[-1][1:3] == (1, True)


@pytest.mark.parametrize(
    ("env", "args", "cause"),
    [
        ("rocksample", {"size": 2, "rocks": 5}, "env.rocks must be 1 to 4"),
        ("tiger", {"accuracy": 2}, "env.accuracy must be"),
        ("foggy-lake", {"fog": 0.7}, "env.fog must be"),
        ("foggy-lake", {"size": 200}, "at most 16,384 cells"),
    ],
)
def test_bad_arguments_are_named(env, args, cause):
    with pytest.raises(Error, match=cause):
        make_task(env, args)


def test_observations_are_not_taken_for_states():
    with pytest.raises(Error, match="needs transition probabilities"):
        Session("foggy-lake", "value-iteration")
