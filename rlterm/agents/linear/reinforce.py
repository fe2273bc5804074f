"""REINFORCE, with or without a baseline (Sutton and Barto, sections 13.3 and 13.4).

An episode that ran out of time has not ended, so there the return starts from v of the last state.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.episode import Episode, keep_episode, waiting
from rlterm.agents.linear import defaults
from rlterm.agents.linear.features import Basis
from rlterm.agents.linear.softmax import PolicyGradient, PolicyGradientSettings, SoftmaxPolicy
from rlterm.agents.vectors import Vector, add, dot
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.settings import setting
from rlterm.core.tape import Tape
from rlterm.core.words import plural, term
from rlterm.envs.task import Task


@compiled
class ReinforceRule(NamedTuple):
    policy: SoftmaxPolicy
    w: Array
    alpha_value: float
    has_baseline: bool
    basis: Basis
    episode: Episode
    returns: Array  # scratch

    def choose(self, x: Vector, tape: Tape) -> int:
        return self.policy.draw_action(x, tape)

    def learn(self, x: Vector, A: int, R: float, x_next: Vector, terminated: bool, tape: Tape) -> None:
        episode, π, w, G = self.episode, self.policy, self.w, self.returns
        α, γ = π.theta.step_size(tape), π.theta.gamma
        T = episode.extend(x.observation, A, R, tape)
        if not episode.is_over(tape):
            return

        G[T] = 0.0 if terminated else dot(w, x_next)
        for t in range(T - 1, -1, -1):
            G[t] = episode.rewards[t] + γ * G[t + 1]
        discount = 1.0  # γᵗ
        for t in range(T):
            x, A = self.basis.encode(episode.observations[t]), episode.actions[t]
            v = dot(w, x)
            δ = G[t] - v if self.has_baseline else G[t]
            if not π.theta.is_sound(G[t] - v, tape):
                return
            add(w, self.alpha_value * (G[t] - v), x)
            if t:
                π.ascend(α * discount * δ, x, A)
            else:  # the same, with the first of the updates written down
                π.ascend_noted(α, discount, δ, x, A, tape).rewards = π.theta.noted.target = G[t]
                π.theta.noted.estimate = G[t] - δ
            discount *= γ
        tape.now.updates = T


@dataclass(frozen=True)
class ReinforceSettings(PolicyGradientSettings):
    baseline: bool = setting(True, "take the state's learned value from each return")


class Reinforce(PolicyGradient):
    settings_class = ReinforceSettings

    def __init__(self, task: Task, settings: ReinforceSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.episode, self._returns = keep_episode(self), np.zeros(task.limit + 1)

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return defaults.reinforce(task)

    def learner(self) -> ReinforceRule:
        s = self.settings
        value = self.value_w, s.alpha_value, s.baseline
        return ReinforceRule(self.softmax_policy(), *value, self.features.basis, self.episode, self._returns)

    def explain(self, row: Row) -> Explanation:
        step = row.step
        if not (step.terminated or step.truncated):
            return waiting(self.task, step, "REINFORCE waits for the end")
        error = (
            ("G − v(s)", f"{term(step.target)} − {term(step.estimate)}") if step.estimate else ("G", term(step.target))
        )
        told = self.explanation(row, *error)
        return replace(told, story=f"{told.story}: {plural(int(step.updates), 'update')}, the first")
