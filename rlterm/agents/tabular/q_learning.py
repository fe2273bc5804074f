"""Q-learning: off-policy temporal-difference control (Sutton and Barto, section 6.5).

It learns from the best action of the next state, whichever it goes on to take.
"""

from typing import NamedTuple

from rlterm.agents.exploration import maximum
from rlterm.agents.tabular.table import QTable, TabularControl
from rlterm.core.compiled import compiled
from rlterm.core.tape import Tape


@compiled
class QLearningRule(NamedTuple):
    table: QTable

    def choose(self, S: int, tape: Tape) -> int:
        return self.table.epsilon_greedy(S, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        Q, α, γ = self.table.Q, self.table.step_size(S, A), self.table.gamma
        before = Q[S, A]

        bootstrap = 0.0 if terminated else maximum(Q[S_next])
        δ = R + γ * bootstrap - Q[S, A]
        Q[S, A] += α * δ

        tape.record(S, A, before, Q[S, A], α, δ, R, γ, bootstrap)


class QLearning(TabularControl):
    target = "r", "γ·max Q({s},·)"
    patience, recipe = 2, {"epsilon_end": 0.01, "alpha_visits": 500}

    def learner(self) -> QLearningRule:
        return QLearningRule(self.table())
