"""What the policy gradient methods share (Sutton and Barto, chapter 13).

The policy is π(a|s) = softmax of θ[a]ᵀx(s), and the learned baseline or critic is v(s) = wᵀx(s).
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rlterm.agents.exploration import follow, softmax
from rlterm.agents.linear.weights import COLUMNS, GreedyOnWeights, OnFeatures, StepSizeSettings, Weights
from rlterm.agents.parts import Parts, Tables
from rlterm.agents.policy import GivenPolicy, Policy, TablePolicy
from rlterm.agents.story import story
from rlterm.agents.vectors import Vector, add, dot
from rlterm.core.arrays import Array, read_only
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.random import Random
from rlterm.core.recording import Layout, Row
from rlterm.core.settings import setting
from rlterm.core.tape import CURVES, Tape
from rlterm.core.words import number, term
from rlterm.envs.task import Task

POLICY = 1  # the `table` of its updates
_ENTROPY = len(CURVES)


@dataclass(frozen=True)
class PolicyGradientSettings(StepSizeSettings):
    alpha_value: float = setting(0.01, "step size of the state values", 0, 10)
    greedy: bool = setting(True, "when not learning, take the likeliest action, and do not draw one")


@compiled
class SoftmaxPolicy(NamedTuple):
    theta: Weights
    rng: Random
    barred: Array  # [state, action] holds −∞ where it is not allowed, and 0 elsewhere; or nothing
    visits: Array
    pi: Array  # scratch

    def look(self, x: Vector) -> None:
        """Put π(·|s) in `pi`."""
        for a in range(len(self.pi)):
            self.pi[a] = dot(self.theta.w[a], x) + (self.barred[int(x.observation[0]), a] if len(self.barred) else 0.0)
        softmax(self.pi, self.pi)

    def draw_action(self, x: Vector, tape: Tape) -> int:
        self.look(x)
        if len(self.visits):
            self.visits[int(x.observation[0])] += 1
        A = follow(self.pi, self.rng, tape)
        tape.plot(_ENTROPY, -np.log(self.pi[A]))  # whose mean is the entropy
        return A

    def ascend(self, step: float, x: Vector, A: int) -> None:
        """θ ← θ + step·∇ln π(A|s), which for each action a is (1 if a is A, else 0, less π(a|s))·x(s)."""
        self.look(x)
        for a in range(len(self.pi)):
            add(self.theta.w[a], step * ((a == A) - self.pi[a]), x)

    def ascend_noted(self, α: float, weight: float, δ: float, x: Vector, A: int, tape: Tape) -> Any:
        """The same by α·weight·δ, as an update of π(A|s) on the tape."""
        self.look(x)
        before = self.pi[A]
        for a in range(len(self.pi)):
            if a != A:
                add(self.theta.w[a], -α * weight * δ * self.pi[a], x)
        self.theta.descend(A, α * weight * δ * (1 - before), x)
        self.look(x)
        update = tape.record(int(x.observation[0]), A, before, self.pi[A], α, δ, 0.0, self.theta.gamma, 0.0)
        update.table, update.factor = POLICY, weight
        return update


class PolicyGradient(OnFeatures):
    """`w` holds θ, and `value_w` the weights of v."""

    settings_class: ClassVar[type[PolicyGradientSettings]] = PolicyGradientSettings
    layout = Layout((*COLUMNS, "estimate"), ("entropy",), updates=2)

    def __init__(self, task: Task, settings: PolicyGradientSettings, seed: int) -> None:
        super().__init__(task, settings, seed, len(task.actions))
        self.value_w = self.keep("value_w", np.zeros(self.features.size))
        self._barred = np.zeros((0, 0)) if task.allowed is None else np.where(task.allowed, 0.0, -np.inf)

    def softmax_policy(self) -> SoftmaxPolicy:
        return SoftmaxPolicy(self.weights(), self.rng, self._barred, self.visits, np.zeros(len(self.w)))

    def outputs(self, observations: Array, theta: Array | None = None) -> Array:
        """π(·|s)"""
        preferences = self.features.values(self.w if theta is None else theta, observations)
        if len(self._barred):
            preferences += self._barred[observations[:, 0]]
        odds = np.exp(preferences - preferences.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def policy(self, latest: bool = False) -> Policy:
        task, chances = self.task, partial(self.outputs, theta=self.w.copy())
        if not task.states:
            seed = None if self.settings.greedy else self.seed
            return Policy(task, lambda observation: chances(task.encode(observation)[None])[0], draws=seed)
        pi = self.over_states(chances)
        return TablePolicy(task, pi) if self.settings.greedy else GivenPolicy(task, pi, self.seed, "learned policy")

    def tables(self) -> Tables:
        v = read_only(self.over_states(partial(self.features.values, self.value_w[None]))[:, 0])
        return Tables(
            here=int(self.world.observation[0]), own_v=v, visits=self.visits, pi=self.over_states(self.outputs)
        )

    def parts(self) -> Parts:
        plays = self.settings.greedy and not len(self._barred)
        return replace(
            super().parts(),
            action_values=lambda: self.outputs(self.world.observation[None])[0],
            action_title="π(·|s)",
            tables=self.tables if self.task.states else None,
            others=[self.linear_weights()],
            curves=("return", "entropy", "error"),
            labels={"error": "advantage size"},
            greedy_return=(lambda steps: self.trial(GreedyOnWeights(self.features.basis, self.w), steps))
            if plays
            else None,
            parameters=lambda: {"w": self.w, "value_w": self.value_w},
            roles={"discount": "gamma", "step size": "alpha"},
        )

    def explanation(self, row: Row, error: str, error_numbers: str, traced: bool = False) -> Explanation:
        """The update of the weight that moved most, then what that did to the policy."""
        step, update, task = row.step, row.update, self.task
        if not len(row.updates):
            return Explanation(story(task, step), notes=["No update: the error was past all reason."])
        state = task.describe(int(update.updated_state)) if task.states else "s"
        pi, name = f"π({task.actions.label(int(update.updated_action))}|{state})", self.linear_weights().name
        size = f"{term(update.alpha, 3)}·{term(update.factor, 4)}"
        slope = f"[ 1 − {term(update.before, 4)} ]·{term(step.weight_gradient, 4)}"
        rule = f"α·γᵗ·[ {error} ]·∇ln {pi}"
        if traced:
            rule, size, slope = f"α·[ {error} ]·z", term(update.alpha, 3), term(step.weight_gradient, 4)
        return Explanation(
            story(task, step),
            f"θ ← θ + {rule}   for θ[{name(int(step.weight))}]:",
            f"{term(step.weight_before)} + {size}·[ {error_numbers} ]·{slope}",
            step.weight_after,
            notes=[f"{pi} {number(update.before, 4)} → {number(update.after, 4)}, δ {update.td_error:+.3g}"],
        )
