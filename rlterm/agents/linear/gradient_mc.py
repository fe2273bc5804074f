"""Gradient Monte Carlo (Sutton and Barto, section 9.3), for prediction and for control.

The estimate is q(s, a) = w[a]ᵀx(s), or for prediction, with a single row of weights, v(s) = wᵀx(s).
An episode that ran out of time has not ended, so there the return starts from the last state's estimate.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from rlterm.agents.episode import Episode, keep_episode, waiting
from rlterm.agents.linear import defaults
from rlterm.agents.linear.features import Basis
from rlterm.agents.linear.weights import CONTROL, Behaviour, Linear, LinearSettings, Weights
from rlterm.agents.parts import Parts
from rlterm.agents.vectors import Vector, add, best_value, dot
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.tape import NO_ACTION, Tape
from rlterm.core.words import plural
from rlterm.envs.task import Task


@compiled
class GradientMCRule(NamedTuple):
    weights: Weights
    behaviour: Behaviour
    basis: Basis
    episode: Episode

    def choose(self, x: Vector, tape: Tape) -> int:
        return self.behaviour.action_for(x, tape)

    def learn(self, x: Vector, A: int, R: float, x_next: Vector, terminated: bool, tape: Tape) -> None:
        episode, w, α, γ = self.episode, self.weights.w, self.weights.step_size(tape), self.weights.gamma
        T, control = episode.extend(x.observation, A, R, tape), self.behaviour.mode == CONTROL
        if not episode.is_over(tape):
            return

        G = 0.0 if terminated else best_value(w, x_next)[1]
        for t in range(T - 1, -1, -1):
            x, A = self.basis.encode(episode.observations[t]), episode.actions[t] if control else 0
            G = γ * G + episode.rewards[t]
            q = dot(w[A], x)
            if not self.weights.is_sound(G - q, tape):
                return
            if t:
                add(w[A], α * (G - q), x)
            else:  # the same, with the last of the updates written down
                self.weights.descend(A, α * (G - q), x)
                self.weights.noted.target, S = G, int(x.observation[0])
                tape.record(S, A if control else NO_ACTION, q, dot(w[A], x), α, G - q, G, γ, 0.0)
        tape.now.updates = T


class GradientMC(Linear):
    def __init__(self, task: Task, settings: LinearSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.episode = keep_episode(self)

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return defaults.gradient_mc(task)

    def learner(self) -> GradientMCRule:
        return GradientMCRule(self.weights(), self.behaviour(), self.features.basis, self.episode)

    def parts(self) -> Parts:
        return replace(super().parts(), labels={"error": "error"})

    def explain(self, row: Row) -> Explanation:
        if not (row.step.terminated or row.step.truncated):
            return waiting(self.task, row.step)
        told = self.explanation(row, "G", False, "x(s)")
        return replace(told, story=f"{told.story}: {plural(int(row.step.updates), 'update')}, the last")
