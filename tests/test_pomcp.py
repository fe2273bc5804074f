"""POMCP: its belief against exact Bayes, its choices, and what it shows."""

import subprocess
import sys

import numpy as np
import pytest

from rlterm import Error, Session
from tests.support import assert_same, evaluate_shown

MANY = {"particles": 1_000_000, "simulations": 1}


def shares(session):
    return np.bincount(session.agent.planner.belief.particles, minlength=session.task.dynamics.states) / 1_000_000


def test_the_tiger_belief_is_bayes():
    session, odds = Session("tiger", "pomcp", **MANY), 1.0
    for _ in range(4):
        [record] = session.act("listen")
        odds *= 0.85 / 0.15 if record.next_state == 2 else 0.15 / 0.85
        assert shares(session)[1] == pytest.approx(odds / (1 + odds), abs=0.01)
        assert session.agent.planner.belief.summary[0] == pytest.approx(odds / (1 + odds))
    session.act("left")
    assert shares(session)[1] == pytest.approx(0.5, abs=0.01)


def test_the_rocksample_belief_is_bayes():
    session, rng = Session("rocksample", "pomcp", **MANY), np.random.default_rng(0)
    rocks = np.array([(2, 0), (0, 1), (3, 1), (6, 3), (2, 4), (3, 4), (5, 5), (1, 6)])
    good, exact = np.arange(256)[:, None] >> np.arange(8) & 1, np.full(256, 1 / 256)
    for x in range(1, 6):
        session.act("east")
        for rock in rng.integers(8, size=3):
            [record] = session.act(f"check{rock + 1}")
            accuracy = (1 + 2 ** (-np.linalg.norm(rocks[rock] - (x, 3)) / 20)) / 2
            exact *= np.where(good[:, rock] == (record.next_state == 1), accuracy, 1 - accuracy)
        exact /= exact.sum()
        assert np.abs(shares(session).reshape(49, 256)[21 + x] - exact).sum() / 2 < 0.03
        assert session.agent.planner.belief.summary[1:] == pytest.approx(exact @ good)


@pytest.mark.parametrize("seed", range(3))
def test_the_lake_belief_is_bayes(seed):
    session = Session("foggy-lake", "pomcp", seed, **MANY)
    table, holes = Session("frozenlake", "value-iteration").env.unwrapped.P, {(1, 1), (1, 3), (2, 3), (3, 0)}
    exact = np.eye(16)[0]
    for action in (3, 3, 3, 0, 0, 3, 1, 0):
        [record] = session.act(action)
        if record.terminated:
            break
        reached = np.zeros(16)
        for s in range(16):
            for chance, after, _, ended in table[s][action]:
                reached[after] += exact[s] * chance * (not ended)
        for s in range(16):
            for side, (down, right) in enumerate([(0, -1), (1, 0), (0, 1), (-1, 0)]):
                cell = s // 4 + down, s % 4 + right
                barred = cell in holes or not set(cell) <= {0, 1, 2, 3}
                reached[s] *= 0.9 if barred == bool(record.next_state - 1 >> side & 1) else 0.1
        exact = reached / reached.sum()
        assert shares(session) == pytest.approx(exact, abs=0.02)
        assert session.agent.planner.belief.summary == pytest.approx(exact)


def test_an_observation_that_no_particle_explains_rebuilds_the_belief_and_says_so():
    session = Session("rocksample", "pomcp", particles=32, simulations=8)
    session.act("south")
    session.act("south")
    truth, particles = session.agent.world.env.unwrapped.state, session.agent.planner.belief.particles
    particles[:] = truth ^ 0b10
    [record] = session.act("check2")
    assert record.rebuilt
    assert "belief was rebuilt" in record.explanation.story
    assert set(particles & 0b10) == {truth & 0b10}
    assert len(set(particles)) > 1


def test_the_search_is_blind_to_the_true_state():
    one, other = (Session("rocksample", "pomcp", simulations=500) for _ in range(2))
    other.agent.world.env.unwrapped.state ^= 255
    for session in (one, other):
        session.train(499)
    assert_same(one.agent.planner.state(), other.agent.planner.state())


def test_it_listens_until_one_side_leads_by_two():
    policy = Session("tiger", "pomcp").policy()
    assert [policy(heard) for heard in (0, 1, 2, 2, 2, 0)] == [0, 0, 0, 0, 1, 0]


def test_a_policy_follows_the_users_move():
    policy = Session("rocksample", "pomcp", simulations=10).policy()
    policy(0)
    policy.overruled(3)
    policy(0)
    assert policy.planner.belief.summary[0] == 4 * 7


def test_with_no_advice_more_search_gathers_more_rocks():
    """Driving straight to the exit is worth 8.57, so more than that takes checking rocks and sampling the good."""
    small = {"size": 4, "rocks": 3}
    brief, long = (Session("rocksample", "pomcp", 0, small, simulations=n, preferred=False) for n in (8, 2048))
    assert long.evaluate(150).interval[0] > max(12, brief.evaluate(150).interval[1])


def test_the_tree_holds_the_mean_of_the_simulated_returns():
    session = Session("rocksample", "pomcp", simulations=500, patience=1)
    records, tree = session.step(400), session.agent.planner.tree
    for action in {record.tried for record in records}:
        returns = [record.simulated_return for record in records if record.tried == action]
        assert (tree.tries[0, int(action)], tree.q[0, int(action)]) == pytest.approx((len(returns), np.mean(returns)))
    assert max(record.depth for record in records) > 2


def test_a_simulated_return_is_discounted_along_the_path_and_the_rollout():
    deaf = Session("tiger", "pomcp", env_args={"accuracy": 0.5}, simulations=300, patience=1, depth=9, gamma=0.8)
    records = deaf.step(200)  # all that the advice allows is listening, which costs 1
    assert {record.depth for record in records} >= {1, 2, 3}
    assert [record.simulated_return for record in records] == pytest.approx([-(1 - 0.8**9) / 0.2] * 200)


def test_the_search_goes_below_a_node_only_once_it_has_been_valued_often_enough():
    deaf = Session("tiger", "pomcp", env_args={"accuracy": 0.5}, simulations=300, patience=10)
    depths = [record.depth for record in deaf.step(40)]  # listening leads to one of two nodes
    assert depths[:10] == [1] * 10 and depths.count(1) == 20


def test_the_nth_try_of_each_action_meets_the_same_particle():
    session = Session("tiger", "pomcp", simulations=10**4, depth=1, preferred=False, exploration=10**6)
    records = session.step(90)
    left, right = ([each.simulated_return for each in records if each.tried == door] for door in (1, 2))
    assert set(left) == {10, -100} and np.add(left, right).tolist() == [-90] * 30


def test_evaluation_is_discounted():
    listener = Session("tiger", "pomcp", env_args={"accuracy": 0.5, "max_episode_steps": 10}, simulations=4)
    assert listener.evaluate(2).mean == pytest.approx(-(1 - 0.95**10) / 0.05)


def test_it_crosses_the_foggy_lake():
    assert Session("foggy-lake", "pomcp", simulations=1024).evaluate(40).mean > 0.2  # at random, 0.01


def test_steps_are_simulations_and_rewards_are_real():
    session = Session("rocksample", "pomcp", simulations=300)
    assert [record.simulation for record in session.step(3)] == [1, 2, 3]
    assert (session.move()[-1].move, session.steps) == (1, 300)
    session.tune(simulations=200)
    moves = session.episode()
    assert [record.move for record in moves] == list(range(2, len(moves) + 2))
    assert (session.episodes, session.steps) == (1, 300 + 200 * len(moves))
    assert moves[-1].episode_return == sum(record.reward for record in moves)

    session.break_when("reward > 0")
    session.train()
    assert session.why().move and session.task.actions[session.why().action] in ("sample", "east")


def test_the_ucb_terms_add_up_and_beat_the_rival():
    session = Session("rocksample", "pomcp", simulations=300, patience=1)
    for record in session.step(100)[20:]:
        _, terms, scores = record.explanation.notes[0].split(" = ")
        shown = terms.replace("√", "").replace("ln ", "").split("·(")
        visits, tries = map(int, shown[1].strip(")").split("/"))
        score = evaluate_shown(f"{shown[0]}·{np.sqrt(np.log(visits) / tries)}")
        assert score == pytest.approx(float(scores.split(";")[0]), rel=0.01)
        assert record.before + record.bonus >= record.rival_score
    assert "101 nodes" in str(session.show("tree"))


@pytest.mark.parametrize("name", ["belief.particles", "belief.summary", "tree.child", "tree.sibling", "tree.tries"])
def test_a_saved_index_out_of_range_is_refused(name):
    session = Session("rocksample", "pomcp")
    session.step(30)
    state = session.state()
    state[f"planner.{name}"].flat[0] = 10**6
    with pytest.raises(Error, match="out of range"):
        session.agent.restore(state)


def test_it_loads_no_torch():
    script = "import rlterm, sys; s = rlterm.Session('rocksample', 'neural-pomcp'); s.episode(); str(s.show()); "
    subprocess.run([sys.executable, "-c", script + "assert 'torch' not in sys.modules"], check=True)
