"""Expected Sarsa (Sutton and Barto, section 6.6).

It learns from Σ π(a|S')·Q(S', a), the average over what its ε-greedy policy might do next.
"""

from typing import NamedTuple

from rlterm.agents.tabular.table import QTable, TabularControl
from rlterm.core.compiled import compiled
from rlterm.core.tape import Tape


@compiled
class ExpectedSarsaRule(NamedTuple):
    table: QTable

    def choose(self, S: int, tape: Tape) -> int:
        return self.table.epsilon_greedy(S, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        Q, α, γ = self.table.Q, self.table.step_size(S, A), self.table.gamma
        before = Q[S, A]

        bootstrap = 0.0 if terminated else self.table.policy.expected(Q[S_next], tape.now.epsilon)
        δ = R + γ * bootstrap - Q[S, A]
        Q[S, A] += α * δ

        tape.record(S, A, before, Q[S, A], α, δ, R, γ, bootstrap)


class ExpectedSarsa(TabularControl):
    target = "r", "γ·Σπ·Q({s},·)"

    def learner(self) -> ExpectedSarsaRule:
        return ExpectedSarsaRule(self.table())
