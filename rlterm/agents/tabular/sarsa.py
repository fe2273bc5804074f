"""Sarsa: on-policy temporal-difference control (Sutton and Barto, section 6.4).

Loop for each step of each episode:
    Take A, observe R and S'
    Choose A' from S', ε-greedily on Q
    Q(S, A) ← Q(S, A) + α·[R + γ·Q(S', A') − Q(S, A)]
    S ← S', A ← A'
"""

from typing import NamedTuple

from rlterm.agents.exploration import PLAN
from rlterm.agents.tabular.control import Control, Table
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.tape import Tape


@compiled
class SarsaRule(NamedTuple):
    table: Table

    def choose(self, s: Array, tape: Tape) -> int:
        return self.table.explore.act_as_planned(self.table.q[s[0]], tape)

    def learn(self, next_s: Array, tape: Tape) -> None:
        values = self.table.q[next_s[0]]
        self.table.back_up(values[self.table.explore.plan(values, tape)], tape)


class Sarsa(Control):
    bootstrap = "Q({s},{a})"
    own_operands = PLAN

    def learner(self) -> SarsaRule:
        return SarsaRule(self.table())
