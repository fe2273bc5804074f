"""Temporal-difference prediction: TD(0), and n-step TD (Sutton and Barto, sections 6.1 and 7.1)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from rlterm.agents.episode import Episode, keep_episode
from rlterm.agents.tabular.prediction import PredictionSettings, TabularPrediction, VTable
from rlterm.agents.tabular.why import explain_n_steps
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.recording import MANY_UPDATES, Layout, Row
from rlterm.core.settings import setting
from rlterm.core.tape import NO_ACTION, Tape
from rlterm.envs.task import Task


@compiled
class TDZeroRule(NamedTuple):
    table: VTable

    def choose(self, S: int, tape: Tape) -> int:
        return self.table.follow_policy(S, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        V, α, γ = self.table.V, self.table.step_size(S), self.table.gamma
        before = V[S]

        bootstrap = 0.0 if terminated else V[S_next]
        δ = R + γ * bootstrap - V[S]
        V[S] += α * δ

        tape.record(S, NO_ACTION, before, V[S], α, δ, R, γ, bootstrap)


@compiled
class NStepTDRule(NamedTuple):
    table: VTable
    episode: Episode
    n: int

    def choose(self, S: int, tape: Tape) -> int:
        return self.table.follow_policy(S, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        episode, V, γ = self.episode, self.table.V, self.table.gamma
        T = episode.extend(S, A, R, tape)
        for τ in episode.due(T, self.n, tape):
            S, _, _ = episode.step_at(τ)
            α, before = self.table.step_size(S), V[S]

            rewards, discount = episode.discounted_rewards(τ, T, γ)
            bootstrap = 0.0 if terminated else V[S_next]
            δ = rewards + discount * bootstrap - V[S]
            V[S] += α * δ

            tape.record(S, NO_ACTION, before, V[S], α, δ, rewards, discount, bootstrap)


@dataclass(frozen=True)
class TDPredictionSettings(PredictionSettings):
    n_step: int = setting(1, "rewards summed before the bootstrap", 1, 10**6, fixed=True)


class TDPrediction(TabularPrediction):
    settings_class = TDPredictionSettings
    target = "r", "γ·V({s})"

    def __init__(self, task: Task, settings: TDPredictionSettings, seed: int) -> None:
        self.layout = Layout(updates=min(settings.n_step, MANY_UPDATES))
        super().__init__(task, settings, seed)
        self.episode = keep_episode(self) if settings.n_step > 1 else None

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        """A plain average would cling to the first targets, which were made from poor estimates."""
        return super().defaults(task) | {"alpha": 0.5, "alpha_end": 0, "alpha_visits": 200}

    def learner(self) -> TDZeroRule | NStepTDRule:
        return (
            NStepTDRule(self.table(), self.episode, self.settings.n_step) if self.episode else TDZeroRule(self.table())
        )

    def explain(self, row: Row) -> Explanation:
        return explain_n_steps(self.task, row, self.settings.n_step, "V({s})")
