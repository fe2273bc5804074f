"""n-step Sarsa (Sutton and Barto, section 7.2): each step updates the pair that was taken n steps ago."""

from dataclasses import dataclass
from typing import NamedTuple

from rlterm.agents.episode import Episode, keep_episode
from rlterm.agents.tabular.table import QTable, TableSettings, TabularControl
from rlterm.agents.tabular.why import explain_n_steps
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.recording import MANY_UPDATES, Layout, Row
from rlterm.core.settings import setting
from rlterm.core.tape import Tape
from rlterm.envs.task import Task


@compiled
class NStepSarsaRule(NamedTuple):
    table: QTable
    episode: Episode
    n: int

    def choose(self, S: int, tape: Tape) -> int:
        return self.table.epsilon_greedy(S, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        episode, Q, γ = self.episode, self.table.Q, self.table.gamma
        T = episode.extend(S, A, R, tape)
        A_next = self.table.policy.plan(Q[S_next], tape)
        for τ in episode.due(T, self.n, tape):
            S, A, _ = episode.step_at(τ)
            α, before = self.table.step_size(S, A), Q[S, A]

            rewards, discount = episode.discounted_rewards(τ, T, γ)
            bootstrap = 0.0 if terminated else Q[S_next, A_next]
            δ = rewards + discount * bootstrap - Q[S, A]
            Q[S, A] += α * δ

            tape.record(S, A, before, Q[S, A], α, δ, rewards, discount, bootstrap)


@dataclass(frozen=True)
class NStepSettings(TableSettings):
    n_step: int = setting(4, "rewards summed before the bootstrap", 1, 10**6, fixed=True)


class NStepSarsa(TabularControl):
    settings_class = NStepSettings
    target = "r", "γ·Q({s},{a})"
    recipe = {"epsilon_end": 0.01, "alpha_visits": 1000}  # noqa: RUF012

    def __init__(self, task: Task, settings: NStepSettings, seed: int) -> None:
        self.layout = Layout(updates=min(settings.n_step, MANY_UPDATES))
        super().__init__(task, settings, seed)
        self.episode = keep_episode(self)

    def learner(self) -> NStepSarsaRule:
        return NStepSarsaRule(self.table(), self.episode, self.settings.n_step)

    def explain(self, row: Row) -> Explanation:
        return explain_n_steps(self.task, row, self.settings.n_step, "Q({s},{a})")
