"""Actor-critic, in one step or with traces (Sutton and Barto, section 13.5).

The critic's TD error tells the actor how its action went.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from rlterm.agents.linear import defaults
from rlterm.agents.linear.softmax import POLICY, PolicyGradient, PolicyGradientSettings, SoftmaxPolicy
from rlterm.agents.story import target_numbers
from rlterm.agents.traces import Traces, keep_traces, reindex
from rlterm.agents.vectors import Vector, add, dot
from rlterm.core.arrays import Array, State
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.settings import setting
from rlterm.core.tape import NO_ACTION, Tape
from rlterm.core.words import term
from rlterm.envs.task import Task


@compiled
class ActorCriticRule(NamedTuple):
    policy: SoftmaxPolicy
    w: Array
    alpha_value: float

    def choose(self, x: Vector, tape: Tape) -> int:
        return self.policy.draw_action(x, tape)

    def learn(self, x: Vector, A: int, R: float, x_next: Vector, terminated: bool, tape: Tape) -> None:
        π, w, α, γ = self.policy, self.w, self.policy.theta.step_size(tape), self.policy.theta.gamma

        v, bootstrap = dot(w, x), 0.0 if terminated else dot(w, x_next)
        δ = R + γ * bootstrap - v
        if π.theta.is_sound(δ, tape):
            add(w, self.alpha_value * δ, x)
            update = π.ascend_noted(α, γ ** (tape.now.t - 1), δ, x, A, tape)  # θ ← θ + α·γᵗ·δ·∇ln π(A|S)

            update.rewards, update.bootstrap = R, bootstrap
            π.theta.noted.target, π.theta.noted.estimate = R + γ * bootstrap, v
            tape.note_update(int(tape.now.state), NO_ACTION, v, dot(w, x), self.alpha_value, δ, R, γ, bootstrap)


@compiled
class TraceActorCriticRule(NamedTuple):
    policy: SoftmaxPolicy
    w: Array
    alpha_value: float
    trace: float
    z_theta: Traces
    z_w: Traces

    def choose(self, x: Vector, tape: Tape) -> int:
        return self.policy.draw_action(x, tape)

    def learn(self, x: Vector, A: int, R: float, x_next: Vector, terminated: bool, tape: Tape) -> None:
        π, w, α, γ = self.policy, self.w, self.policy.theta.step_size(tape), self.policy.theta.gamma
        γλ, before = γ * self.trace if tape.now.t > 1 else 0.0, π.pi[A]

        v, bootstrap = dot(w, x), 0.0 if terminated else dot(w, x_next)
        δ = R + γ * bootstrap - v
        if π.theta.is_sound(δ, tape):
            self.z_w.decay(γλ)
            self.z_w.accumulate(1.0, x, 0)
            self.z_theta.decay(γλ)
            for a in range(len(π.pi)):
                self.z_theta.accumulate(γ ** (tape.now.t - 1) * ((a == A) - π.pi[a]), x, a * len(w))
            add(w, self.alpha_value * δ, self.z_w.as_sparse(x))
            π.theta.descend(0, α * δ, self.z_theta.as_sparse(x))

            π.look(x)
            π.theta.noted.target, π.theta.noted.estimate, S = R + γ * bootstrap, v, int(tape.now.state)
            tape.record(S, A, before, π.pi[A], α, δ, R, γ, bootstrap).table = POLICY
            tape.note_update(S, NO_ACTION, v, dot(w, x), self.alpha_value, δ, R, γ, bootstrap)


@dataclass(frozen=True)
class ActorCriticSettings(PolicyGradientSettings):
    trace: float = setting(0.0, "λ: how much of each error reaches back to earlier steps", 0, 1, fixed=True)


class ActorCritic(PolicyGradient):
    settings_class = ActorCriticSettings

    def __init__(self, task: Task, settings: ActorCriticSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        sizes = {"trace": self.w.size, "value_trace": self.value_w.size} if settings.trace else {}
        self.traces = [keep_traces(self, size, name) for name, size in sizes.items()]

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return defaults.actor_critic(task)

    def learner(self) -> ActorCriticRule | TraceActorCriticRule:
        shared = self.softmax_policy(), self.value_w, self.settings.alpha_value
        return (
            TraceActorCriticRule(*shared, self.settings.trace, *self.traces)
            if self.traces
            else ActorCriticRule(*shared)
        )

    def restore(self, state: State) -> None:
        super().restore(state)
        for traces in self.traces:
            reindex(traces)

    def explain(self, row: Row) -> Explanation:
        goes_on = not row.step.terminated
        numbers = f"{target_numbers(row.update, goes_on)} − {term(row.step.estimate)}"
        return self.explanation(row, "r + γ·v(s') − v(s)" if goes_on else "r − v(s)", numbers, bool(self.traces))
