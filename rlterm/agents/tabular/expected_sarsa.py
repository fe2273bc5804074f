"""Expected Sarsa (Sutton and Barto, section 6.6): the target averages over the ε-greedy policy.

Q(S, A) ← Q(S, A) + α·[R + γ·Σ π(a | S')·Q(S', a) − Q(S, A)]
"""

from typing import NamedTuple

from rlterm.agents.tabular.control import Control, Table
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.tape import Tape


@compiled
class ExpectedSarsaRule(NamedTuple):
    table: Table

    def choose(self, s: Array, tape: Tape) -> int:
        return self.table.explore.act(self.table.q[s[0]], tape)

    def learn(self, next_s: Array, tape: Tape) -> None:
        values, epsilon, total = self.table.q[next_s[0]], tape.now.epsilon, 0.0
        for a in range(len(values)):
            total += values[a]
        self.table.back_up(epsilon * total / len(values) + (1 - epsilon) * self.table.best(next_s[0]), tape)


class ExpectedSarsa(Control):
    bootstrap = "Σπ·Q({s},·)"

    def learner(self) -> ExpectedSarsaRule:
        return ExpectedSarsaRule(self.table())
