"""Upper-confidence-bound action selection (Sutton and Barto, section 2.7): the arm that could be the best."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.bandit.arms import BanditAgent, Estimates, EstimateSettings
from rlterm.agents.exploration import argmax, maximum
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.random import Random
from rlterm.core.recording import Layout, Row
from rlterm.core.settings import setting
from rlterm.core.tape import EXPLORING, GREEDY, Tape
from rlterm.core.words import number, term


@compiled
class UCBRule(NamedTuple):
    arms: Estimates
    weight: float
    rng: Random
    bounds: Array  # scratch
    noted: Any

    def choose(self, S: int, tape: Tape) -> int:
        Q, N, c, t = self.arms.Q, self.arms.N, self.weight, tape.now.step
        for a in range(len(Q)):
            self.bounds[a] = Q[a] + c * math.sqrt(math.log(t) / N[a]) if N[a] else math.inf
        A = argmax(self.bounds, self.rng)[0]
        tape.now.choice = GREEDY if Q[A] == maximum(Q) else EXPLORING
        return A

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        noted = self.noted
        noted.c, noted.pulls, noted.bound = self.weight, self.arms.N[A], self.bounds[A] if self.arms.N[A] else 0.0
        Q, α = self.arms.Q, self.arms.step_size(A)
        before = Q[A]

        Q[A] += α * (R - Q[A])

        tape.record(S, A, before, Q[A], α, R - before, R, 0.0, 0.0)


@dataclass(frozen=True)
class UCBSettings(EstimateSettings):
    c: float = setting(2.0, "weight of the bonus for arms seldom pulled", 0, 1e9)


class UCB(BanditAgent):
    settings_class = UCBSettings
    layout = Layout(("c", "pulls", "bound"))

    def learner(self) -> UCBRule:
        return UCBRule(self.estimates(), self.settings.c, self.rng, np.zeros(self.q.size), self.recording.own())

    def explain(self, row: Row) -> Explanation:
        step, note = row.step, "It had never been pulled, so its bound was infinite."
        if step.pulls:
            terms = f"{term(row.update.before, 3)} + {number(step.c)}·√(ln {step.step:.0f} / {step.pulls:.0f})"
            note = f"Its bound was Q + c·√(ln t / N) = {terms} = {number(step.bound, 4)}"
        return replace(super().explain(row), notes=[note])
