"""A user's own agent and env, and checking the agent."""

from pathlib import Path

import pytest

from rlterm import Error, Session
from rlterm.core.errors import UntrustedError
from tests.support import assert_same, example, repl, rlterm

AS_DICT = (
    ("import numpy as np", "import random\nfrom collections import defaultdict\nimport numpy as np"),
    ("np.zeros((n_states, n_actions))", "defaultdict(lambda: np.zeros(n_actions))"),
    ("self.q[state, action]", "self.q[state][action]"),
    ("self.rng.random()", "random.random()"),
    ("self.rng.integers", "np.random.randint"),
)
NO_MASK = ("0 if terminated else ", "")
CUT = ("if terminated else", "if terminated or truncated else")
SARSA = ("self.q[next_state].max()", "self.q[next_state, self.act(next_state)]")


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
    assert (session.q == session.agent.visits).all() and session.policy()(0) == 2
    with pytest.raises(ValueError, match="read-only"):
        session.q[0] = 1


def test_a_table_that_cannot_be_read_is_not_played():
    Path("named.py").write_text(
        "class A:\n    def __init__(self): self.q = {}\n"
        "    def act(self, s): return 2\n    def learn(self, s, a, r, s2, done): self.q[f'{s} {a}'] = 1\n"
    )
    session = Session("frozenlake", "named.py")
    session.train(steps=20)
    assert session.q is None and session.policy()(0) == 2 and "keeps no table" in str(session.show())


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


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (
            "def step(self, action): return 0, 0.0, False, {}",
            r"step must return \(observation, reward, terminated, trunc",
        ),
        ("def reset(self, seed=None, options=None): return 0", r"reset must return \(observation, info\)"),
        ("def step(self, action): return 0, None, False, False, {}", "gave the reward None"),
        ("def __init__(self): pass", "must set self.observation_space"),
    ],
)
def test_a_faulty_env_is_told_what_is_wrong(body, told):
    with Path(example("corridor.py")).open("a") as file:
        file.write(f"\nclass Faulty(Corridor):\n    {body}\n")
    with pytest.raises(Error, match=told):
        Session("corridor.py:Faulty", "q-learning").step()


def test_an_agent_without_a_table_on_vectors():
    Path("lean.py").write_text(
        "class Lean:\n    def act(self, s): return int(s[2] + s[3] > 0)\n    def learn(self, s, a, r, s2, done): pass\n"
    )
    session = Session("cartpole", "lean.py")
    assert "keeps no table" in str(session.step(2))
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
        (("def learn", "def update"), "no learn method"),
        (("n_actions, rng,", "n_actions, rng, size,"), "asks for 'size'"),
        (("self.q = np", "self.log = open(__file__); self.q = np"), "self.log holds"),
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
    assert "trust" in rlterm("eval", "mine", status=2).stderr
    assert "trust" in repl("open mine", status=1)
    assert "mine" in rlterm("ls").stdout and not Path("ran").exists()
    repl("open mine trust\nstep")
    assert Path("ran").exists()


def test_an_env_that_cannot_be_captured_starts_a_new_episode():
    example(
        "corridor.py",
        ("self.length, self.place =", "self.lock = __import__('threading').Lock(); self.length, self.place ="),
    )
    session = Session("corridor.py", "q-learning", env_args={"length": 50})
    session.step(20)
    session.save("windy")
    with pytest.raises(Error, match="cannot be replayed"):
        session.back()
    assert "A new episode begins" in repl("open windy trust")
    first = Session.open("windy", trust=True).step()[0]
    assert (first.step, first.t, first.state) == (21, 1, 0)


@pytest.mark.parametrize("edits", [(), AS_DICT])
@pytest.mark.parametrize("env", ["frozenlake", "taxi"])
def test_check_passes_a_right_agent(env, edits):
    session = Session(env, example("my_agent.py", *edits))
    before = session.state()
    assert session.check("q-learning").passed
    assert_same(session.state(), before)


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        (NO_MASK, "terminal mask is missing"),
        (CUT, "at a time-out"),
        (SARSA, "that is Sarsa"),
        (("self.gamma * future", "future"), "discount γ is missing"),
    ],
)
def test_check_finds_each_fault(edit, told):
    result = Session("frozenlake", example("my_agent.py", edit)).check("q-learning")
    assert not result and told in result.difference.cause


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        (("alpha=0.1", "alpha=0"), "a wrong rule would pass"),
        (("gamma=0.99", "gamma=0"), "a wrong rule would pass"),
        (("(n_states, n_actions))", "(n_states, n_actions), int)"), "integers"),
    ],
)
def test_check_refuses_an_agent_that_it_cannot_tell_apart(edit, told):
    with pytest.raises(Error, match=told):
        Session("frozenlake", example("my_agent.py", edit)).check("q-learning")


def test_check_tells_q_learning_from_sarsa():
    assert "that is Q-learning" in str(Session("frozenlake", example("my_agent.py")).check("sarsa"))
    planned = (
        (
            "    def act(self, state):",
            "    plan = None\n\n    def act(self, state):\n        plan, self.plan = self.plan, None\n        return self.pick(state) if plan is None else plan\n\n    def pick(self, state):",
        ),
        (
            "        future = 0 if terminated else self.q[next_state].max()",
            "        a = self.pick(next_state)\n        self.plan = None if terminated or truncated else a\n        future = 0 if terminated else self.q[next_state, a]",
        ),
    )
    assert Session("frozenlake", example("my_agent.py", *planned)).check("sarsa").passed


def test_check_sets_a_scripts_status():
    script = "new frozenlake my_agent.py\ncheck q-learning"
    example("my_agent.py")
    assert "Passed" in repl(script)
    example("my_agent.py", NO_MASK)
    assert "terminal mask" in repl(script, status=1)
