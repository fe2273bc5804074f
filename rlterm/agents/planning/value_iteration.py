"""Value iteration (Sutton and Barto, section 4.4): every backup takes the best action."""

from typing import NamedTuple

from rlterm.agents.planning.sweeps import IMPROVING, Lookahead, Planner
from rlterm.core.compiled import compiled
from rlterm.core.tape import Tape


@compiled
class ValueIterationRule(NamedTuple):
    look: Lookahead

    def back_up(self, s: int) -> tuple[int, float]:
        """V(s) ← max over a of q(s, a), where q(s, a) = Σ p(s', r | s, a)·[r + γ·V(s')]"""
        return self.look.greedy(s)

    def is_done(self, Δ: float) -> bool:
        return self.look.theta > Δ

    def note(self, s: int, a: int, before: float, after: float, tape: Tape) -> None:
        tape.extra[IMPROVING] = True
        self.look.note_backup(s, a, before, after, tape)


class ValueIteration(Planner):
    def rule(self, look: Lookahead) -> ValueIterationRule:
        return ValueIterationRule(look)
