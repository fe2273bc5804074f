"""Defaults learn."""

import gymnasium as gym
import numpy as np
import pytest

from rlterm import Session
from rlterm.envs import exact
from rlterm.panels import curves_of

CONTROL = ["q-learning", "sarsa", "expected-sarsa", "monte-carlo"]


def trained(env, algo, seed=0, env_args=None, **settings):
    session = Session(env, algo, seed, env_args, **settings)
    session.train()
    return session


@pytest.mark.parametrize("algo", CONTROL)
@pytest.mark.parametrize(("env", "planned"), [("frozenlake", 0.7402), ("frozenlake8x8", 0.8630)])
def test_control_comes_close_to_the_planner(env, planned, algo):
    results = [trained(env, algo, seed).evaluate(1).exact for seed in range(10)]
    assert sum(result > planned - 0.02 for result in results) >= 9, results


@pytest.mark.parametrize("algo", CONTROL)
@pytest.mark.parametrize(("env", "least"), [("taxi", 7), ("cliffwalking", -17)])
def test_control_on_other_models(env, least, algo):
    assert trained(env, algo).evaluate(1).exact >= least


def test_q_learning_finds_the_goal_of_a_large_lake():
    result = trained("frozenlake", "q-learning", env_args={"size": 16}).evaluate(1)
    assert result.exact > 0.9 * result.best


def test_blackjack_through_gymnasium():
    session = Session("blackjack", "monte-carlo")
    session.train(steps=60_000)
    assert session.evaluate(5000).mean > -0.1  # random play loses 0.39


def test_prediction_approaches_the_true_values():
    session = trained("frozenlake", "mc-prediction", policy="optimal")
    assert session.v == pytest.approx(exact.state_values(session.task.model, 0.99)[:-1], abs=0.01)


def test_the_policy_plays_in_the_users_own_env():
    act, env = trained("taxi", "q-learning").policy(), gym.make("Taxi-v4")
    observation, _ = env.reset(seed=5)
    for _ in range(25):
        observation, reward, terminated, *_ = env.step(act(observation))
        if terminated:
            break
    assert reward == 20


@pytest.mark.parametrize("algo", ["gradient-mc", "semi-gradient-td"])
def test_the_thesis_features_balance_the_pole(algo):
    runs = [trained("cartpole", algo, seed) for seed in range(10)]
    assert runs[0].agent.w.shape == (2, 15)
    assert all(run.evaluate(10).mean >= 475 for run in runs)


@pytest.mark.parametrize(("env", "least"), [("mountaincar", -110), ("acrobot", -100)])
def test_tile_coding(env, least):
    assert trained(env, "semi-gradient-td").evaluate(30).mean >= least


@pytest.mark.parametrize("algo", ["gradient-mc", "semi-gradient-td"])
def test_linear_prediction_lowers_the_value_error(algo):
    session = Session("frozenlake", algo, policy="optimal", features="fourier", degree=3)
    session.tune(alpha=0.002, alpha_end=0, alpha_steps=500_000)
    session.train(steps=500_000)
    curve = curves_of(session.agent)[0]
    assert curve.name == "value error" and curve.values[-1] < min(0.01, curve.values[0] / 2)


def test_linear_methods_run_through_gymnasium():
    session = Session("cartpole", "semi-gradient-td", env_args={"sutton_barto_reward": True})
    session.train(steps=20_000)
    assert np.all(np.isin(session.evaluate(3).returns, (-1, 0))) and session.agent.w.any()


def test_divergence_stops_the_run_with_finite_weights():
    session = Session("cartpole", "semi-gradient-td", alpha=5)
    assert "diverged" in session.train().ending
    assert np.isfinite(session.agent.w).all()
