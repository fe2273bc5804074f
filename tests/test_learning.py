"""Defaults learn. They were tuned on seeds below 100."""

import re

import gymnasium as gym
import numpy as np
import pytest

from rlterm import Session
from rlterm.envs import exact
from rlterm.panels import curves_of

SEEDS = range(1000, 1010)
CONTROL = ["q-learning", "sarsa", "expected-sarsa", "monte-carlo"]


def trained(env, algo, seed=SEEDS[0], env_args=None, **settings):
    session = Session(env, algo, seed, env_args, **settings)
    session.train()
    return session


@pytest.mark.parametrize("algo", CONTROL)
@pytest.mark.parametrize(("env", "planned"), [("frozenlake", 0.7402), ("frozenlake8x8", 0.8630)])
def test_control_comes_close_to_the_planner(env, planned, algo):
    results = [trained(env, algo, seed).evaluate(1).exact for seed in SEEDS]
    assert sum(result > planned - 0.02 for result in results) >= 9, results


@pytest.mark.parametrize("algo", CONTROL)
@pytest.mark.parametrize(("env", "least"), [("taxi", 7), ("cliffwalking", -17)])
def test_control_on_other_models(env, least, algo):
    assert trained(env, algo).evaluate(1).exact >= least


def test_q_learning_finds_the_goal_of_a_large_lake():
    result = trained("frozenlake", "q-learning", env_args={"size": 16}).evaluate(1)
    assert result.exact > 0.9 * result.best


def test_blackjack():
    assert trained("blackjack", "monte-carlo").evaluate(20_000).mean > -0.07  # the best loses 0.04, random play 0.39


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
    runs = [trained("cartpole", algo, seed) for seed in SEEDS]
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


def test_reinforce_balances_the_pole():
    assert all(trained("cartpole", "reinforce", seed).evaluate(10).mean >= 475 for seed in SEEDS)


@pytest.mark.parametrize(
    ("env", "algo", "least"),
    [
        ("frozenlake", "double-q-learning", 0.7),
        ("windy", "n-step-sarsa", -17),
        ("small-gridworld", "sarsa-lambda", -2),
        ("frozenlake", "dyna-q", 0.7),
        ("taxi", "dyna-q", 7.9),
        ("frozenlake", "prioritized-sweeping", 0.7),
        ("cliffwalking", "prioritized-sweeping", -13),
        ("small-gridworld", "off-policy-mc", -2),
        ("frozenlake", "off-policy-mc", 0.7),
        ("cliffwalking", "reinforce", -17),
        ("short-corridor", "reinforce", -12),
        ("short-corridor", "actor-critic", -12),
        ("frozenlake", "actor-critic", 0.7),
    ],
)
def test_the_books_methods(env, algo, least):
    assert trained(env, algo).evaluate(1).exact >= least - 1e-9


@pytest.mark.parametrize("algo", ["epsilon-greedy", "ucb", "gradient-bandit"])
def test_bandits_find_a_clearly_best_arm(algo):
    assert trained("bandit", algo, env_args={"values": [0, 0.5, 1, -1]}).policy()(0) == 2


def test_the_closing_line_and_the_first_curve_are_the_greedy_policys():
    session = Session("cartpole", "semi-gradient-td", SEEDS[0])
    greedy, exploring = re.search(r"greedy return (\d+), exploring (\d+)", str(session.train())).groups()
    assert int(greedy) == session.evaluate(10).mean == curves_of(session.agent)[0].recent() == 500 > int(exploring)
