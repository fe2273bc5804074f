"""The doctor, on runs that are really broken and on healthy ones."""

import shlex

import numpy as np
import pytest

from rlterm import Session
from rlterm.core.words import assignments, parse_value
from rlterm.session.setup import split_env_args
from tests.support import example

SHORT_PONG = {"buffer": 2000, "threads": 1}


def run(env, algo, steps=None, seed=0, env_args=None, **settings):
    session = Session(env, algo, seed, env_args, **settings)
    session.train(steps)
    return session


def finding(session, words):
    found = [each for each in session.doctor() if words in each.problem]
    assert found, str(session.doctor())
    return found[0]


def treated(session, fix):
    """The run after the doctor's command and a default training."""
    command, *words = shlex.split(fix)
    env_args, settings = split_env_args(
        {k: parse_value(v) for k, v in assignments(w for w in words if "=" in w).items()}
    )
    if command == "new":
        session = Session(*words[:2], env_args=env_args, **settings)
    else:
        session.tune(**settings)
    session.train()
    return session


@pytest.mark.parametrize(
    ("words", "env", "algo", "steps", "more"),
    [
        (
            "No reward seen",
            "frozenlake",
            "q-learning",
            50_000,
            {"env_args": {"size": 20, "holes": 0.3, "is_slippery": False}, "initial": 0},
        ),
        ("never visited", "frozenlake", "q-learning", 500_000, {"env_args": {"size": 20, "holes": 0.2}, "initial": 0}),
        ("Exploration ended", "frozenlake", "q-learning", 50_000, {"epsilon": 0}),
        ("out of reach", "frozenlake8x8", "q-learning", 0, {"env_args": {"max_episode_steps": 10}}),
        ("out of reach", "frozenlake8x8", "value-iteration", None, {"env_args": {"max_episode_steps": 30}}),
        ("discount is too short", "frozenlake8x8", "q-learning", 0, {"gamma": 0.5}),
        ("discount is too short", "cartpole", "semi-gradient-td", 20_000, {"gamma": 0.5}),
        ("One action", "cartpole", "gradient-mc", 20_000, {"policy": "sign", "epsilon": 0.01}),
        ("beyond what the rewards", "frozenlake", "q-learning", 100, {"initial": 50}),
        ("has stopped", "cartpole", "semi-gradient-td", 5000, {"alpha": 5}),
    ],
)
def test_a_broken_run_is_diagnosed_and_the_fix_cures_it(words, env, algo, steps, more):
    session = run(env, algo, steps, **more)
    assert not session.doctor().doing_well
    for _ in range(3):  # a limit far too short may take more than one step up
        session = treated(session, finding(session, words).fix)
        if words not in str(session.doctor()):
            break
    assert not session.doctor(), str(session.doctor())
    result = session.evaluate(10)
    assert result.mean >= 475 if result.exact is None else result.exact >= 0.85 * result.best > 0.05


def test_a_run_that_scores_nothing_is_not_called_well():
    session = run("frozenlake", "q-learning", alpha=0)
    assert session.evaluate(1).exact == 0 and not session.doctor().doing_well
    assert "No cause found" in str(session.doctor()) and "0 of a possible 0.744" in str(session.doctor())


def test_off_policy_divergence_is_named_and_cured():
    session = run("baird", "semi-gradient-td")
    found = finding(session, "beyond what the rewards")
    assert "Off-policy" in found.evidence and np.abs(treated(session, found.fix).agent.w).max() < 11


def test_values_that_a_buggy_agent_inflates():
    example("my_agent.py", ("+= self.alpha * (reward + self.gamma * future - self.q[state, action])", "+= reward"))
    assert finding(run("frozenlake", "my_agent.py", 5000), "beyond what the rewards").fix == "check q-learning"


def test_one_frame():
    assert "frames=4" in finding(Session("pong", "dqn", frames=1, **SHORT_PONG), "one frame").fix


def test_dead_units():
    session = run("cartpole", "dqn", 4000, lr=1, layer_norm=False)
    assert "%" in finding(session, "dead units").evidence


@pytest.mark.parametrize(
    ("env", "algo", "env_args"),
    [
        ("frozenlake", "q-learning", {}),
        ("frozenlake", "q-learning", {"size": 14}),
        ("frozenlake8x8", "sarsa", {}),
        ("frozenlake8x8", "q-learning", {"is_slippery": False}),
        ("cliffwalking", "expected-sarsa", {}),
        ("taxi", "q-learning", {}),
        ("frozenlake", "monte-carlo", {}),
        ("frozenlake", "mc-prediction", {}),
        ("frozenlake8x8", "policy-iteration", {}),
        ("cartpole", "gradient-mc", {}),
        ("cartpole", "semi-gradient-td", {}),
        ("mountaincar", "semi-gradient-td", {}),
        ("cartpole", "dqn", {}),
        ("bandit", "ucb", {}),
        ("random-walk", "td-prediction", {}),
        ("maze", "dyna-q", {}),
        ("maze", "prioritized-sweeping", {}),
        ("windy", "n-step-sarsa", {}),
        ("max-bias", "double-q-learning", {}),
        ("cartpole", "reinforce", {}),
        ("small-gridworld", "actor-critic", {}),
    ],
)
def test_a_healthy_run_raises_no_alarm(env, algo, env_args):
    session = Session(env, algo, env_args=env_args)
    assert session.doctor().too_early and "Too early to tell" in str(session.doctor())
    while session.steps < session.settings.budget and not session.train(steps=2 * session.steps + 10).ending:
        assert not session.doctor(), f"at step {session.steps}: {session.doctor()}"
    assert "Nothing looks wrong" in str(session.doctor())
