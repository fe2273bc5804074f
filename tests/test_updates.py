"""Updates worked by hand, on a lake of one row that is not slippery: S F G."""

from itertools import pairwise

import numpy as np
import pytest

from rlterm import Error, Session
from tests.support import assert_same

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


def test_each_step_lists_the_entries_that_it_changed():
    session = on_a_row("n-step-sarsa", n_step=2, alpha=0.5, epsilon=0)
    session.q[:] = [[0.1, 0.1, 0.2, 0.1], [0.0, 0.2, 0.6, 0.4], [9, 9, 9, 9]]
    first, last = session.step(2)
    assert first.updates == 0 and "No update yet" in str(first)
    assert last.changes[["updated_state", "updated_action"]].tolist() == [(0, RIGHT), (1, RIGHT)]
    assert session.q[:2, RIGHT] == pytest.approx([0.2 + 0.5 * (0 + 0.9 * 1 - 0.2), 0.6 + 0.5 * (1 - 0.6)])


def test_n_step_td_bootstraps_n_steps_on():
    lake = {"desc": ["SFFG"], "is_slippery": False, "reward_schedule": [5, 0, 1]}
    session = Session(
        "frozenlake", "td-prediction", env_args=lake, gamma=0.9, n_step=2, alpha=0.5, policy=lambda s: RIGHT
    )
    session.v[:] = 1, 2, 3, 9
    session.step(2)
    assert session.v.tolist() == pytest.approx([1 + 0.5 * (1 + 0.9 * 1 + 0.81 * 3 - 1), 2, 3, 9])


def test_the_lambda_return_blends_the_n_step_returns():
    session = on_a_row("lambda-return", trace=0.25, alpha=1, policy="right,right,right")
    session.v[:] = 0, 0.6, 9
    session.step(2)
    assert session.v[:2] == pytest.approx([0.75 * (0.9 * 0.6) + 0.25 * 0.9, 1])


@pytest.mark.parametrize(("traces", "z"), [("replacing", 1), ("accumulating", 1 + 0.45**2)])
def test_sarsa_lambda_sends_the_reward_down_the_trace(traces, z):
    session = on_a_row("sarsa-lambda", trace=0.5, traces=traces, alpha=0.1)
    for action in ("right", "left", "right", "right"):
        session.act(action)
    assert session.q[[0, 1, 1], [RIGHT, LEFT, RIGHT]] == pytest.approx([0.1 * 0.45 * z, 0.1 * 0.45**2, 0.1])


def test_double_q_learning_picks_with_one_table_and_values_with_the_other():
    for seed in range(6):
        session = on_a_row("double-q-learning", alpha=0.5, seed=seed)
        session.agent.q[1], session.agent.q2[1] = [1, 2, 0, 0], [7, 3, 0, 0]
        (record,) = session.act("right")
        changed, other = (session.agent.q2, session.agent.q) if record.table else (session.agent.q, session.agent.q2)
        assert changed[0, RIGHT] == pytest.approx(0.5 * 0.9 * (1 if record.table else 3)) and not other[0].any()


@pytest.mark.parametrize("algo", ["dyna-q", "prioritized-sweeping"])
def test_planning_carries_a_reward_back_at_once(algo):
    session = on_a_row(algo, planning=30, alpha=1)
    *_, last = session.act("right") + session.act("right")
    assert session.q[:2, RIGHT] == pytest.approx([0.9, 1])
    assert last.changes["planned"].tolist() == ([0] + [1] * 30 if algo == "dyna-q" else [1, 1])


def test_a_breakpoint_sees_each_planned_update():
    session = Session("maze", "dyna-q", planning=20)
    session.break_when("planned and after > 0")
    session.train()
    records = Session("maze", "dyna-q", planning=20).step(session.steps)
    hits = [record.step for record in records if (record.changes["planned"] * record.changes["after"] > 0).any()]
    assert hits == [session.steps]


def test_a_bonus_values_actions_that_were_never_tried():
    session = on_a_row("dyna-q", planning=50, alpha=1, bonus=0.1)
    session.act("right")
    assert session.q[0, LEFT] > 0.1 and session.agent.visits.sum() == 1


@pytest.mark.parametrize(("sampling", "value"), [("weighted", 0.9), ("ordinary", 0.9 * 4 / 2)])
def test_importance_sampling(sampling, value):
    """The target always goes right, and the behaviour is random. The second episode strays after its first step."""
    session = on_a_row("off-policy-mc", limit=2, policy=lambda s: "right", epsilon=1, sampling=sampling, initial=0)
    for action in ("right", "right", "right", "left"):
        session.act(action)
    assert session.v[0] == pytest.approx(value)


def test_the_bandits_updates():
    arms = {"values": [1, 3], "noise": 0}
    averaging = Session("bandit", "epsilon-greedy", env_args={**arms, "noise": 1}, epsilon=1)
    pulls = averaging.step(50)
    assert averaging.q[0] == pytest.approx([np.mean([r.reward for r in pulls if r.action == a]) for a in (0, 1)])

    bounded = Session("bandit", "ucb", env_args=arms, c=3)
    pulls, counts = [record.action for record in bounded.step(30)], np.ones(2)
    for t, arm in enumerate(pulls[2:], 3):
        assert arm == np.argmax([1, 3] + 3 * np.sqrt(np.log(t) / counts))
        counts[arm] += 1

    gradient = Session("bandit", "gradient-bandit", env_args=arms)
    gradient.act(0), gradient.act(1)
    assert gradient.agent.q[0] == pytest.approx([-0.1 * (3 - 1) * 0.5, 0.1 * (3 - 1) * 0.5])


@pytest.mark.parametrize(("baseline", "advantage"), [(False, 0.9), (True, 0.9 - 0.5)])
def test_reinforce_follows_the_gradient_of_ln_pi(baseline, advantage):
    session = on_a_row("reinforce", alpha=0.1, baseline=baseline)
    session.agent.value_w[0] = 0.5
    session.act("right"), session.act("right")
    gradient = np.array([0, 0, 1, 0]) - 0.25
    assert session.agent.w[:, 0] == pytest.approx(0.1 * advantage * gradient)
    assert session.agent.w[:, 1] == pytest.approx(0.1 * 0.9 * 1 * gradient)


@pytest.mark.parametrize("trace", [0, 0.5])
def test_the_actor_follows_the_critics_error(trace):
    session = on_a_row("actor-critic", alpha=0.1, alpha_value=0.5, trace=trace)
    session.act("right"), session.act("right")
    gradient = np.array([0, 0, 1, 0]) - 0.25
    assert pytest.approx(0.1 * np.outer([0.9 * trace, 0.9], gradient)) == session.agent.w[:, :2].T
    assert session.v[:2] == pytest.approx([0.5 * 0.9 * trace, 0.5])


def test_bairds_weights_after_a_thousand_sweeps():
    session = Session("baird", "semi-gradient-dp")
    session.train()
    assert session.agent.w[0] == pytest.approx([114.43] * 6 + [6.85, 335.00], abs=0.01)


def test_synchronous_sweeps_read_the_sweep_before():
    session = Session("small-gridworld", "policy-evaluation", synchronous=True)
    session.train(episodes=2)
    assert session.v[:4].tolist() == [0, -1.75, -2, -2]


def test_a_users_own_features_and_policy(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def lean(s):\n    return [1, s[2], s[3]]\n\ndef stick(s):\n    return s[0] < 20\n"
    )
    pole = Session("cartpole", "semi-gradient-td", features="mine.py:lean")
    first = pole.step()[0]
    assert pole.agent.w[first.action] == pytest.approx(first.alpha * np.array([1, first.angle, first.spin]))
    with pytest.raises(Error, match="trust"):
        Session.open(pole.save("pole"))
    assert_same(Session.open("pole", trust=True).state(), pole.state())

    given = Session("random-walk", "gradient-mc", features=lambda s: [1, s - 3], budget=200_000)
    given.train()
    assert given.agent.w[0] == pytest.approx([0.5, 1 / 6], abs=0.02)

    cards = Session.open(Session("blackjack", "mc-prediction", policy="mine.py:stick").save("cards"))
    assert [cards.policy()((total, 5, 0)) for total in (12, 19, 20, 21)] == [1, 1, 0, 0]
