"""Format 1's sessions on envs that are now run, read or scaled in another way."""

import pytest

from rlterm import Session
from rlterm.envs.registry import make_task
from tests.support import ROOT


def opened(name):
    return Session.open(ROOT / f"tests/old_envs/{name}.rlterm", trust=True)


@pytest.mark.parametrize(
    ("env", "weights"),
    [("cells", -14.16120986436555), ("unbounded", -12.9337491641743)],
)
def test_it_trains_on_as_its_own_release_did(env, weights):
    session = opened(f"{env}-semi-gradient-td")
    session.train(100)
    assert session.state()["w"].sum() == pytest.approx(weights)


def test_features_of_a_state_number_stay_so_where_there_is_now_a_grid():
    assert opened("numbered-semi-gradient-td").task.grid(0) is None
    assert make_task("tests.old_envs:old/Numbered-v0", {}).grid(0).shape == (4, 4)


def test_a_run_on_a_contradicted_table_goes_on_in_the_real_env():
    session = opened("taxed-monte-carlo")
    records = session.step(200)
    assert (records[0].step, records[0].t, session.task.limit) == (204, 1, 100)
    assert {record.reward for record in records} <= {-1, 0} and session.q.min() < 0


def test_a_planner_keeps_the_table_that_it_had_and_says_so():
    session = opened("taxed-value-iteration")
    session.train()
    assert session.v[0] > 0 and "P unchecked" in session.task.notices[0]
