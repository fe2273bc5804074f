"""rlterm's own dynamics against Gymnasium's, and maps as people type them."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlterm import Error, Session
from rlterm.core.compiled import kernel
from rlterm.envs.lake_map import parse_map
from rlterm.envs.model import Table
from rlterm.envs.registry import make_task
from rlterm.envs.sources import from_id

STANDARD = ["SFFF", "FHFH", "FFFH", "HFFG"]


def outcomes(rows):
    """What a step can lead to, with repeats added up."""
    totals = {}
    for p, state, reward, ends in rows:
        totals[state, reward, bool(ends)] = totals.get((state, reward, bool(ends)), 0) + p
    return {outcome: p for outcome, p in totals.items() if p}


@pytest.mark.parametrize(
    ("env", "args"),
    [
        ("frozenlake8x8", {}),
        ("frozenlake", {"is_slippery": False}),
        ("frozenlake", {"desc": ["SFH", "FFG", "SHF", "FFG"], "success_rate": 0.6, "reward_schedule": (5, -2, -0.1)}),
        ("taxi", {"is_rainy": True}),
        ("cliffwalking", {"is_slippery": True}),
    ],
)
def test_the_model_is_gymnasiums(env, args):
    task = make_task(env, args)
    model, real = task.model, gym.make(task.title, **args).unwrapped
    for s, a in np.ndindex(model.expected_reward.shape):
        ours = zip(
            model.probability[s, a],
            model.next_state[s, a],
            model.reward[s, a],
            model.successor[s, a] == task.states,
            strict=True,
        )
        assert outcomes(ours) == pytest.approx(outcomes(real.P[s][a]))
    assert model.starts.tolist() == np.flatnonzero(real.initial_state_distrib).tolist()


def test_a_model_reads_back_as_gymnasiums_table():
    table, real = Table(make_task("taxi", {}).model), gym.make("Taxi-v4").unwrapped.P
    assert dict(table) == real


@pytest.mark.parametrize(("name", "game"), [("Q*bert", "Qbert"), ("Montezuma's Revenge", "MontezumaRevenge")])
def test_a_game_is_found_as_people_write_it(name, game):
    assert from_id(name).name == f"ALE/{game}-v5"


def test_sampling_follows_the_model():
    session = Session("frozenlake", "mc-prediction", env_args={"success_rate": 0.5}, policy=[1] * 16)
    reached = [record.next_state for record in session.step(30_000) if record.state == 0]
    assert np.bincount(reached)[[0, 1, 4]] / len(reached) == pytest.approx([0.25, 0.25, 0.5], abs=0.02)


@kernel
def walk(world, seen):
    for t in range(len(seen)):
        seen[t, 1], seen[t, 2], seen[t, 3] = world.step(t % 2)
        seen[t, 0] = world.observation[0]
        if seen[t, 2] or seen[t, 3]:
            world.reset()


def test_a_kernel_steps_a_real_env_as_python_does():
    task = make_task("blackjack", {"max_episode_steps": 2, "compiled": False})
    by_kernel, by_python = np.zeros((2, 200, 4))
    with task.world(3).running() as world:
        walk(world, by_kernel)
    walk.py_func(task.world(3), by_python)
    assert (by_kernel == by_python).all() and by_kernel.any(axis=0).all()


def test_episodes_begin_among_the_given_states():
    task = make_task("frozenlake", {})
    assert task.possible_states.tolist() == [0, 1, 2, 3, 4, 6, 8, 9, 10, 13, 14]
    world = task.world(0, starts=np.array([2, 9, 14]))
    begun = np.bincount([world.reset() or world.observation[0] for _ in range(3000)])
    assert begun[[2, 9, 14]] / 3000 == pytest.approx([1 / 3] * 3, abs=0.03)
    with pytest.raises(Error, match="cannot begin an episode in a chosen state"):
        make_task("cartpole", {}).world(0, starts=np.array([0]))


@pytest.mark.parametrize("env", ["cartpole", "mountaincar", "acrobot"])
def test_physics_is_gymnasiums_transition_by_transition(env):
    task, rng = make_task(env, {}), np.random.default_rng(0)
    world, real, ends = task.world(0), gym.make(task.title).unwrapped, 0
    for step in range(4000):
        if step % 50 == 0 and env != "cartpole":  # visit walls, goals and top speeds too
            world.body[:] = (
                rng.uniform(*task.bounds) if env == "mountaincar" else rng.uniform(-1, 1, 4) * (3, 3, 12, 28)
            )
        real.reset()
        real.state, action = world.body.copy(), int(rng.integers(len(task.actions)))
        observation, reward, terminated, *_ = real.step(action)
        assert world.step(action)[:2] == (reward, terminated)
        assert world.observation == pytest.approx(observation, abs=1e-5)
        if terminated:
            ends += 1
            world.reset()
    assert ends > 3


def test_the_pendulum_is_gymnasiums_transition_by_transition():
    world, real, rng = make_task("pendulum", {}).world(0), gym.make("Pendulum-v1").unwrapped, np.random.default_rng(0)
    starts = np.array([world.reset() or world.body.copy() for _ in range(1000)])
    assert np.abs(starts).max(axis=0) == pytest.approx([np.pi, 1], rel=0.01)
    for step in range(2000):
        if step % 20 == 0:
            world.body[:] = rng.uniform(-1, 1, 2) * (10, 8)
        real.state, torque = world.body.copy(), rng.uniform(-3, 3, 1)
        observation, reward, *_ = real.step(torque)
        assert world.step(torque) == (pytest.approx(reward), False, step >= 199)
        assert world.observation == pytest.approx(observation, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "SFFF\nFHFH\nFFFH\nHFFG\n",
        "\ufeffSFFF\r\nFHFH\r\nFFFH\r\nHFFG",
        "#########\n# lab 2\nsfff  # the start\nfhfh\nfffh\nhffg\n",
        "\n  S F F F \n  F H F H\n\n  F F F H\n  H F F G\n\n",
        "S,F,F,F\nF,H,F,H\nF,F,F,H\nH,F,F,G\n,,,\n",
        "sep=;\nS;F;F;F\nF;H;F;H\nF;F;F;H\nH;F;F;G\n",
        '"S"\t"F"\t"F"\t"F"\nF\tH\tF\tH\nF\tF\tF\tH\nH\tF\tF\tG\n',
        '["SFFF", "FHFH", "FFFH", "HFFG"]\n',
        "lake = [\n  'SFFF',\n  'FHFH',\n  'FFFH',\n  'HFFG',\n]\n",
        "[['S','F','F','F'],['F','H','F','H'],['F','F','F','H'],['H','F','F','G']]",
    ],
)
def test_a_map_as_typed_is_the_standard_lake(text):
    Path("lake.txt").write_bytes(text.encode())
    session = Session("frozenlake", "value-iteration", env_args={"map": "lake.txt"})
    session.train()
    assert session.task.args["desc"] == STANDARD
    assert session.evaluate(1).exact == pytest.approx(0.7402, abs=1e-4)


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (b"SFFF\nFHF\nFFFH\nHFFG", "line 2 has 3 cells where the others have 4"),
        (b"SFF\nFHFH\nFFFH\nHFFG", "line 1 has 3 cells"),
        (b"SFFF\nFXFH\nFFFH\nHFFG", r"line 2, column 2 has 'X'.*S \(start\), F"),
        (b"FFFF\nHFFG", "no S"),
        (b"SFFF\nHFFF", "no G"),
        (b"SFFF\nFFFF\nFFHH\nFFHG", "no path leads from the start to a goal"),
        (b"# nothing\n", "empty"),
        (b"SF#F\nFF#G", "line 1 has a # among its cells"),
        (b"S F F\n# F G\nF F G", "line 2 has a # among its cells"),
        (b"SFF\n###\nFFG", "line 2 has a # among its cells"),
        (b"SFG#\nFFF#", "line 1 has a # among its cells"),
        ("SG".encode("utf-16"), "not UTF-8"),
        (b"SG" + b"F" * 3000, "at most 2048"),
    ],
)
def test_a_bad_map_names_its_fault(data, told):
    Path("lake.txt").write_bytes(data)
    with pytest.raises(Error, match=told):
        Session("frozenlake", "q-learning", env_args={"map": "lake.txt"})


@given(st.text("SFHGsfx \t,;'\"[]#=\n\0é", max_size=40))
def test_any_text_is_a_map_or_an_error(text):
    try:
        rows = parse_map(text.splitlines())
    except Error:
        return
    assert len({len(row) for row in rows}) == 1 and {"S", "G"} <= set("".join(rows)) <= set("SFHG")


def test_a_random_map_follows_its_seed_and_has_a_path():
    maps = [make_task("frozenlake", {"size": 12, "holes": 1, "map_seed": seed}) for seed in (1, 1, 2)]
    assert maps[0].args["desc"] == maps[1].args["desc"] != maps[2].args["desc"]
    assert maps[0].path == 22


@pytest.mark.parametrize(
    ("env", "algo", "more", "told"),
    [
        ("frozenlak", "q-learning", {}, "Did you mean frozenlake"),
        ("frozenlake", "qlearning", {}, "Did you mean q-learning"),
        ("frozenlake", "sarsa", {"gama": 0.9}, "Did you mean gamma"),
        ("frozenlake", "sarsa", {"gamma": 1.5}, "gamma must be 0 to 1"),
        ("frozenlake", "sarsa", {"gamma": float("nan")}, "must be a number"),
        ("frozenlake", "sarsa", {"budget": 1.5}, "whole number"),
        ("frozenlake", "sarsa", {"seed": -1}, "seed must be"),
        ("frozenlake", "sarsa", {"env_args": {"slippery": False}}, "Did you mean is_slippery"),
        ("frozenlake", "sarsa", {"env_args": {"is_slippery": "maybe"}}, "true or false"),
        ("frozenlake", "sarsa", {"env_args": {"success_rate": 1.5}}, "0 to 1"),
        ("frozenlake", "sarsa", {"env_args": {"size": 10**6}}, "2 to 2,048"),
        ("frozenlake", "sarsa", {"env_args": {"map": "nowhere.txt"}}, "no map file"),
        ("taxi", "sarsa", {"env_args": {"is_rainy": "maybe"}}, "true or false"),
        ("cartpole", "q-learning", {}, "needs discrete observations.*Try"),
        ("blackjack", "value-iteration", {}, "transition probabilities"),
        ("Pendulum-v1", "semi-gradient-td", {}, "needs discrete actions"),
        ("frozenlake", "sarsa", {"env_args": {"map_name": None}}, "env.map_name=none"),
        ("taxi", "sarsa", {"env_args": {"max_episode_steps": 0}}, "env.max_episode_steps must be 1 to"),
        ("Unheard-v0", "sarsa", {}, "write module:Unheard-v0"),
        ("nosuchmodule:Env-v0", "sarsa", {}, "cannot import"),
        ("acrobot", "gradient-mc", {"features": "tiles", "tiles": 50}, "weights"),
    ],
)
def test_a_mistake_names_its_cause(env, algo, more, told):
    with pytest.raises(Error, match=told):
        Session(env, algo, **more)


def test_names_ignore_case_and_dashes():
    session = Session("FROZENLAKE_V1", "Q_Learning", Epsilon_End=0.3)
    assert (session.task.title, session.algo, session.settings.epsilon_end) == ("FrozenLake-v1", "q-learning", 0.3)
