"""Iterative policy evaluation (Sutton and Barto, section 4.1): the values of a given policy."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from rlterm.agents.parts import Tables
from rlterm.agents.planning.sweeps import FIRST_TERM, MOST_TERMS, Lookahead, Planner, SweepSettings
from rlterm.agents.policy import GivenPolicy, Policy, given_chances, policy_setting
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.tape import NO_ACTION, Tape
from rlterm.core.words import number, term
from rlterm.envs.task import Task


@compiled
class PolicyEvaluationRule(NamedTuple):
    look: Lookahead
    given: Array

    def back_up(self, s: int) -> tuple[int, float]:
        """V(s) ← Σ π(a|s)·q(s, a), where q(s, a) = Σ p(s', r | s, a)·[r + γ·V(s')]"""
        π, value = self.given[s], 0.0
        best = self.look.greedy(s)[0]  # which works out every q(s, a)
        for a in range(len(π)):
            value += π[a] * self.look.Q[s, a] if π[a] else 0.0
        return best, value

    def is_done(self, Δ: float) -> bool:
        return self.look.theta > Δ

    def note(self, s: int, a: int, before: float, after: float, tape: Tape) -> None:
        for k in range(min(self.given.shape[1], MOST_TERMS)):
            tape.extra[FIRST_TERM + k] = self.look.Q[s, k] if self.given[s, k] else 0.0
        tape.note_update(s, NO_ACTION, before, after, 1.0, after - before, 0.0, self.look.gamma, after)


@dataclass(frozen=True)
class PolicyEvaluationSettings(SweepSettings):
    policy: str = policy_setting("random", "the policy to evaluate")


class PolicyEvaluation(Planner):
    settings_class = PolicyEvaluationSettings

    def __init__(self, task: Task, settings: PolicyEvaluationSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.given = given_chances(task, settings.policy, settings.gamma)

    def rule(self, look: Lookahead) -> PolicyEvaluationRule:
        return PolicyEvaluationRule(look, self.given)

    def policy(self, latest: bool = False) -> Policy:
        return GivenPolicy(self.task, self.given, self.seed)

    def tables(self) -> Tables:
        return replace(super().tables(), predicted=self.given)

    def explain(self, row: Row) -> Explanation:
        step, update, name = row.step, row.update, self.task.describe(int(row.step.state))
        chances, numbers = self.given[int(step.state)], term(update.after)
        if len(chances) <= MOST_TERMS:
            numbers = " + ".join(f"{term(p, 4)}·{term(step[f'v{a}'], 4)}" for a, p in enumerate(chances) if p)
        story = f"Sweep {step.episode:,.0f}, state {name}: V was {number(update.before, 4)}"
        return Explanation(story, f"V({name}) ← Σ π(a|{name})·[ r + γ·Σ p·V(s') ]", numbers, update.after)
