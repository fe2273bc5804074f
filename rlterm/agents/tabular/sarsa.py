"""Sarsa: on-policy temporal-difference control (Sutton and Barto, section 6.4).

It chooses its next action before it learns, and learns from that one.
"""

from typing import NamedTuple

from rlterm.agents.tabular.table import QTable, TabularControl
from rlterm.core.compiled import compiled
from rlterm.core.tape import Tape


@compiled
class SarsaRule(NamedTuple):
    table: QTable

    def choose(self, S: int, tape: Tape) -> int:
        return self.table.epsilon_greedy(S, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        Q, α, γ = self.table.Q, self.table.step_size(S, A), self.table.gamma
        before = Q[S, A]

        A_next = self.table.policy.plan(Q[S_next], tape)
        bootstrap = 0.0 if terminated else Q[S_next, A_next]
        δ = R + γ * bootstrap - Q[S, A]
        Q[S, A] += α * δ

        tape.record(S, A, before, Q[S, A], α, δ, R, γ, bootstrap)


class Sarsa(TabularControl):
    target = "r", "γ·Q({s},{a})"

    def learner(self) -> SarsaRule:
        return SarsaRule(self.table())
