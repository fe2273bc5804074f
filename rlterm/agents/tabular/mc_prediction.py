"""First-visit Monte Carlo prediction (Sutton and Barto, section 5.1).

An episode that ran out of time has not ended, so there the return starts from the last state's estimate.
"""

from dataclasses import dataclass
from typing import NamedTuple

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
class MonteCarloPredictionRule(NamedTuple):
    table: VTable
    episode: Episode
    first_visit: Array  # [state] holds the t of its first visit, for those of the latest episode
    every_visit: bool

    def choose(self, S: int, tape: Tape) -> int:
        return self.table.follow_policy(S, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        episode, V, γ = self.episode, self.table.V, self.table.gamma
        T = episode.extend(S, A, R, tape)
        if not episode.is_over(tape):
            return
        for t in range(T - 1, -1, -1):
            self.first_visit[episode.step_at(t)[0]] = t

        G = 0.0 if terminated else V[S_next]
        for t in range(T - 1, -1, -1):
            S, _, R = episode.step_at(t)
            G = γ * G + R
            if t == self.first_visit[S] or self.every_visit:
                α, before = self.table.step_size(S), V[S]
                V[S] += α * (G - V[S])
                tape.record(S, NO_ACTION, before, V[S], α, G - before, G, γ, 0.0)


@dataclass(frozen=True)
class MonteCarloPredictionSettings(PredictionSettings):
    every_visit: bool = setting(False, "learn from each visit to a state, and not only from an episode's first")


class MonteCarloPrediction(TabularPrediction):
    settings_class = MonteCarloPredictionSettings
    layout = Layout(updates=MANY_UPDATES)
    target = "G", ""

    def __init__(self, task: Task, settings: PredictionSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.episode, self._first_visit = keep_episode(self), np.zeros(task.states, np.int32)

    def learner(self) -> MonteCarloPredictionRule:
        return MonteCarloPredictionRule(self.table(), self.episode, self._first_visit, self.settings.every_visit)
