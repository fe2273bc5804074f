"""`check` passes right agents, and names what is wrong with broken ones."""

import re

import pytest

from rlterm import Error, Session
from tests.own import AS_DICT, agent
from tests.support import assert_same, example, repl

NO_MASK = ("0 if terminated else ", "")
CUT = ("if terminated else", "if terminated or truncated else")
SARSA = ("self.q[next_state].max()", "self.q[next_state, self.act(next_state)]")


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


def test_a_flipped_sign_is_named_with_the_agents_own_numbers():
    edits = [
        ("self.alpha * (reward", "-0.03 * (reward"),
        ("self.gamma * future", "0.7 * future"),
        (", alpha=0.1, gamma=0.99", ""),
        (", self.alpha, self.gamma, self.epsilon = rng, alpha, gamma,", ", self.epsilon = rng,"),
        ("+= -0.03", "-= 0.03"),
    ]
    theirs, ours, cause = Session("frozenlake", example("my_agent.py", *edits)).check().difference
    assert "sign" in cause and all(re.findall(r"([\d.]+)·", side.numbers) == ["0.03", "0.7"] for side in (theirs, ours))


def test_no_equation_is_shown_for_a_rule_that_is_not_known():
    theirs, _, cause = Session("frozenlake", example("my_agent.py", ("(reward +", "(reward**2 +"))).check().difference
    assert "No usual mistake" in cause and not theirs.numbers and "moved from" in theirs.rule


def test_sarsa_that_draws_a_second_action_is_not_called_q_learning():
    cause = Session("frozenlake", example("my_agent.py", SARSA)).check("sarsa").difference.cause
    assert "then take another" in cause and "Q-learning" not in cause


def test_n_step_sarsa_is_not_blamed_for_its_discount():
    cause = Session("frozenlake", agent("tabular.py:NStep")).check("sarsa").difference.cause
    assert "add up 3 rewards" in cause and "discount" not in cause


RULES = {
    "Sarsa": "sarsa",
    "ExpectedSarsa": "expected-sarsa",
    "NStep": "n-step-sarsa",
    "Double": "double-q-learning",
    "Dyna": "dyna-q",
}


@pytest.mark.parametrize("name", [*RULES, "Pairs", "Transposed"])
def test_each_right_rule_passes(name):
    assert Session("frozenlake", agent(f"tabular.py:{name}")).check(RULES.get(name, "q-learning"))


@pytest.mark.parametrize(
    ("name", "edit", "told"),
    [
        ("NStep", ("self.gamma ** len(self.window)", "self.gamma"), "it needs γⁿ"),
        ("NStep", ("self.gamma**k * ", ""), "without discounting"),
        (
            "NStep",
            (
                "or (self.window and (terminated or truncated))",
                "or ((terminated or truncated) and self.window.clear())",
            ),
            "never updated",
        ),
        ("NStep", ("len(self.window) == self.n", "len(self.window) > self.n"), "add up 4 rewards, and your n is 3"),
        ("Double", ("other[s2][one[s2].argmax()]", "one[s2].max()"), "The other table must value it"),
        ("Double", ("other[s2][one[s2].argmax()]", "one[s2][other[s2].argmax()]"), "swapped"),
        ("Double", ("random.random() < 0.5", "True"), "Only qa is ever updated"),
        ("Dyna", ("range(self.planning)", "range(0)"), "No planned update"),
        ("Dyna", ("random.choice(list(self.seen))", "s, a"), "only with the latest"),
        ("Dyna", ("= r, s2, terminated", "= r, s2, False"), "In planning: The terminal mask is missing"),
        ("Dyna", ("*self.model[pair])", "*self.model[s, a])"), "No usual mistake"),
    ],
)
def test_each_broken_rule_is_told_why(name, edit, told):
    result = Session("frozenlake", agent(f"tabular.py:{name}", edit)).check(RULES[name])
    assert not result and told in " ".join(str(result).split())


BEST = "self.target(s2 / 2).max(1).values"


@pytest.mark.filterwarnings("ignore:Using a target size")
@pytest.mark.parametrize(
    ("edits", "told"),
    [
        ([], "Passed"),
        (
            [
                ("smooth_l1_loss", "mse_loss"),
                (BEST, "self.target(s2 / 2)[range(len(r)), self.model(s2 / 2).argmax(1)]"),
            ],
            "Passed",
        ),
        ([("~end * ", "")], "terminal mask is missing"),
        ([("self.gamma * ~end", "~end")], "discount γ is missing"),
        ([("self.target(s2", "self.model(s2")], "target network is never used"),
        ([("self.target(s2", "self.model(s2"), ("torch.no_grad()", "torch.enable_grad()")], "flows into the target"),
        ([("[:, 0], goal", ", goal")], "they broadcast"),
    ],
)
def test_a_dqns_targets_are_graded(edits, told):
    assert told in " ".join(str(Session("cartpole", agent("deep.py:DQN", *edits)).check("dqn")).split())
