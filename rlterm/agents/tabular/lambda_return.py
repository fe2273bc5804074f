"""The off-line λ-return algorithm (Sutton and Barto, section 12.1): between TD(0), at λ = 0, and Monte Carlo, at 1."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.episode import Episode, keep_episode
from rlterm.agents.tabular.prediction import PredictionSettings, TabularPrediction, VTable
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.recording import MANY_UPDATES, Layout
from rlterm.core.settings import setting
from rlterm.core.tape import NO_ACTION, Tape
from rlterm.envs.task import Task


@compiled
class LambdaReturnRule(NamedTuple):
    table: VTable
    episode: Episode
    trace: float
    returns: Array  # scratch

    def choose(self, S: int, tape: Tape) -> int:
        return self.table.follow_policy(S, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        episode, V, G, γ, λ = self.episode, self.table.V, self.returns, self.table.gamma, self.trace
        T = episode.extend(S, A, R, tape)
        if not episode.is_over(tape):
            return

        follows = 0.0 if terminated else V[S_next]
        for t in range(T - 1, -1, -1):
            S, _, R = episode.step_at(t)
            G[t] = R + γ * follows
            follows = (1 - λ) * V[S] + λ * G[t]
        for t in range(T):
            S, _, _ = episode.step_at(t)
            α, before = self.table.step_size(S), V[S]
            V[S] += α * (G[t] - V[S])
            tape.record(S, NO_ACTION, before, V[S], α, G[t] - before, G[t], γ, 0.0)


@dataclass(frozen=True)
class LambdaReturnSettings(PredictionSettings):
    trace: float = setting(0.8, "λ: how far the return follows the real rewards", 0, 1)


class LambdaReturn(TabularPrediction):
    settings_class = LambdaReturnSettings
    layout = Layout(updates=MANY_UPDATES)
    target = "Gλ", ""

    def __init__(self, task: Task, settings: LambdaReturnSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.episode, self._returns = keep_episode(self), np.zeros(task.limit)

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return super().defaults(task) | {"alpha": 0.2, "alpha_end": 0, "alpha_visits": 200}

    def learner(self) -> LambdaReturnRule:
        return LambdaReturnRule(self.table(), self.episode, self.settings.trace, self._returns)
