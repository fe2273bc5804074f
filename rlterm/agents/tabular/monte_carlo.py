"""First-visit Monte Carlo control (Sutton and Barto, sections 5.3 and 5.4).

An episode that ran out of time has not ended, so there the return starts from the last state's estimate.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rlterm.agents.episode import Episode, keep_episode
from rlterm.agents.exploration import maximum
from rlterm.agents.tabular.table import QTable, TableSettings, TabularControl
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.recording import MANY_UPDATES, Layout
from rlterm.core.settings import setting
from rlterm.core.tape import Tape
from rlterm.envs.task import Task
from rlterm.envs.truth import live_states


@compiled
class MonteCarloRule(NamedTuple):
    table: QTable
    episode: Episode
    first_visit: Array  # [state, action] holds the t of its first visit, for those of the latest episode
    exploring_starts: bool

    def choose(self, S: int, tape: Tape) -> int:
        A = self.table.epsilon_greedy(S, tape)
        if self.exploring_starts and tape.now.t == 1:
            A, tape.now.choice = self.table.policy.pick(self.table.Q[S], 1.0)
        return A

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        episode, Q, γ = self.episode, self.table.Q, self.table.gamma
        T = episode.extend(S, A, R, tape)
        if not episode.is_over(tape):
            return
        for t in range(T - 1, -1, -1):
            self.first_visit[episode.step_at(t)[:2]] = t

        G = 0.0 if terminated else maximum(Q[S_next])
        for t in range(T - 1, -1, -1):
            S, A, R = episode.step_at(t)
            G = γ * G + R
            if t == self.first_visit[S, A]:
                α, before = self.table.step_size(S, A), Q[S, A]
                Q[S, A] += α * (G - Q[S, A])
                tape.record(S, A, before, Q[S, A], α, G - before, G, γ, 0.0)


@dataclass(frozen=True)
class MonteCarloSettings(TableSettings):
    exploring_starts: bool = setting(False, "begin each episode with a random state and action", fixed=True)


class MonteCarlo(TabularControl):
    settings_class = MonteCarloSettings
    layout = Layout(updates=MANY_UPDATES)
    target = "G", ""
    patience, recipe = 10, {"epsilon_end": 0.05, "alpha_visits": 30, "alpha_end": 0.0002}
    large_recipe: ClassVar[dict[str, Any]] = {**recipe, "epsilon": 0.1, "epsilon_end": 0.02, "alpha_end": 0.0005}

    def __init__(self, task: Task, settings: MonteCarloSettings, seed: int) -> None:
        super().__init__(task, settings, seed, live_states(task) if settings.exploring_starts else None)
        self.episode, self._first_visit = keep_episode(self), np.zeros(self.q.shape, np.int32)

    def learner(self) -> MonteCarloRule:
        return MonteCarloRule(self.table(), self.episode, self._first_visit, self.settings.exploring_starts)
