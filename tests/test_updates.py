"""Updates worked by hand, on a lake of one row that is not slippery: S F G."""

from itertools import pairwise

import numpy as np
import pytest

from rlterm import Session

LEFT, RIGHT = 0, 2


def on_a_row(algo, limit=100, **settings):
    lake = {"desc": ["SFG"], "is_slippery": False, "max_episode_steps": limit}
    return Session("frozenlake", algo, env_args=lake, gamma=0.9, **settings)


def with_table(algo, limit=100, epsilon=0):
    session = on_a_row(algo, limit, alpha=0.5, epsilon=epsilon)
    session.q[:] = [[0.1, 0.1, 0.2, 0.1], [0.0, 0.2, 0.6, 0.4], [9, 9, 9, 9]]  # the goal's row must never count
    return session


@pytest.mark.parametrize("algo", ["q-learning", "sarsa", "expected-sarsa"])
def test_a_step_then_a_terminal_step(algo):
    session = with_table(algo)
    first, second = session.step(2)
    assert (first.state, first.action, first.next_state, first.terminated) == (0, RIGHT, 1, False)
    assert session.q[0, RIGHT] == pytest.approx(0.2 + 0.5 * (0 + 0.9 * 0.6 - 0.2))
    assert second.terminated
    assert session.q[1, RIGHT] == pytest.approx(0.6 + 0.5 * (1 - 0.6))


@pytest.mark.parametrize("algo", ["q-learning", "sarsa", "expected-sarsa", "monte-carlo"])
def test_a_time_out_is_bootstrapped(algo):
    session = with_table(algo, limit=1)
    assert session.step()[0].truncated
    assert session.q[0, RIGHT] == pytest.approx(0.2 + 0.5 * (0 + 0.9 * 0.6 - 0.2))


def test_an_end_on_the_last_allowed_step_is_an_end():
    session = with_table("q-learning", limit=2)
    last = session.step(2)[-1]
    assert last.terminated and last.truncated
    assert session.q[1, RIGHT] == pytest.approx(0.8)


def test_expected_sarsa_averages_over_its_policy():
    session = with_table("expected-sarsa", epsilon=0.5)
    session.act("right")
    assert session.q[0, RIGHT] == pytest.approx(0.2 + 0.5 * (0.9 * (0.5 * 0.3 + 0.5 * 0.6) - 0.2))


def test_sarsa_takes_the_action_it_learned_from():
    records = Session("frozenlake", "sarsa").step(500)
    pairs = [(a, b) for a, b in pairwise(records) if b.t > 1]
    assert pairs and all(a.next_action == b.action for a, b in pairs)


def test_monte_carlo_uses_first_visits_only():
    session = on_a_row("monte-carlo", alpha=1)
    for action in ("right", "left", "right", "right"):
        session.act(action)
    assert session.q[0, RIGHT] == pytest.approx(0.9**3)
    assert session.q[1, [LEFT, RIGHT]] == pytest.approx([0.9**2, 1])
    assert session.agent.visits.sum() == 3


def test_prediction_averages_returns():
    session = on_a_row("mc-prediction")
    for action in ("right", "right", "left", "right", "right"):
        session.act(action)
    assert session.v[:2] == pytest.approx([(0.9 + 0.81) / 2, 1])


def test_a_backup_and_a_sweep():
    session = on_a_row("value-iteration")
    assert [record.state for record in session.step(2)] == [2, 1]
    assert session.v.tolist() == [0, 1, 0]
    assert len(session.episode()) == 1
    assert session.v.tolist() == [0.9, 1, 0]


@pytest.mark.parametrize(("algo", "steps"), [("semi-gradient-td", 1), ("gradient-mc", 1)])
def test_a_linear_update_through_a_time_out(algo, steps):
    session = on_a_row(algo, limit=1, features="raw", policy="right,right,right", alpha=0.1)
    session.agent.w[:] = [[1.0, 0.0, 0.5]]  # bias, row, column; the columns scale to -1, 0, 1
    session.step(steps)
    error = 0 + 0.9 * 1.0 - 0.5
    assert session.agent.w[0, [0, 2]] == pytest.approx([1 + 0.1 * error, 0.5 - 0.1 * error])


def test_a_trace_carries_the_reward_back():
    session = on_a_row("semi-gradient-td", features="one-hot", policy="right,right,right", alpha=0.5, trace=0.8)
    session.step(2)
    assert session.v == pytest.approx([0.5 * 0.9 * 0.8, 0.5, 0])
    before = np.array(session.v)
    session.step()  # the next episode starts with no trace
    assert session.v[1] == before[1]
