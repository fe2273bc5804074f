"""Envs as users write them: the run is their env, each space means what it says, and restoring is exact."""

import sys
import textwrap
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import WrapperSpec
from gymnasium.envs.toy_text import FrozenLakeEnv

from rlterm import Error, Session
from rlterm.envs.actions import actions_of
from rlterm.envs.gym_world import ReplayedWorld
from rlterm.envs.observations import observations_of
from rlterm.envs.registry import make_task
from rlterm.envs.survey import random_play
from rlterm.views import View
from tests.support import assert_same, example

HEADER = """
import itertools, random, threading, time
import gymnasium as gym
import numpy as np

class Base(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(5), gym.spaces.Discrete(2)
    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.begin(seed)
        return 0, {}
    def begin(self, seed): pass
    def step(self, action):
        return action, self.reward(), self.np_random.random() < 0.1, False, {}
    def reward(self): return 0.0
"""


def written(body, top=""):
    """The name of an env in a file, with these methods."""
    methods = textwrap.indent(textwrap.dedent(body), "    ")
    Path("mine.py").write_text(f"{HEADER}\n{top}\nclass Mine(Base):\n{methods}\n")
    return "mine.py:Mine"


def shown(task, world):
    return str(View(task.scene(world.observation, getattr(world, "env", None))))


def copy(state):
    return {name: array.copy() for name, array in state.items()}


# Which dynamics are used


class Penalised(FrozenLakeEnv):
    def step(self, action):
        state, reward, ended, cut, info = super().step(action)
        return state, -1.0 if ended and not reward else reward, ended, cut, info


class Redrawn(FrozenLakeEnv):
    def __init__(self):
        super().__init__(desc=["SFH", "FFG"], is_slippery=False)


def taxed():
    return gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda reward: reward - 1)


@pytest.mark.parametrize(("env", "limit"), [(Penalised, 10_000), (taxed, 100), (taxed(), 100)])
def test_a_changed_step_is_the_one_that_runs(env, limit):
    task = make_task(env, {})
    assert (task.model, task.limit) == (None, limit) and "real env" in task.facts()
    assert "reward -1" in task.why_no_model and task.why_no_model in " ".join(task.notices)
    assert random_play(task.world(0), 200).rewards.min() == -1
    assert task.actions.glyphs == "←↓→↑" and task.grid(0).blocked[1, 1] == "○"


def test_a_subclass_that_only_changes_the_table_runs_compiled_and_keeps_its_map():
    task = make_task(Redrawn, {})
    assert task.compiled and "compiled" in task.facts() and task.possible_states.tolist() == [0, 1, 3, 4]
    board = task.scene(np.array([4]))
    assert (board.tiles.tolist(), board.agent) == ([list("SFH"), list("FFG")], (1, 1))
    assert not make_task(Redrawn, {"compiled": False}).compiled


def test_registered_arguments_and_wrappers_count(monkeypatch):
    def task(entry, **more):
        spec = gym.envs.registration.EnvSpec("Mine-v0", f"gymnasium.envs.{entry}", **more)
        monkeypatch.setitem(gym.registry, "Mine-v0", spec)
        return make_task("Mine-v0", {})

    dry = task("toy_text:FrozenLakeEnv", kwargs={"is_slippery": False}, max_episode_steps=30)
    assert dry.compiled and dry.limit == 30 and dry.model.probability.shape == (16, 4, 1) and not dry.given
    assert task("toy_text:FrozenLakeEnv", kwargs={"desc": ["SF", "HG"]}).states == 4
    harsh = task("classic_control:CartPoleEnv", kwargs={"sutton_barto_reward": True})
    assert set(random_play(harsh.world(0), 100).rewards) == {0, -1}
    clip = WrapperSpec("ClipReward", "gymnasium.wrappers:ClipReward", {"min_reward": 0, "max_reward": 0.25})
    clipped = task("classic_control:CartPoleEnv", additional_wrappers=(clip,))
    assert set(random_play(clipped.world(0), 100).rewards) == {0.25}
    assert clipped.variables[2] == "angle" and "angle" in shown(clipped, clipped.world(0))


class Chain(gym.Env):
    """Thirty states in a row, where going left returns to the first: random play never sees the far end."""

    observation_space, action_space = spaces.Discrete(30), spaces.Discrete(2)

    def __init__(self, fault=""):
        self.fault = fault
        right = [[(0.8, s + 1, float(s == 28), s == 28), (0.2, s, 0.0, False)] for s in range(29)]
        self.P = {s: {0: [(1.0, 0, 0.0, False)], 1: right[s]} for s in range(29)} | {29: {0: [], 1: []}}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.s = self.t = 0
        return 0, {}

    def step(self, action):
        draw, self.t = self.np_random.random(), self.t + 1
        _, state, reward, ended = self.P[self.s][action][action and draw > (0.77 if self.fault == "odds" else 0.8)]
        faults = {"far": (self.s, action) == (27, 0), "rare": draw < 3e-4, "late": self.t == 90}
        self.s = state
        return state, reward + faults.get(self.fault, 0), ended, self.fault == "limit" and self.t == 60, {}


@pytest.mark.parametrize(
    ("fault", "told"),
    [("far", r"in state 27, step\(0\)"), ("rare", "reward 1"), ("late", "reward 1"), ("odds", "probabilities|stated")],
)
def test_a_planner_refuses_a_table_that_step_contradicts(fault, told):
    with pytest.raises(Error, match=told):
        Session(Chain, "value-iteration", env_args={"fault": fault})


def test_a_true_table_is_planned_on_within_the_envs_own_limit():
    session = Session(Chain, "value-iteration", env_args={"fault": "limit"})
    session.train()
    assert session.task.limit == 60 and not session.task.compiled and "100% of its" in session.task.notices[0]
    assert session.evaluate(20).exact == pytest.approx(1, abs=1e-3)


def test_a_p_that_is_no_table_is_left_alone():
    task = make_task(written("P = np.full((5, 2, 5), 0.2)"), {})
    assert task.model is None and "P does not list" in task.notices[0]


@pytest.mark.parametrize(
    "drawn",
    [
        "np.random.rand()",
        "random.random()",
        "random.Random().random()",
        "np.random.default_rng().random()",
        "self.np_random.random()",
        "AT_IMPORT",
    ],
)
def test_what_is_drawn_at_construction_is_the_same_in_every_copy(drawn):
    body = f"def __init__(self): self.mean, self.luck = {drawn}, np.random.default_rng()"
    tasks = [make_task(written(body, "AT_IMPORT = np.random.rand()"), {}) for _ in range(2)]
    envs = [tasks[0].world(1).env, tasks[0].make().unwrapped, tasks[1].world(2).env]
    assert len({env.mean for env in envs}) == 1 and len({env.luck.random() for env in envs}) == 3


# Where an env comes from


def test_an_env_straight_from_gymnasium_is_known_unless_it_was_changed():
    lake = make_task(gym.make("FrozenLake-v1", map_name="8x8", render_mode="ansi"), {})
    assert (lake.name, lake.states, lake.limit, lake.compiled) == ("FrozenLake-v1", 64, 100, True)
    pole = gym.make("CartPole-v1")
    assert make_task(pole, {}).compiled
    pole.unwrapped.gravity = 30.0
    heavy = make_task(pole, {})
    assert (heavy.name, heavy.limit, heavy.world(0).env.gravity) == ("<CartPoleEnv>", 500, 30)
    assert pole.unwrapped.state is None


def test_a_session_on_an_object_reopens_with_that_object():
    def factory():
        return Penalised(is_slippery=False)

    session = Session(factory, "q-learning")
    session.step(30)
    session.save("mine")
    with pytest.raises(Error, match="Give it again"):
        Session.open("mine")
    assert_same(Session.open("mine", env=factory).state(), session.state())


def test_a_file_may_give_a_function_or_register_an_id(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    with Path(example("corridor.py")).open("a") as file:
        file.write("\ndef make(length=3):\n    return gym.wrappers.TimeLimit(Corridor(length), 20_000)\n")
        file.write("gym.register('Hall-v0', Corridor, kwargs={'length': 6})\n")
    made, registered = make_task("corridor.py:make", {"length": 4}), make_task("corridor.py:Hall-v0", {})
    del gym.registry["Hall-v0"]
    assert (made.states, made.limit, registered.states) == (4, 20_000, 6)
    assert registered.name == f"{Path('corridor.py').resolve()}:Hall-v0"


def test_an_episode_that_the_env_ends_late_is_not_cut():
    body = "def begin(self, seed): self.t = 0\ndef step(self, _): self.t += 1; return 0, 0, self.t == 12_345, False, {}"
    assert np.flatnonzero(random_play(make_task(written(body), {}).world(0), 13_000).ends).tolist() == [12_344]


@pytest.mark.parametrize("step", [20, 41, 90])
def test_a_run_can_be_stepped_up_to_an_error_in_the_env(step):
    session = Session(written(f"t = 0\ndef reward(self): self.t += 1; return 1 / ({step} - self.t)"), "q-learning")
    with pytest.raises(Error, match="ZeroDivisionError"):
        session.step(100)
    assert session.steps == step - 1


@pytest.mark.parametrize(("given", "limit"), [(None, 200), (1e3, 1000)])
def test_the_limit_may_be_none_or_in_scientific_notation(given, limit):
    for env in ("taxi", "frozenlake8x8", "mountaincar"):
        task = make_task(env, {"max_episode_steps": given})
        assert task.limit == task.make().spec.max_episode_steps == limit


@pytest.mark.parametrize(
    ("top", "body", "told"),
    [
        ("", "def step(self, action): return 0, 0.0, False, {}", r"old Gym API.*:\n  - return \(observation, reward,"),
        ("", "def reset(self): return 0", r"seed=None.*\n  - return \(observation, info\) from reset$"),
        ("", "def reset(self, seed=None, options=None): return 0, 0", r"return \(observation, info\)"),
        ("import gym.spaces", "pass", "old Gym API.*\n.*import gymnasium as gym"),
        ("", "def step(self, action): pass", "must return .* from step, not None"),
        ("", "def reward(self): pass", "gave the reward None"),
        ("", "def reward(self): return np.ones(1)", r"gave the reward array\(\[1.\]\), which is not"),
        ("", "def __init__(self, size): pass", "Give it as env.size="),
        ("", "def reward(self): return 1 / 0", "mine.py.*\n(.*\n)*ZeroDivisionError"),
        ("", "observation_space = None", "must set self.observation_space"),
        ("", "observation_space = gym.spaces.Discrete(1)", r"observation 1 is not in Discrete\(1\)"),
        ("", "observation_space = gym.spaces.Text(5)", "no fixed set of numbers"),
        ("", "action_space = gym.spaces.MultiDiscrete([99, 99])", "at most 1,024 combinations"),
    ],
)
def test_a_faulty_env_is_told_what_is_wrong(top, body, told):
    with pytest.raises(Error, match=told):
        make_task(written(body, top), {}).world(0).step(1)


# Spaces

CELL = spaces.Box(0, 3, (2,), int)


@pytest.mark.parametrize(
    ("space", "kind", "shape"),
    [
        (spaces.Discrete(3, start=-1), "state", 3),
        (CELL, "state", 16),
        (spaces.Dict(robot=CELL, parcel=CELL), "state", 256),
        (spaces.Tuple([spaces.MultiBinary(2), spaces.Dict(at=CELL, key=spaces.Discrete(2))]), "state", 128),
        (spaces.MultiDiscrete([4, 5], start=[1, 1]), "state", 20),
        (spaces.MultiBinary(40), "vector", (40,)),
        (spaces.Box(0, 255, (128,), np.uint8), "vector", (128,)),
        (spaces.Box(-np.inf, np.inf, (2,), np.int64), "vector", (2,)),
        (spaces.Box(0, 1, ()), "vector", (1,)),
        (spaces.Dict(at=spaces.Box(0, 1, (2,)), mode=spaces.Discrete(3), order=spaces.Text(9)), "vector", (5,)),
        (spaces.Box(0, 1, (10, 10, 4), bool), "planes", (10, 10, 4)),
        (spaces.Box(0, 1, (3, 6, 7)), "planes", (6, 7, 3)),
        (spaces.Box(-1, 1, (6, 7), np.int8), "planes", (6, 7, 1)),
        (spaces.Box(0, 255, (60, 80, 3), np.uint8), "rgb", (60, 80, 3)),
        (spaces.Box(0, 1, (3, 60, 80)), "rgb", (60, 80, 3)),
        (spaces.Box(0, 255, (60, 80), np.uint8), "grey", (60, 80, 1)),
        (spaces.Box(0, 255, (4, 84, 84), np.uint8), "frames", (84, 84, 4)),
        (spaces.Box(0, 255, (2, 40, 40, 3), np.uint8), "frames", (40, 40, 2)),
    ],
)
def test_each_space_is_read_as_what_it_is(space, kind, shape):
    observations = observations_of(space)
    assert (observations.kind, observations.states or observations.shape) == (kind, shape)
    space.seed(0)
    assert str(View(observations.figure(observations.encode(space.sample())))).strip()
    for state in [*range(observations.states)] * 2:
        assert observations.decode(state) in space and observations.encode(observations.decode(state)) == [state]


@pytest.mark.parametrize("axis", [0, 2])
@pytest.mark.parametrize(
    ("side", "high", "dtype", "lit"), [(84, 255, np.uint8, 255), (84, 1, float, 255), (9, 1, bool, 1)]
)
def test_the_last_frame_or_plane_stays_the_last(axis, side, high, dtype, lit):
    image = np.zeros((side, side, 4), dtype)
    image[2, 5, 3] = high
    given = np.moveaxis(image, 2, axis)
    observations = observations_of(spaces.Box(0, high, given.shape, dtype))
    assert np.array_equal(observations.encode(given).reshape(observations.shape), (image > 0) * lit)


@pytest.mark.parametrize("wrong", [[1.0], np.zeros(3), np.array([0, np.nan]), None])
def test_a_vector_of_the_wrong_kind_is_refused(wrong):
    with pytest.raises(Error, match="is not in Box"):
        observations_of(spaces.Box(0, 1, (2,))).encode(wrong)


def test_text_is_left_out_with_a_notice():
    observations = observations_of(spaces.Dict(place=spaces.Discrete(2), order=spaces.Text(9)))
    assert observations.encode({"place": 1, "order": "go"}) == [1]
    assert "observation['order'] is left out" in observations.notices()[0]


@pytest.mark.parametrize(
    "space", [spaces.MultiDiscrete([2, 3]), spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(3))]
)
def test_several_choices_at_once_are_numbered(space):
    actions = actions_of(space)
    assert all(actions.to_env(a) in space for a in range(6)) and actions.parse("1/2") == len(actions) - 1 == 5


def test_continuous_actions_are_read_and_clipped():
    actions = actions_of(spaces.Box(-1, 1, (2,)))
    assert actions.parse("0.5, -1").tolist() == actions.parse((0.5, -1)).tolist() == [0.5, -1]
    assert actions.to_env(np.array([3.0, 0.25])).tolist() == [1, 0.25] and actions.label([0.5, -1]) == "0.5, -1"
    for wrong, told in [("1", "is 2 numbers"), ("0 7", "a1 must be"), ("left 0", "must be a number")]:
        with pytest.raises(Error, match=told):
            actions.parse(wrong)


class Walk(gym.Env):
    observation_space, action_space = CELL, spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        self.at = np.zeros(2, int)
        return self.at, {}

    def step(self, action):
        self.at[:] = np.clip(self.at + [(0, 1), (1, 0), (0, -1), (-1, 0)][action], 0, 3)
        return self.at, -1.0, self.at.sum() == 6, False, {}


def test_a_row_and_a_column_are_a_grid_to_tables_and_a_vector_to_the_rest():
    session = Session(Walk, "q-learning", env_args={"max_episode_steps": 50})
    session.train(5000)
    assert session.q.shape == (16, 4) and session.evaluate(1).mean == -6
    assert session.task.actions.glyphs == "→↓←↑" and session.task.grid(0).shape == (4, 4)
    task = session.task.as_vector()
    world = task.world(0)
    world.step(1)
    assert np.array(task.bounds).tolist() == [[0, 0], [3, 3]]
    assert world.observation.tolist() == [1, 0] and task.scene(world.observation).agent == (1, 0)


class Shop(gym.Env):
    """Buying pays when the price is under 20,000."""

    observation_space = spaces.Box(np.array([-np.inf, 0, 0, -2]), np.array([np.inf, 1e5, np.inf, 2]), dtype=float)
    action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.price = self.np_random.uniform(19_000, 21_000)
        return np.array([self.price, self.price, 1e6, 0]), {}

    def step(self, action):
        reward = action * np.sign(20_000 - self.price)
        return self.reset()[0], reward, True, False, {}


def test_large_variables_are_scaled_by_what_is_seen():
    session = Session(Shop, "semi-gradient-td", budget=20_000)
    assert np.array(session.task.bounds) == pytest.approx(
        np.array([[18_500, 18_500, 0, -2], [21_500, 21_500, 2e6, 2]]), abs=10
    )
    assert "The scale of x0, x1, x2 is" in " ".join(session.task.notices)
    session.train()
    assert session.evaluate(1000).mean > 0.42  # of 0.5


# Restoring

HIDING_PLACES = {
    "a spare normal": ("", "def reward(self): return np.random.normal() + random.gauss(0, 1)"),
    "a space": ("", "def reward(self): return self.observation_space.sample()"),
    "any name": ("", "clock = P = 0\ndef reward(self): self.clock += 1; self.P += 1; return self.clock * self.P"),
    "the class": ("", "seen = []\ndef reward(self): Mine.seen.append(0); return len(Mine.seen)"),
    "the module": ("count = 0", "def reward(self):\n    global count\n    count += 1\n    return count"),
    "an alias": ("", "def __init__(self): self.a = self.b = [0]\ndef reward(self): self.a[0] += 1; return self.b[0]"),
    "a seed of none": ("", "def begin(self, seed): np.random.seed(seed)\ndef reward(self): return np.random.rand()"),
    "an iterator": (
        "",
        "laps = 0\ndef begin(self, seed): self.t = itertools.count(); self.laps += 1\n"
        "def reward(self): return next(self.t) * self.laps + np.random.normal()",
    ),
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_a_world_is_restored_exactly_wherever_its_env_keeps_state(place):
    top, body = HIDING_PLACES[place]
    task = make_task(written(body, top), {})
    world, twin = task.world(0), task.world(0)
    assert not world.why_inexact() and isinstance(world, ReplayedWorld) == (place == "an iterator")
    assert task.saving.changes_variables == (place in ("the class", "the module"))
    assert random_play(world, 701).equals(random_play(twin, 701))
    saved = copy(world.state())
    with task.make() as other:  # as `evaluate` does
        other.reset(), other.step(0)
    assert_same(world.state(), saved)
    future = random_play(world, 600)
    for each in (world, make_task("mine.py:Mine", {}).world(5)):
        end = copy(world.state())
        each.restore(saved)
        assert random_play(each, 600).equals(future) and not each.why_restarted
        assert_same(each.state(), end)


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("def __init__(self): self.t = itertools.count()\ndef reward(self): return next(self.t)", "self.t holds"),
        ("def reward(self): return time.time_ns() % 10**6", "does not answer the same actions in the same way"),
    ],
)
def test_an_env_that_cannot_be_restored_says_so_from_the_start(body, told):
    session = Session(written(body), "q-learning")
    assert told in session.task.notices[-1]
    session.step(20)
    session.save("mine")
    with pytest.raises(Error, match=told):
        session.back()
    first = Session.open("mine", trust=True).step()[0]
    assert (first.step, first.t) == (21, 1)


def test_gymnasiums_statistics_put_no_clock_in_the_state():
    task = make_task(lambda: gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1")), {})
    worlds = task.world(0), task.world(0)
    assert all(random_play(world, 100).ends.any() for world in worlds)
    assert_same(*(world.state() for world in worlds))


def test_a_replay_that_comes_out_differently_begins_a_new_episode():
    body = "def begin(self, seed): self.lock = threading.Lock()\ndef reward(self): return {}"
    world = make_task(written(body.format(1)), {}).world(0)
    random_play(world, 5)
    edited = make_task(written(body.format(2)), {}).world(0)
    edited.restore(world.state())
    assert "differently" in edited.why_restarted


@pytest.mark.parametrize(
    ("env", "args", "drawn"),
    [
        ("lunarlander", {"enable_wind": True}, "height"),
        ("lunarlander", {"continuous": True}, "height"),
        ("BipedalWalker-v3", {}, "█"),
        ("MiniGrid-DoorKey-5x5-v0", {}, "use the key"),
    ],
)
def test_other_peoples_envs_are_drawn_and_restored(env, args, drawn):
    task = make_task(env, args)
    world, other = task.world(0), task.world(1)
    random_play(world, 750)
    saved = copy(world.state())
    assert drawn in shown(task, world)
    other.restore(saved)
    assert random_play(other, 500).equals(random_play(world, 500)) and not other.why_restarted
    assert_same(other.state(), world.state())


def test_a_missing_package_is_named(monkeypatch):
    for module in [name for name in sys.modules if name.startswith("gymnasium.envs.box2d")]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "Box2D", None)
    with pytest.raises(Error, match=r"pip install 'rlterm\[box2d\]'"):
        make_task("lunarlander", {})


@pytest.mark.parametrize("algo", ["semi-gradient-td", "ppo"])
def test_greedy_play_normalises_as_training_did(algo):
    session = Session(lambda: gym.wrappers.NormalizeObservation(gym.make("CartPole-v1")), algo)
    session.train(steps=2000)
    trained = session.agent.parts().world.env.obs_rms
    played = session.env.get_wrapper_attr("obs_rms")
    assert played is not trained and played.count == trained.count > 20 and np.array_equal(played.var, trained.var)
    assert any("in training" in notice for notice in session.notices) and "best" not in session.evaluate(1).policy
    assert not make_task(lambda: gym.wrappers.RescaleObservation(gym.make("MountainCar-v0"), 0, 1), {}).keeps_statistics
