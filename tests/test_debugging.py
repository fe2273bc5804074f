"""Going back, breaking, forking and comparing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlterm import Error, Session
from rlterm.core import conditions
from rlterm.session import history
from tests.support import assert_same, example, repl


def lake(**settings):
    return Session("frozenlake", "q-learning", **settings)


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.sampled_from(["step", "train", "act", "edit", "tune", "back"]), st.integers(1, 300)), max_size=12
    )
)
def test_back_returns_to_what_was_there(moves):
    """Whatever was done, going back gives the state from which the next step was taken."""
    session, seen = lake(), {}
    for move, n in moves:
        if move == "edit":
            session.q[n % 16] += 1
        elif move == "tune":
            session.tune(gamma=n / 300)
        elif move == "back" and seen:
            goal = sorted(seen)[n % len(seen)]
            session.back(session.steps - goal)
            assert_same(session.state(), seen[goal])
            seen = {steps: state for steps, state in seen.items() if steps < goal}
        else:
            seen[session.steps] = session.state()
            session.act(n % 4) if move == "act" else session.step(n) if move == "step" else session.train(steps=n)


def test_going_back_replays_the_users_actions():
    session = lake()
    for action in (2, 1, 2, 1):
        session.act(action)
    expected = session.state()
    session.step(5)
    session.back(5)
    assert_same(session.state(), expected)


def test_another_action_can_be_tried():
    session = lake(env_args={"is_slippery": False})
    assert session.act("right")[0].next_state == 1
    session.back()
    assert session.act("↓")[0].next_state == 4


def test_going_back_too_far_names_the_limit():
    session = lake()
    session.step(3)
    with pytest.raises(Error, match="remembers 3 steps"):
        session.back(4)
    assert session.steps == 3


def test_history_is_bounded(monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 2**21)
    session = lake()
    for value in range(300):
        session.q[0, 0] = value
        session.step()
    assert session.history._blocks.size < 2**22 and 0 < session.reach < 300


def test_a_nan_in_the_table_is_refused_until_it_is_mended():
    session = lake()
    session.step(10)
    session.q[3, 1] = np.nan
    with pytest.raises(Error, match=r"q\[3, 1\] is nan"):
        session.train()
    session.q[3, 1] = 0
    assert len(session.step(5)) == 5


def test_the_timeline_shows_values_as_they_were():
    session = lake(env_args={"is_slippery": False}, alpha=1, initial=1)
    rows = []
    for action in ("left", "left", "right"):
        rows.append(session.q[0].copy())
        session.act(action)
    moments = session.timeline()
    assert [moment.record.action for moment in moments] == [0, 0, 2]
    assert np.array_equal([moment.values for moment in moments], rows) and rows[0][0] != rows[1][0]


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("reward > 0", lambda r: r.reward > 0),
        ("state == 14 and action == right", lambda r: r.state == 14 and r.action == 2),
        ("abs(td_error) > 0.6", lambda r: abs(r.td_error) > 0.6),
        ("20 < t <= 21 and not terminated", lambda r: r.t == 21 and not r.terminated),
    ],
)
def test_training_stops_on_the_first_step_that_matches(condition, holds):
    session = lake()
    session.break_when(condition)
    report = session.train()
    assert condition in report.ending and str(session.why()) in str(report)
    assert session.steps == next(record.step for record in lake().step(20_000) if holds(record))
    stopped = session.steps
    session.unbreak(1)
    assert session.train(steps=1000).ending == "" and session.steps == stopped + 1000


def test_a_breakpoint_can_name_a_variable():
    session = Session("cartpole", "semi-gradient-td")
    session.break_when("abs(angle) > 0.1 and state[3] > 0")
    session.train()
    assert abs(session.why().angle) > 0.1 and session.why().spin > 0


@pytest.mark.parametrize(
    ("condition", "told"),
    [
        ("rewrd > 0", "Did you mean reward"),
        ("reward = 1", "cannot read"),
        ("print(1)", "cannot use"),
        ("1+" * 300 + "1", "at most"),
        ("state == 16", "state is a whole number from 0 to 15"),
        ("reward > 0 and 1.5 == next_state", "compared with 1.5"),
        ("action != -1", "from 0 to 3"),
        ("15 < State < 20", "compared with 15"),
    ],
)
def test_a_bad_condition_is_refused(condition, told):
    session = lake()
    with pytest.raises(Error, match=told):
        session.break_when(condition)
    assert session.breakpoints == ()


def test_a_condition_at_the_edge_of_the_states_is_taken_and_a_saved_one_past_it_opens():
    session = lake()
    for condition in ("next_state == 15.0", "-1 < state < 16", "state >= 15", "next_action == -1", "state + 9 == 20"):
        session.break_when(condition)
    session.set_breakpoints((*session.breakpoints, "state == 500"))
    assert len(Session.open(session.save("old")).breakpoints) == 6


numbers = st.recursive(
    st.sampled_from(["a", "b", "0", "1", "2.5"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner) | st.builds("abs(-{})".format, inner)
    ),
    max_leaves=5,
)
tests = st.recursive(
    st.builds("{} {} {}".format, numbers, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), numbers),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner) | st.builds("not {}".format, inner)
    ),
    max_leaves=4,
)


@given(tests, st.integers(-3, 3), st.integers(-3, 3))
def test_conditions_mean_what_python_means(text, a, b):
    program = conditions.assemble([text], {"a": 0, "b": 1}, {})
    assert (conditions.first_true(program, np.array([a, b], float), np.zeros(500)) == 0) == eval(text)


@given(st.text("ab01.e ()[]<>=!+-*/%,:'\\\0", max_size=25))
def test_any_text_is_a_condition_or_an_error(text):
    try:
        program = conditions.assemble([text], {"a": 0, "b": 1}, {})
    except Error:
        return
    assert conditions.first_true(program, np.ones(2), np.zeros(500)) in (-1, 0)


def test_tuning_is_marked_saved_and_undone():
    session = lake()
    session.step(10)
    session.tune(epsilon=0.2)
    assert session.step()[0].epsilon == 0.2
    assert "epsilon=0.2" in str(session.show("chart", "epsilon"))
    assert Session.open(session.save("tuned")).changes == ((10, {"epsilon": 0.2, "epsilon_end": 0.2}),)
    session.back(2)
    assert session.changes == () and session.settings.epsilon == 1
    with pytest.raises(Error, match="cannot change during a run"):
        session.tune(initial=1)


def test_compare_lists_settings_and_disagreements():
    first = lake()
    first.train()
    second = first.fork()
    assert "disagree in 0 of 11" in str(first.compare(second))
    second.tune(gamma=0.5)
    second.q[14] = [9, 0, 0, 0]
    shown = str(first.compare(second))
    assert "disagree in 1 of 11" in shown and ["gamma", "0.99", "0.5"] in [line.split() for line in shown.splitlines()]


def test_compare_plays_policies_that_have_no_table():
    first, second = Session("cartpole", "semi-gradient-td"), Session("cartpole", "gradient-mc")
    first.train(steps=100_000)
    assert "steps of a game that A played" in str(first.compare(second))


def test_a_large_table_goes_back_in_place():
    session = lake(env_args={"size": 400})
    session.train(steps=5000)
    table, earlier = session.q, session.state()
    session.train(steps=50_000)
    session.back(50_000)
    assert_same(session.state(), earlier)
    assert session.q is table


def test_done_means_either_kind_of_end():
    session = Session("frozenlake", "q-learning", env_args={"max_episode_steps": 1})
    session.break_when("done")
    assert session.train().steps == 1


def test_an_edit_made_between_train_and_wait_is_kept_and_guarded():
    kept = "new frozenlake q-learning\ntrain(500); q[15] = 7\nwait\nback 1\nfloat(q[15, 0])"
    shown = repl(f"{kept}\nnew frozenlake q-learning\ntrain(500); q[15] = np.nan\nwait", status=1)
    assert "7.0" in shown and "is nan" in shown


def test_an_action_that_was_not_taken_is_not_replayed():
    session, plain = (Session("cartpole", "semi-gradient-td", alpha=5) for _ in range(2))
    for run in (session, plain):
        assert "diverged" in run.train().ending
    assert not session.act("left") and not session.act("right")
    for run in (session, plain):
        run.tune(alpha=0)
        run.agent.w[:] = 0
        run.step(3)
    session.back(1), plain.back(1)
    assert_same(session.state(), plain.state())


def test_schedules_follow_the_budget_and_a_tuned_one_falls_from_now():
    assert (
        lake(budget=1000).settings.epsilon_steps == 500
        and lake(budget=1000, epsilon_steps=7).settings.epsilon_steps == 7
    )
    session = lake(budget=1000)
    session.train()
    assert session.why().epsilon == 0.01
    session.tune(epsilon=1, epsilon_end=0.05)
    assert [record.epsilon for record in session.step(501)[::250]] == pytest.approx([1, 0.525, 0.05])


def test_training_by_episodes_keeps_each_return_and_length():
    session = Session("taxi", "sarsa")
    records = session.fork().step(3000)
    assert session.train(episodes=12).episodes == session.episodes == 12
    ends = [record for record in records if record.terminated or record.truncated][:12]
    assert session.steps == ends[-1].step
    assert session.returns.tolist() == [r.episode_return for r in ends] and session.lengths.tolist() == [
        r.t for r in ends
    ]
    session.back(1)
    assert len(session.returns) == 11


def test_a_million_episodes_are_kept_saved_and_exported():
    session = lake(epsilon=1)
    session.train(episodes=1_000_000)
    assert len(session.returns) == 1_000_000 and session.lengths.sum() == session.steps
    assert np.array_equal(Session.open(session.save("long")).lengths, session.lengths)
    assert np.array_equal(np.load(session.export("long.npz"))["returns"], session.returns)


def test_a_state_that_does_not_allow_an_action_refuses_it():
    with pytest.raises(Error, match="does not allow"):
        Session("max-bias", "q-learning").act(5)


def test_a_breakpoint_that_could_never_hold_for_an_own_agent_is_refused():
    session = Session("frozenlake", example("my_agent.py"))
    with pytest.raises(Error, match="cannot see td_error"):
        session.break_when("abs(td_error) > 0.5")
    session.break_when("after - before > 0")
    assert session.train().ending and session.why().after == session.q.max() > 0
