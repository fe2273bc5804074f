"""Policy iteration (Sutton and Barto, section 4.3): evaluate the policy for some sweeps, improve it, and repeat."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rlterm.agents.parts import Tables
from rlterm.agents.planning.sweeps import IMPROVING, Lookahead, Planner, SweepSettings
from rlterm.core.compiled import compiled
from rlterm.core.settings import setting
from rlterm.core.tape import Tape


@compiled
class PolicyIterationRule(NamedTuple):
    look: Lookahead
    progress: Any  # its `evaluated` counts the sweeps since the last improvement
    evaluations: int

    def is_improving(self) -> bool:
        return bool(self.progress.evaluated >= self.evaluations)

    def back_up(self, s: int) -> tuple[int, float]:
        π = self.look.pi
        if self.is_improving():
            return self.look.greedy(s)  # π(s) ← argmax over a of q(s, a)
        return π[s], self.look.q(s, π[s])  # V(s) ← q(s, π(s))

    def is_done(self, Δ: float) -> bool:
        """The policy is stable once an improvement changes no value."""
        settled = self.look.theta > Δ
        if not self.is_improving():
            self.progress.evaluated = self.evaluations if settled else self.progress.evaluated + 1
            return False
        if not settled:
            self.progress.evaluated = 0
        return settled

    def note(self, s: int, a: int, before: float, after: float, tape: Tape) -> None:
        tape.extra[IMPROVING] = self.is_improving()
        self.look.note_backup(s, a, before, after, tape)


@dataclass(frozen=True)
class PolicyIterationSettings(SweepSettings):
    evaluations: int = setting(20, "the most evaluation sweeps between two improvements", 1, 10**9)


class PolicyIteration(Planner):
    settings_class = PolicyIterationSettings

    def rule(self, look: Lookahead) -> PolicyIterationRule:
        return PolicyIterationRule(look, self.progress, self.settings.evaluations)

    def tables(self) -> Tables:
        return replace(super().tables(), arrows=self.pi)
