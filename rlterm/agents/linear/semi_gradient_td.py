"""Semi-gradient TD(λ) for prediction, and Sarsa(λ) for control (Sutton and Barto, sections 9.3, 10.1, 11.1 and 12.7).

The estimates are v(s) = wᵀx(s) and q(s, a) = w[a]ᵀx(s). With λ = 0, the trace z is simply x(S).
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rlterm.agents.linear import defaults
from rlterm.agents.linear.weights import CONTROL, GIVEN, Behaviour, Linear, LinearSettings, Weights
from rlterm.agents.parts import Parts
from rlterm.agents.policy import given_chances, importance_ratios, policy_setting
from rlterm.agents.traces import Traces, keep_traces, reindex
from rlterm.agents.vectors import Vector, dot
from rlterm.core.arrays import Array, State
from rlterm.core.compiled import compiled, kernel
from rlterm.core.errors import Error
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.settings import setting
from rlterm.core.tape import NO_ACTION, Tape
from rlterm.envs.task import Task


@compiled
class SemiGradientSarsaRule(NamedTuple):
    weights: Weights
    behaviour: Behaviour
    traces: Traces
    trace: float

    def choose(self, x: Vector, tape: Tape) -> int:
        return self.behaviour.action_for(x, tape)

    def learn(self, x: Vector, A: int, R: float, x_next: Vector, terminated: bool, tape: Tape) -> None:
        w, α, γ, λ = self.weights.w, self.weights.step_size(tape), self.weights.gamma, self.trace
        q, q_next = dot(w[A], x), self.behaviour.values
        self.behaviour.look(x_next)

        A_next = self.behaviour.policy.plan(q_next, tape)
        bootstrap = 0.0 if terminated else q_next[A_next]
        δ = R + γ * bootstrap - q
        if self.weights.is_sound(δ, tape):
            _descend(self.weights, α * δ, self.traces, γ * λ, x, A, tape)  # z ← γλz + x(S, A), and w ← w + αδz

            self.weights.noted.target = R + γ * bootstrap
            tape.record(int(tape.now.state), A, q, dot(w[A], x), α, δ, R, γ, bootstrap)


@compiled
class SemiGradientTDRule(NamedTuple):
    weights: Weights
    behaviour: Behaviour
    traces: Traces
    trace: float
    ratios: Array  # [state, action] holds π(a|s) / b(a|s), or nothing on-policy

    def choose(self, x: Vector, tape: Tape) -> int:
        return self.behaviour.action_for(x, tape)

    def learn(self, x: Vector, A: int, R: float, x_next: Vector, terminated: bool, tape: Tape) -> None:
        w, α, γ, λ = self.weights.w[0], self.weights.step_size(tape), self.weights.gamma, self.trace
        S, v = int(tape.now.state), dot(w, x)

        ρ = self.ratios[S, A] if len(self.ratios) else 1.0
        bootstrap = 0.0 if terminated else dot(w, x_next)
        δ = R + γ * bootstrap - v
        if self.weights.is_sound(δ, tape):
            _descend(self.weights, α * ρ * δ, self.traces, γ * λ, x, 0, tape)  # z ← γλz + x(S), and w ← w + αρδz
            if λ and ρ != 1:
                self.traces.decay(ρ)

            self.weights.noted.target = R + γ * bootstrap
            tape.record(S, NO_ACTION, v, dot(w, x), α, δ, R, γ, bootstrap).factor = ρ


@kernel
def _descend(weights: Weights, step: float, traces: Traces, decay: float, x: Vector, row: int, tape: Tape) -> None:
    traces.decay(decay if tape.now.t > 1 else 0.0)
    if decay:
        traces.accumulate(1.0, x, row * weights.w.shape[1])
    weights.descend(0 if decay else row, step, traces.as_sparse(x) if decay else x)


@dataclass(frozen=True)
class TDSettings(LinearSettings):
    trace: float = setting(0.0, "λ: how much of each error reaches back to earlier steps", 0, 1)
    behaviour: str = policy_setting("policy", "another policy to act by, which makes it off-policy TD")


class SemiGradientTD(Linear):
    settings_class = TDSettings

    def __init__(self, task: Task, settings: TDSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.traces, self._acted, self._ratios = keep_traces(self, self.w.size), self.given, self.given[:0]
        if settings.behaviour != "policy":
            if self.mode != GIVEN or not task.states:
                raise Error("behaviour needs discrete states, and a `policy` to predict.")
            self._acted = given_chances(task, settings.behaviour, settings.gamma, task.behaviour)
            self._ratios = importance_ratios(self.given, self._acted)

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return defaults.semi_gradient_td(task)

    def learner(self) -> SemiGradientSarsaRule | SemiGradientTDRule:
        shared = self.weights(), self.behaviour()._replace(given=self._acted), self.traces, self.settings.trace
        return SemiGradientSarsaRule(*shared) if self.mode == CONTROL else SemiGradientTDRule(*shared, self._ratios)

    def restore(self, state: State) -> None:
        super().restore(state)
        reindex(self.traces)

    def parts(self) -> Parts:
        parts = super().parts()
        return replace(parts, roles=parts.roles | {"behaviour": "behaviour"}) if len(self._ratios) else parts

    def explain(self, row: Row) -> Explanation:
        follows = "" if row.step.terminated else " + γ·q(s',a')" if self.mode == CONTROL else " + γ·v(s')"
        return self.explanation(row, f"r{follows}", bool(follows), "z" if self.settings.trace else "x(s)")
