"""Double Q-learning (Sutton and Barto, section 6.7): one table picks the next action, and the other values it."""

from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.exploration import argmax
from rlterm.agents.tabular.table import QTable, TabularControl
from rlterm.agents.tabular.why import explain_updates
from rlterm.core.arrays import Array, read_only
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.tape import Tape


@compiled
class DoubleQRule(NamedTuple):
    table: QTable
    Q2: Array
    sums: Array  # scratch

    def choose(self, S: int, tape: Tape) -> int:
        for a in range(len(self.sums)):
            self.sums[a] = self.table.Q[S, a] + self.Q2[S, a]
        return self.table.policy.act(self.sums, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        rng, α, γ = self.table.policy.rng, self.table.step_size(S, A), self.table.gamma
        swapped = rng.uniform() < 0.5
        Q1, Q2 = (self.Q2, self.table.Q) if swapped else (self.table.Q, self.Q2)
        before = Q1[S, A]

        bootstrap = 0.0 if terminated else Q2[S_next, argmax(Q1[S_next], rng)[0]]
        δ = R + γ * bootstrap - Q1[S, A]
        Q1[S, A] += α * δ

        tape.record(S, A, before, Q1[S, A], α, δ, R, γ, bootstrap).table = swapped


class DoubleQLearning(TabularControl):
    """The two tables are `agent.q` and `agent.q2`. The session's `q` is their mean."""

    target = "r", "γ·{other}({{s}}, argmax {one})"
    patience, recipe = 4, {"epsilon_end": 0.02, "alpha_visits": 3000}

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.q2 = self.new_table("q2")

    def learner(self) -> DoubleQRule:
        return DoubleQRule(self.table(), self.q2, np.zeros(self.q.shape[1]))

    def values(self) -> Array:
        return read_only((self.q + self.q2) / 2)

    def explain(self, row: Row) -> Explanation:
        one, other = ("Q₂", "Q₁") if row.update.table else ("Q₁", "Q₂")
        return explain_updates(self.task, row, "r", self.target[1].format(one=one, other=other), one)
