"""The planners and exact evaluation, against known answers."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlterm import Error, Session
from tests.support import assert_same

planners = pytest.mark.parametrize("algo", ["value-iteration", "policy-iteration"])


def solved(env, algo="value-iteration", env_args=None, **settings):
    session = Session(env, algo, env_args=env_args, **settings)
    assert "converged" in session.train().ending
    return session


@planners
@pytest.mark.parametrize(
    ("env", "value"), [("frozenlake", 0.5420), ("frozenlake8x8", 0.4146), ("taxi", 6.3275), ("cliffwalking", -12.2479)]
)
def test_start_values(algo, env, value):
    session = solved(env, algo)
    assert session.task.model.at_start(session.v) == pytest.approx(value, abs=1e-4)


@planners
@pytest.mark.parametrize(
    ("env", "gamma", "within", "unlimited"),
    [
        ("frozenlake", 0.99, 0.7402, 0.8235),
        ("frozenlake", 0.9, 0.7298, 0.7805),
        ("frozenlake8x8", 0.99, 0.8630, 0.8938),
        ("taxi", 1, 7.93, 7.93),
        ("cliffwalking", 1, -13, -13),
    ],
)
def test_exact_results(algo, env, gamma, within, unlimited):
    result = solved(env, algo, gamma=gamma).evaluate(1)
    assert (result.exact, result.exact_unlimited) == pytest.approx((within, unlimited), abs=1e-4)


@planners
@pytest.mark.parametrize(
    ("env", "slippery", "unlimited", "best"),
    [("frozenlake", True, 0.8235, 0.7442), ("frozenlake8x8", True, 1, 0.9132), ("frozenlake8x8", False, 1, 1)],
)
def test_undiscounted_ties_do_not_circle(algo, env, slippery, unlimited, best):
    result = solved(env, algo, {"is_slippery": slippery}, gamma=1).evaluate(1)
    assert (result.exact_unlimited, result.best) == pytest.approx((unlimited, best), abs=1e-4)


def test_playing_agrees_with_the_exact_result():
    result = solved("frozenlake").evaluate(3000)
    assert result.interval[0] < result.exact < result.interval[1]
    assert result.interval[1] - result.interval[0] < 0.035


def test_a_policy_that_circles_is_scored_and_ends():
    result = Session("cliffwalking", "q-learning").evaluate(2)
    assert (result.mean, result.exact, result.exact_unlimited) == (-1000, -1000, -np.inf)


def test_a_converged_planner_resumes_after_tuning():
    session = solved("frozenlake")
    session.tune(gamma=0.9)
    session.train()
    assert session.v == pytest.approx(solved("frozenlake", gamma=0.9).v, abs=1e-8)


def test_a_large_lake_gets_a_longer_limit_and_horizon():
    session = solved("frozenlake", env_args={"size": 150, "holes": 0.03})
    result = session.evaluate(3)
    assert session.task.limit > 3000 and session.settings.gamma > 0.999
    assert result.exact > 0.95 * result.best > 0 and result.mean > 0


def test_unrecorded_backups_leave_the_same_state():
    quick, watched = (Session("frozenlake", "value-iteration", env_args={"size": 50}) for _ in range(2))
    watched.break_when("reward > 5")
    for session in (quick, watched):
        session.advance(9000)
    assert_same(quick.state(), watched.state())


@settings(max_examples=25)
@given(st.integers(2, 9), st.integers(0, 1000), st.floats(0, 0.5), st.booleans(), st.sampled_from([0.8, 0.99, 1]))
def test_both_planners_solve_the_bellman_equation(size, seed, holes, slippery, gamma):
    lake = {"size": size, "map_seed": seed, "holes": holes, "is_slippery": slippery}
    first, second = (solved("frozenlake", algo, lake, gamma=gamma) for algo in ("value-iteration", "policy-iteration"))
    table, v = first.env.unwrapped.P, first.v
    backed_up = [
        max(sum(p * (r + gamma * v[t] * (not end)) for p, t, r, end in table[s][a]) for a in range(4)) for s in table
    ]
    assert v == pytest.approx(backed_up, abs=1e-8)
    assert v == pytest.approx(second.v, abs=1e-4)


def test_an_endless_return_has_the_sign_of_the_average_reward():
    """The random policy on the book's gridworld spends more time at the edges than on the jumps."""
    assert solved("gridworld", "policy-evaluation").evaluate(1).exact_unlimited == -np.inf
    assert solved("gridworld").evaluate(1).exact_unlimited == np.inf


@pytest.mark.parametrize(("policy", "words"), [(lambda s: random.randrange(4), "chance"), (lambda s: None, "state 1")])
def test_a_policy_function_must_give_one_answer(policy, words):
    with pytest.raises(Error, match=words):
        Session("small-gridworld", "policy-evaluation", policy=policy)


def test_the_doctor_sees_values_that_cannot_settle():
    session = Session("small-gridworld", "policy-evaluation", policy=lambda s: 2)
    session.train()
    (finding,) = session.doctor()
    assert "do not settle" in finding.problem
    assert solved("small-gridworld", "policy-evaluation", policy=lambda s: 2, gamma=0.99).doctor().doing_well


def test_zeros_for_the_floor_are_refused():
    with pytest.raises(Error, match="for the floor"):
        Session("gridworld", "value-iteration", env_args={"desc": ["S 0 0", "0 0 1"]})
    assert solved("gridworld", env_args={"desc": ["S . 0", ". . 1"]}).v[0] > 0


def test_a_terminal_state_is_explained_with_no_best_action():
    goal, beside = (record.explanation.story for record in Session("gambler", "value-iteration").step(2))
    assert "$100: no action is ever taken here" in goal and "$99: the best action is 1" in beside
