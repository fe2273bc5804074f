"""Q-learning: off-policy temporal-difference control (Sutton and Barto, section 6.5).

Loop for each step of each episode:
    Choose A from S, ε-greedily on Q
    Take A, observe R and S'
    Q(S, A) ← Q(S, A) + α·[R + γ·max Q(S', ·) − Q(S, A)]
    S ← S'
"""

from typing import NamedTuple

from rlterm.agents.tabular.control import Control, Table
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.tape import Tape


@compiled
class QLearningRule(NamedTuple):
    table: Table

    def choose(self, s: Array, tape: Tape) -> int:
        return self.table.explore.act(self.table.q[s[0]], tape)

    def learn(self, next_s: Array, tape: Tape) -> None:
        self.table.back_up(self.table.best(next_s[0]), tape)


class QLearning(Control):
    bootstrap = "max Q({s},·)"
    patience, recipe = 2, {"epsilon_end": 0.01, "alpha_visits": 500}

    def learner(self) -> QLearningRule:
        return QLearningRule(self.table())
