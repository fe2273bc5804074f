"""Semi-gradient dynamic programming (Sutton and Barto, section 11.2), which can diverge with no sampling at all.

A step is one sweep: every state's expected TD error under a given policy moves w at once.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.linear import defaults
from rlterm.agents.linear.features import Basis
from rlterm.agents.linear.weights import COLUMNS, OnFeatures, StepSizeSettings, Weights
from rlterm.agents.parts import Parts, Tables
from rlterm.agents.planning.sweeps import require_model
from rlterm.agents.policy import GivenPolicy, Policy, given_chances, policy_setting
from rlterm.agents.vectors import Vector, add, dot
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.recording import Layout, Row
from rlterm.core.tape import NO_ACTION, Tape
from rlterm.core.words import term
from rlterm.envs.model import Model
from rlterm.envs.task import Task
from rlterm.envs.truth import live_states


@compiled
class SemiGradientDPRule(NamedTuple):
    weights: Weights
    basis: Basis
    model: Model
    pi: Array
    states: Array  # [i, 0] holds each that can be acted in
    v: Array  # scratch, like the next
    gradient: Vector

    def sweep(self, tape: Tape) -> None:
        w, v, π, α, γ = self.weights.w[0], self.v, self.pi, self.weights.step_size(tape), self.weights.gamma
        for state in self.states:
            v[state[0]] = dot(w, self.basis.encode(state))
        self.gradient.x[:], largest = 0.0, 0.0
        for state in self.states:
            s, target = state[0], 0.0
            for a in range(π.shape[1]):
                target += π[s, a] * self.model.backup(s, a, v, γ)
            add(self.gradient.x, (target - v[s]) / len(self.states), self.basis.encode(state))
            largest = max(largest, abs(target - v[s]))
        if self.weights.is_sound(largest, tape):
            self.weights.descend(0, α, self.gradient)  # w ← w + α/|S|·Σ δ(s)·x(s)

            noted = self.weights.noted
            tape.record(0, NO_ACTION, noted.weight_before, noted.weight_after, α, largest, 0.0, γ, 0.0)

    def sweeps(self, count: int, tape: Tape) -> None:
        for _ in range(count):
            tape.begin()
            self.sweep(tape)
            tape.now.terminated = True
            if tape.commit():
                break


@dataclass(frozen=True)
class SemiGradientDPSettings(StepSizeSettings):
    policy: str = policy_setting("random", "the policy to evaluate")


class SemiGradientDP(OnFeatures):
    settings_class = SemiGradientDPSettings
    layout = Layout(COLUMNS, unit="sweep", lap="sweep", lap_length=1)

    def __init__(self, task: Task, settings: SemiGradientDPSettings, seed: int) -> None:
        super().__init__(task, settings, seed, 1)
        self.given = given_chances(task, settings.policy, settings.gamma)

    @classmethod
    def accept(cls, task: Task) -> Task:
        return require_model(task)

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return defaults.semi_gradient_dp(task)

    def learner(self) -> SemiGradientDPRule:
        task, size = self.task, self.features.size
        assert task.model is not None
        states, gradient = live_states(task).reshape(-1, 1).copy(), Vector(np.arange(size), np.zeros(size), np.zeros(0))
        scratch = np.zeros(task.states + 1), gradient
        return SemiGradientDPRule(self.weights(), self.features.basis, task.model, self.given, states, *scratch)

    def advance(self, steps: int, action: Any = None) -> None:
        self.learner().sweeps(steps, self.tape)

    def policy(self, latest: bool = False) -> Policy:
        return GivenPolicy(self.task, self.given, self.seed)

    def explain(self, row: Row) -> Explanation:
        step, update = row.step, row.update
        story = f"Sweep {step.step:,.0f}: the largest expected TD error was {update.td_error:.3g}"
        if not len(row.updates):
            return Explanation(f"Sweep {step.step:,.0f}: no update, since an error was past all reason")
        rule = f"w ← w + α·mean over s of δ(s)·x(s)   for w[{self.linear_weights().name(int(step.weight))}]:"
        numbers = f"{term(step.weight_before)} + {term(update.alpha, 3)}·{term(step.weight_gradient)}"
        return Explanation(story, rule, numbers, step.weight_after)

    def parts(self) -> Parts:
        here = int(self.world.observation[0])
        return replace(
            super().parts(),
            tables=lambda: Tables(here=here, own_v=self.over_states(self.outputs)[:, 0], predicted=self.given),
            others=[self.linear_weights()],
            curves=("distance", "error"),
            parameters=lambda: {"w": self.w},
            acts=False,
            roles={"discount": "gamma", "step size": "alpha"},
        )
