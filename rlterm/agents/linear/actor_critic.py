"""One-step actor-critic (Sutton and Barto, section 13.5): the critic's TD error tells the actor how its action went."""

from typing import Any, NamedTuple

from rlterm.agents.linear import defaults
from rlterm.agents.linear.features import Vector, add, dot
from rlterm.agents.linear.softmax import PolicyGradient, SoftmaxPolicy
from rlterm.agents.story import target_numbers
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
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


class ActorCritic(PolicyGradient):
    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return defaults.actor_critic(task)

    def learner(self) -> ActorCriticRule:
        return ActorCriticRule(self.softmax_policy(), self.value_w, self.settings.alpha_value)

    def explain(self, row: Row) -> Explanation:
        goes_on = not row.step.terminated
        error = f"r{' + γ·v(s′)' * goes_on} − v(s)".replace("′", "'")
        return self.explanation(row, error, f"{target_numbers(row.update, goes_on)} − {term(row.step.estimate)}")
