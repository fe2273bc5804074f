"""A user's own agent: reading its class, running it exactly, playing it and explaining it."""

import re
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from rlterm import Error, Session
from rlterm.agents.own.spaces import RAW, state_maker
from rlterm.core.errors import UntrustedError
from rlterm.envs.registry import make_task
from tests.inprocess import run, shell
from tests.own import AS_DICT, agent
from tests.support import assert_same, example


@pytest.mark.parametrize(("env", "edits"), [("frozenlake", ()), ("corridor.py:Corridor", AS_DICT)])
def test_an_own_agent_gets_everything(env, edits):
    example("corridor.py")
    name = f"{example('my_agent.py', *edits)}:MyAgent"
    session, other = Session(env, name), Session(env, name)
    session.train(steps=3000)
    other.step(1234)
    other = Session.open(other.save("mine"), trust=True)
    other.train(steps=3000 - 1234 + 50)
    other.back(50)
    assert_same(session.state(), other.state())
    assert "MyAgent.learn" in str(session.show()) and session.q.any()
    session.train(steps=12_000)
    assert session.evaluate(200).mean > 0.4


@pytest.mark.parametrize(
    ("table", "entry"),
    [
        ("defaultdict(lambda: defaultdict(float))", "[s][a]"),
        ("{s: dict.fromkeys(range(4), 0.0) for s in range(16)}", "[s][a]"),
        ("[[0.0] * 4 for _ in range(16)]", "[s][a]"),
        ("[defaultdict(float) for _ in range(16)]", "[s][a]"),
        ("defaultdict(float)", "[s, a]"),
    ],
)
def test_every_kind_of_table_is_read_as_it_is(table, entry):
    Path("kinds.py").write_text(
        f"from collections import defaultdict\nclass A:\n    def __init__(self): self.q = {table}\n"
        f"    def act(self, s): return 2\n    def learn(self, s, a, r, s2, done): self.q{entry} += 1\n"
    )
    session = Session("frozenlake", "kinds.py")
    session.train(steps=200)
    assert (session.q == session.agent.parts().tables().visits).all() and session.policy()(0) == 2
    with pytest.raises(ValueError, match="read-only"):
        session.q[0] = 1


def test_a_table_behind_a_property_is_found():
    class Summed:
        __slots__ = ("parts",)

        def __init__(self):
            self.parts = np.zeros((3, 16, 4))

        q = property(lambda self: self.parts.sum(axis=0))

        def act(self, s):
            return 2

        def learn(self, s, a, r, s2):
            self.parts[:, s, a] += 1

    assert "Q(0,→) from 0 to 3" in str(Session("frozenlake", Summed).step())


def test_a_table_that_cannot_be_read_is_not_played():
    Path("named.py").write_text(
        "class A:\n    def __init__(self): self.q = {}\n"
        "    def act(self, s): return 2\n    def learn(self, s, a, r, s2, done): self.q[f'{s} {a}'] = 1\n"
    )
    session = Session("frozenlake", "named.py")
    session.train(steps=20)
    assert (
        session.q is None
        and session.policy()(0) == 2
        and re.search(r"moved q\['\d+ 2'\]", str(Session("frozenlake", "named.py").step()))
    )


def test_constructor_defaults_are_settings():
    session = Session("frozenlake", example("my_agent.py"), alpha=0.5)
    session.tune(epsilon=0)
    assert (session.agent.own.alpha, session.agent.own.epsilon) == (0.5, 0)


def test_tune_sets_an_attribute_that_the_agent_has_moved():
    session = Session(
        "frozenlake", example("my_agent.py", ("        future =", "        self.epsilon *= 0.9; future ="))
    )
    session.step(10)
    session.tune(alpha=0.2)
    assert session.agent.own.epsilon < 0.2
    session.tune(epsilon=0.3)
    assert session.agent.own.epsilon == 0.3 and session.changes[-1] == (10, {"epsilon": 0.3})


def test_going_back_keeps_an_earlier_edit_of_any_attribute():
    session = Session("frozenlake", example("my_agent.py"))
    session.train(steps=3000)
    session.agent.own.alpha = 0.9
    session.step(200)
    before = session.state()
    session.step()
    session.back()
    assert_same(session.state(), before)


def test_an_agent_without_a_table_on_vectors():
    Path("lean.py").write_text(
        "class Lean:\n    def act(self, s): return int(s[2] + s[3] > 0)\n    def learn(self, s, a, r, s2, done): pass\n"
    )
    session = Session("cartpole", "lean.py")
    assert "changed no table" in str(session.step(2))
    assert session.evaluate(3).mean > 100


def test_an_error_shows_the_users_traceback_and_loses_nothing():
    example(
        "my_agent.py",
        (
            "        future =",
            "        self.q[0, 0] += 1\n        assert reward < 1 or not self.alpha\n        future =",
        ),
    )
    session = Session("frozenlake", "my_agent.py")
    with pytest.raises(Error, match=r"my_agent.py.*in learn\n.*assert reward < 1") as caught:
        session.train()
    assert "rlterm/agents" not in str(caught.value)
    twin = Session("frozenlake", "my_agent.py")
    twin.train(steps=session.steps)
    assert_same(session.state(), twin.state())
    session.tune(alpha=0)
    assert len(session.step(5)) == 5


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        (("return self.rng.integers(len(values))", "return 7"), "act returned 7"),
        (("def learn", "def improve"), "no learn method"),
        (("def act", "def go"), "no act method"),
        (("terminated, truncated):", "terminated, mask, info):"), "takes `mask`, .*; learn takes `info`"),
        (("terminated, truncated):", "terminated, new_state):"), "`next_state` and `new_state`, which both read as"),
        (("return self.rng.integers(len(values))", "return None"), "act returned None"),
        (("self.alpha * (", "np.nan * ("), r"made Q\(0,\d\) nan"),
        (("n_actions, rng,", "n_actions, rng, size,"), "asks for 'size'"),
        (("import numpy as np", "import numpy as"), "SyntaxError"),
    ],
)
def test_a_faulty_agent_is_told_what_is_wrong(edit, told):
    with pytest.raises(Error, match=told):
        Session("frozenlake", example("my_agent.py", edit) + ":MyAgent").step(100)


def test_opening_never_runs_the_file_unasked():
    example("my_agent.py", ("class MyAgent", "open('ran', 'w').close()\nclass MyAgent"))
    Session("frozenlake", "my_agent.py").save("mine")
    Path("ran").unlink()
    with pytest.raises(UntrustedError, match=r"my_agent\.py"):
        Session.open("mine")
    assert "trust" in shell("eval", "mine", status=2).stderr
    with pytest.raises(UntrustedError, match="trust"):
        run("open mine")
    assert "mine" in shell("ls").stdout and not Path("ran").exists()
    run("open mine trust", "step")
    assert Path("ran").exists()


DRY = {"is_slippery": False}


@pytest.mark.parametrize(
    "name", ["Tutorial", "Pairs", "Transposed", "Costs", "MonteCarlo", "Preferences", "Sarsa", "Double", "Dyna"]
)
def test_each_shape_solves_the_dry_lake_and_obeys_the_law(name):
    given = {"learning_rate": 0.5, "initial_epsilon": 1} if name == "Tutorial" else {}
    session, other = (Session("frozenlake", agent(f"tabular.py:{name}"), env_args=DRY, **given) for _ in range(2))
    session.train(steps=6000)
    other.step(70)
    other.evaluate(1), other.show(), other.fork().train(steps=100)
    other.train(steps=2930)
    other = Session.open(other.save("mine"), trust=True)
    other.train(steps=3100)
    other.back(100)
    assert_same(session.state(), other.state())
    scores = session.evaluate(5)
    assert scores.mean == 1 and scores.policy.startswith("greedy") and (session.q is None) == (name == "Preferences")


def test_new_says_how_it_read_the_class():
    told = run(f"new blackjack {agent('tabular.py:Tutorial')} learning_rate=0.1 initial_epsilon=1")
    assert "update(obs=state, action, reward, terminated, next_obs=next_state)" in told
    assert "ends each episode with decay_epsilon()" in told and "Q-table is q_values" in told


def test_an_agent_that_takes_the_env_gets_its_observations():
    with pytest.raises(Error, match="asks for 'learning_rate', 'initial_epsilon'"):
        Session("blackjack", agent("tabular.py:Tutorial"))
    session = Session("blackjack", "tabular.py:Tutorial", learning_rate=0.1, initial_epsilon=1)
    session.train(episodes=100)
    own = session.agent.own
    assert own.epsilon == pytest.approx(0.5)
    assert all(
        len(seen) == 3 and (session.q[session.task.index(seen)] == row).all() for seen, row in own.q_values.items()
    )
    session.tune(learning_rate=0.3)
    assert own.lr == 0.3


def test_an_agent_cannot_read_the_moving_parts_of_an_env_that_is_not_the_runs():
    name = agent(
        "tabular.py:Tutorial", ("best(self.q_values[obs])", "self.env.unwrapped.ncol and self.env.unwrapped.s")
    )
    with pytest.raises(Error, match=r"uses env\.s, but"):
        Session("frozenlake", name, learning_rate=0.1, initial_epsilon=0).step()


def test_sarsa_is_given_the_action_that_it_goes_on_to_take():
    session = Session("cliffwalking", agent("tabular.py:Sarsa"), epsilon=1)
    session.step()
    for _ in range(30):
        assert session.agent.own.given == session.step()[0].action


@pytest.mark.parametrize("name", ["NStep", "Dyna", "MonteCarlo"])
def test_why_names_every_entry_that_changed_and_no_other(name):
    session, most = Session("frozenlake", agent(f"tabular.py:{name}")), 0
    session.q[:] = np.random.default_rng(0).random((16, 4))
    for _ in range(40):
        before = session.q.copy()
        told = " ".join(str(session.step()).split())
        changed = {(str(s), "←↓→↑"[a]) for s, a in np.argwhere(session.q != before)}
        assert set(re.findall(r"Q\((\d+),(.)\) from", told)) == changed and "α" not in told
        most = max(most, len(changed))
    assert most > 2


def test_why_is_whole_at_a_breakpoint_and_after_reopening():
    session = Session("frozenlake", agent("tabular.py:NStep"), env_args=DRY)
    session.break_when("reward > 0")
    session.train()
    assert str(session.why()).count("from 0 to") > 1
    assert str(Session.open(session.save("mine"), trust=True).why()) == str(session.why())


@pytest.mark.parametrize(
    ("choose", "is_greedy"),
    [
        (lambda: np.random.randint(2) if np.random.rand() < 0.3 else 0, True),
        (lambda: 0 if np.random.uniform() < 0.7 else np.random.randint(2), True),
        (lambda: int(np.random.randint(10) == 0), False),
        (lambda: int(np.searchsorted([0.1, 0.9, 1], np.random.rand())), False),
    ],
)
def test_evaluate_is_greedy_or_says_that_it_may_not_be(choose, is_greedy):
    class Coin:
        def act(self, s):
            return choose()

        def learn(self, s, a, r, s2):
            pass

    policy = Session("cliffwalking", Coin).policy()
    assert policy.label.startswith("greedy") == is_greedy == ("may not be greedy" not in policy.label)
    assert not is_greedy or {policy(36) for _ in range(50)} == {0}


def test_a_policy_is_drawn_where_there_is_no_table():
    session = Session("frozenlake", agent("tabular.py:Preferences"), env_args=DRY)
    session.train(steps=2000)
    assert np.allclose(session.agent.parts().others[0].chances(), [session.agent.own.chances(s) for s in range(16)])
    assert "π(a|s)" in str(session.show("policy")) and "π(a|s)" in str(
        Session("frozenlake", agent("deep.py:DQN")).show()
    )


def test_a_class_from_a_notebook_keeps_the_notebooks_variables(monkeypatch):
    notebook = type(sys)("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    exec(Path(agent("tabular.py")).read_text("utf-8"), vars(notebook))
    session = Session("frozenlake", notebook.Transposed)
    session.train(steps=500)
    session.fork().step(7), session.evaluate(2), session.back(100)
    assert (notebook.steps_done, notebook.EPSILON, session.algo) == (400, 0.8, "__main__:Transposed")
    assert_same(session.state(), Session.open(session.save("mine"), trust=True).state())
    with pytest.raises(Error, match="give the agent's class"):
        Session("frozenlake", notebook.Transposed(16, 4))


def test_what_cannot_be_saved_costs_only_going_back():
    name = agent(
        "tabular.py:Preferences",
        (
            "        self.theta, self.V",
            "        self.log = open('log', 'w'); self.log.write('begun'); self.log.flush()\n        self.theta, self.V",
        ),
    )
    session = Session("frozenlake", name, env_args=DRY)
    assert "self.log holds" in session.notices[-1].replace("Preferences, ", "self.")
    session.train(steps=6000)
    session.agent.own.log.write(" and kept"), session.agent.own.log.flush()
    assert session.evaluate(3).mean == 1 and session.reach == 0 and Path("log").read_text() == "begun and kept"
    with pytest.raises(Error, match="log holds"):
        session.back()
    assert (Session.open(session.save("mine"), trust=True).agent.own.theta == session.agent.own.theta).all()


@pytest.mark.parametrize(
    ("env", "name"), [("cartpole", "Reinforce"), ("cartpole", "DQN"), ("frozenlake", "DQN"), ("pendulum", "Gaussian")]
)
def test_a_torch_agent_obeys_the_law(env, name):
    session, other = (Session(env, agent(f"deep.py:{name}")) for _ in range(2))
    first = [each.detach().clone() for each in session.net.parameters()]
    session.train(steps=300)
    other.step(33), other.evaluate(1), other.show()
    other = Session.open(other.save("mine"), trust=True).fork()
    other.train(steps=290)
    other.back(23)
    assert_same(session.state(), other.state())
    assert not any(old.equal(new) for old, new in zip(first, session.net.parameters(), strict=True))
    assert "The weights of" in str(session.episode()[-1]) and session.evaluate(1).policy.startswith("greedy")


def test_graphs_are_rebuilt_across_edits_and_the_users_moves():
    session = Session("cartpole", agent("deep.py:Reinforce"))
    session.step(2), session.act(0), session.tune(lr=0.1, gamma=0.5), session.act(1), session.step()
    assert session.agent.own.optimizer.param_groups[0]["lr"] == 0.1
    other = Session.open(session.save("mine"), trust=True)
    session.step(60), other.step(60)
    assert_same(session.state(), other.state())


def test_reinforce_learns_cartpole():
    session = Session("cartpole", agent("deep.py:Reinforce"))
    session.train(steps=6000)
    assert session.evaluate(3).mean > 80


def test_calling_the_agent_from_the_loop_leaks_nothing():
    session = Session(
        "blackjack",
        agent("tabular.py:Tutorial", ("def decay_epsilon", "def unused")),
        learning_rate=0.1,
        initial_epsilon=1,
    )
    own = session.agent.own
    session.train(steps=3000)
    watched = [own, own.q_values, *own.q_values.keys(), *own.q_values.values()][::9]
    before = list(map(sys.getrefcount, watched))
    session.train(steps=3000)
    assert np.abs(np.subtract(list(map(sys.getrefcount, watched)), before)).max() <= 2  # the loop holds its state


@pytest.mark.parametrize(
    ("methods", "reading"),
    [
        ("def update(self, step):\n        s, a, r, s2 = step", "update((s=state, a=action, r=reward, s2=next_state))"),
        ("def learn(self, x, u, r, y, done, truncated): pass", "y=next_state, done=terminated, truncated)"),
        (
            "def learn(self, s0, a0, r, s1, a1, extra=0): pass",
            "s1=next_state, a1=next_action). learn is never given extra",
        ),
        ("def step(self, s, a, r, s2, d): self.learn([])\n    def learn(self, batch): pass", "step with step(s=state,"),
        ("def learn(self, s, a, r, s2): self.decay()\n    def decay(self): pass", "s2=next_state). A state"),
        ("def learn(self, s, a, r, s2): pass\n    def reset(self): self.q = {}", "reset is never called"),
        ("def update(self, s, a, r, s2): pass\n    def plan(self): pass", "s2=next_state) and plan()"),
        ("def push(self, *step): pass\n    def replay(self): self.rng.choice(1)", "done) and replay()"),
        ("def store_reward(self, r): pass\n    def update(self): pass", "ends each episode with update()"),
        ("def record(self, a, val, logp, r): assert (val, logp) == (7, -1)\n    def learn(self): pass", "val=value"),
    ],
)
def test_other_spellings_are_read(methods, reading):
    acting = "def act(self, s):\n        value, log_prob = 7, -1\n        return 0, value, log_prob"
    Path("other.py").write_text(f"class A:\n    def __init__(self, rng): self.rng = rng\n    {acting}\n    {methods}\n")
    session = Session("frozenlake", "other.py")
    assert reading in " ".join(session.notices) and session.train(episodes=2).episodes == 2


@pytest.mark.parametrize(
    "space",
    [
        spaces.Dict(view=spaces.Box(0, 9, (3, 4, 2), np.uint8), facing=spaces.Discrete(4), speed=spaces.Box(0, 1)),
        spaces.Tuple([spaces.Discrete(3, start=5), spaces.MultiDiscrete([2, 3])]),
        spaces.Box(0, 1, (2, 5, 5)),
        spaces.Box(0, 255, (4, 32, 32), np.uint8),
    ],
)
def test_an_observation_reaches_the_agent_as_the_env_gave_it(space):
    class Sampled(gym.Env):
        observation_space, action_space = space, spaces.Discrete(2)

        def reset(self, seed=None, options=None):
            return space.sample(), {}

        def step(self, action):
            return space.sample(), 0.0, False, False, {}

    task, given = make_task(Sampled, {}), space.sample()
    encoded = task.encode(given)
    rebuilt = state_maker(task, RAW)(encoded[0] if task.states else encoded)
    assert space.contains(rebuilt) and (spaces.flatten(space, rebuilt) == spaces.flatten(space, given)).all()


class Walker:
    """On the cliff it never walks into an edge, so those entries stay at 0, above all that it has learned."""

    def __init__(self, epsilon=0.2):
        self.q, self.epsilon, self.rng = {}, epsilon, np.random.default_rng(0)

    def options(self, s):
        return np.flatnonzero([s > 11, s % 12 < 11, s < 36, s % 12 > 0]).tolist()

    def value(self, s, a):
        return self.q.get((s, a), 0.0)

    def act(self, state):
        if self.rng.random() < self.epsilon:
            return self.options(state)[self.rng.integers(len(self.options(state)))]
        return max(self.options(state), key=lambda a: self.value(state, a))

    def learn(self, state, action, reward, next_state, terminated):
        ahead = 0 if terminated else max(self.value(next_state, a) for a in self.options(next_state))
        self.q[state, action] = reward + ahead


class Pessimist(Walker):
    """It has no mask, but takes a missing entry to be poor."""

    def options(self, s):
        return [0, 1, 2, 3]

    def value(self, s, a):
        return self.q.get((s, a), -14.0)


@pytest.mark.parametrize(("cls", "epsilon"), [(Walker, 0.2), (Pessimist, 0.0)])
def test_an_agent_that_avoids_its_tables_best_is_scored_on_its_own_choices(cls, epsilon):
    session = Session("cliffwalking", cls, epsilon=epsilon)
    session.train(steps=8000)
    scored = session.evaluate(1).mean
    assert not session.doctor()
    session.tune(epsilon=0)
    session.train(episodes=2)
    assert scored == session.returns[-1] > -20


def test_a_masked_entry_is_shown_as_no_value_and_stays_in_q():
    session = Session("cliffwalking", Walker)
    session.train(steps=8000)
    assert session.v[36] == -13 and session.q[36].tolist() == [-13, -113, 0, 0]
    assert session.show("q", 36).figure().rows[-1][1:5] == [-13, -113, "", ""]
    session.agent.own.q[36, 2] = 5.0
    assert session.v[36] == 5


def test_a_table_of_costs_is_no_fault():
    name = example("my_agent.py", (".max()", ".min()"), ("(reward +", "(-reward +"))
    session = Session("cliffwalking", name)
    session.train(steps=30_000)
    assert session.evaluate(1).mean == -13 and not session.doctor() and session.v[36] == session.q[36].min() > 0


def test_tune_outlasts_a_scheduler_and_refuses_what_would_be_overwritten():
    import torch

    class Scheduled:
        def __init__(self, lr=0.001, epsilon=1.0):
            self.net, self.epsilon, self.t = torch.nn.Linear(4, 2), epsilon, 0
            self.optimizer = torch.optim.SGD(self.net.parameters(), lr)
            self.scheduler = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 1.0)

        def act(self, state):
            self.epsilon = 1 / (1 + self.t)
            return int(self.epsilon > 0.5)

        def learn(self, state, action, reward, next_state, terminated):
            self.t += 1

    session = Session("cartpole", Scheduled)
    session.tune(lr=0.05)
    own = session.agent.own
    assert own.scheduler.base_lrs == [0.05] and own.optimizer.param_groups[0]["lr"] == 0.05
    with pytest.raises(Error, match="anew in act"):
        session.tune(epsilon=0.9)
