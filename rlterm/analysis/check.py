"""Checking a user's update rule against a built-in one, on the same transitions and the same table."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rlterm import catalog
from rlterm.agents.base import Agent
from rlterm.agents.custom import Custom
from rlterm.agents.story import entry as entry_name
from rlterm.agents.story import update_numbers
from rlterm.agents.tabular.table import TabularControl
from rlterm.core import tape
from rlterm.core.errors import Error
from rlterm.core.figures import Explanation
from rlterm.core.words import term

RULES = ("q-learning", "sarsa", "expected-sarsa")
_LEAST, _MOST = 2000, 100_000  # transitions; more than the least only until some episodes have really ended
_TIME_OUT_EVERY = 10


class Transition(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool


class Difference(NamedTuple):
    theirs: Explanation
    ours: Explanation
    cause: str


class Checker:
    """Both tables start from the same random values: zeros would hide a missing terminal mask."""

    def __init__(self, agent: Agent, rule: str) -> None:
        if not isinstance(agent, Custom):
            raise Error("`check` tests your own agent. Start it first, as in `new frozenlake my_agent.py:MyAgent`.")
        self.rule, cls = catalog.algorithm(rule)
        if self.rule not in RULES:
            raise Error(f"`check` knows {', '.join(RULES)}.")
        self.task, self.updates = agent.task, 0
        self.user = type(agent)(agent.task, agent.settings, agent.seed)
        if self.user.q is None:
            raise Error("`check` needs the agent's table as self.q, indexed by state and action.")
        self.reference: TabularControl = cls(self.task, cls.settings_class(), 0)  # type: ignore[assignment]
        self._rng = np.random.default_rng(0)

    def run(self) -> Difference | None:
        with self.user.running():
            self._alpha, self._gamma = self._probe()
            self._fill(self._rng.uniform(0.1, 0.9, self.reference.q.shape).round(2))
            self._require_a_telling_test()
            if hasattr(self.user.own, "epsilon"):  # so that Sarsa soon parts from Q-learning
                self.user.own.epsilon = 0.5
            for transition, next_action, epsilon in self._transitions():
                self.updates += 1
                if difference := self._compare(transition, next_action, epsilon):
                    return difference
        return None

    def _require_a_telling_test(self) -> None:
        own, table = self.user.own, self.user.q
        if table is None or not np.allclose(table, self.reference.q, atol=1e-3):
            raise Error("self.q does not keep the values put in it. Are they integers, or do states share one row?")
        alpha, gamma = getattr(own, "alpha", self._alpha), getattr(own, "gamma", self._gamma)
        if alpha * gamma < 1e-4:
            raise Error(f"with alpha {alpha:g} and gamma {gamma:g}, a wrong rule would pass too. Give larger ones.")

    def _fill(self, values: Any) -> None:
        self.reference.q[:] = values
        for (s, a), value in np.ndenumerate(self.reference.q):
            self.user.set_entry(s, a, float(value))

    def _probe(self) -> tuple[float, float]:
        """α and γ as the agent really uses them, from two updates on which all three rules agree."""
        self.user.ask(self.user.own, 0)
        self.user.teach(0, 0, 1.0, 1, False, False)  # a dict shows its layout only once it has an entry
        moves = []
        for reward, level in ((1.0, 0.0), (0.0, 1.0)):
            self._fill(level)
            self.user.ask(self.user.own, 0)
            self.user.teach(0, 0, reward, 1, False, False)
            moves.append(self.user.entry(0, 0) - level)
        alpha = moves[0] if 0 < moves[0] <= 1 else 0.1
        return alpha, min(max(1 + moves[1] / alpha, 0), 1)

    def _transitions(self) -> Iterator[tuple[Transition, int, float]]:
        """Each transition, once the user's agent has learned from it, with its next action and its ε."""
        user, world, endings = self.user, self.task.world(0), 0
        action = user.ask(user.own, int(world.observation[0]))
        while self.updates < (_LEAST if endings >= 5 else _MOST):
            state = int(world.observation[0])
            if self.rule != "sarsa":
                action = int(self._rng.integers(len(self.task.actions)))
            reward, terminated, truncated = world.step(action)
            cut = truncated or (self.updates + 1) % _TIME_OUT_EVERY == 0
            transition = Transition(state, action, reward, int(world.observation[0]), terminated, cut)
            self._alpha, self._gamma = getattr(user.own, "alpha", self._alpha), getattr(user.own, "gamma", self._gamma)
            epsilon = getattr(user.own, "epsilon", 0.0)
            user.teach(*transition)
            endings += terminated
            if terminated or truncated:
                world.reset()
            action = user.ask(user.own, int(world.observation[0]))
            yield transition, action, epsilon

    def _compare(self, transition: Transition, next_action: int, epsilon: float) -> Difference | None:
        reference, (s, a, reward, next_state, _, truncated) = self.reference, transition
        reference.settings = reference.settings.changed({"alpha": self._alpha, "gamma": self._gamma})
        following, theirs, now = reference.q[next_state].copy(), self.user.entry(s, a), reference.tape.now
        target = reference.q[s, a] + (theirs - reference.q[s, a]) / (self._alpha or 1)
        used = [b for b, value in enumerate(following) if self._close(target, reward + self._gamma * value)]
        reference.tape.begin()
        for name, value in (*transition._asdict().items(), ("epsilon", epsilon), ("choice", tape.GIVEN)):
            now[name] = value
        if self.rule == "sarsa":  # the next action is the user's; after a time-out it is never taken, so any will do
            now.next_action = next_action = used[0] if truncated and used else next_action
            before, bootstrap = reference.q[s, a], 0.0 if transition.terminated else following[next_action]
            error = reward + self._gamma * bootstrap - before
            reference.q[s, a] += self._alpha * error
            alpha, gamma = float(self._alpha), float(self._gamma)
            reference.tape.record(s, a, before, reference.q[s, a], alpha, error, float(reward), gamma, bootstrap)
        else:
            reference.learner().learn(s, a, float(reward), next_state, bool(transition.terminated), reference.tape)
        reference.tape.commit()
        if math.isclose(theirs, reference.q[s, a], rel_tol=1e-5, abs_tol=1e-6):
            reference.q[s, a] = theirs
            return None
        ours = reference.explain(reference.recording.latest(1)[0])
        return self._difference(transition, ours, theirs, target, used, following)

    def _close(self, a: float, b: float) -> bool:
        return math.isclose(a, b, rel_tol=1e-4, abs_tol=1e-5)

    def _difference(
        self, transition: Transition, ours: Explanation, value: float, target: float, used: list[int], following: Any
    ) -> Difference:
        """Work out which target the user's rule must have had."""
        reward, entry = transition.reward, entry_name(self.task, transition.state, transition.action)
        rule, numbers, cause = "target", term(target), "Your target is none of the usual ones."
        if used and not (transition.terminated and self._close(target, reward)):
            best = following[used[0]] == following.max()
            pair = entry_name(self.task, transition.next_state, used[0])
            rule = "r + γ·" + (f"max Q({self.task.describe(transition.next_state)},·)" if best else pair)
            numbers = f"{term(reward)} + {term(self._gamma)}·{term(following[used[0]])}"
            cause = "You bootstrap from the best next action: that is Q-learning."
            if not best:
                cause = "You bootstrap from one next action that is not the best: that is Sarsa."
                cause = cause if self.rule != "sarsa" else "You bootstrap from one next action, and then take another."
        elif any(self._close(target, reward + value) for value in following):
            rule, numbers = "r + Q", f"{term(reward)} + {term(target - reward)}"
            cause = "The discount γ is missing from your target."
        if self._close(target, reward):
            rule, numbers, cause = "r", term(reward), "You do not bootstrap, though the episode goes on."
            if transition.truncated:
                cause = "You cut the bootstrap at a time-out. Only `terminated` ends the future; `truncated` does not."
        elif transition.terminated:
            cause = "The terminal mask is missing: you bootstrap past the end of the episode, where nothing follows."
        theirs = dataclasses.replace(
            ours,
            rule=f"{entry} ← {entry} + α·[ {rule} − {entry} ]",
            numbers=update_numbers(self.reference.recording.last_update(), numbers),
            result=value,
        )
        return Difference(theirs, ours, cause)
