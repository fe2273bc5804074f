"""Tabular Sarsa(λ) (Sutton and Barto, section 12.7): each error reaches every pair that still has a trace."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rlterm.agents.parts import Tables
from rlterm.agents.tabular.table import QTable, TableSettings, TabularControl
from rlterm.agents.traces import Traces, keep_traces, reindex
from rlterm.core.arrays import State, read_only
from rlterm.core.compiled import compiled
from rlterm.core.recording import MANY_UPDATES, Layout
from rlterm.core.settings import setting
from rlterm.core.tape import Tape
from rlterm.envs.task import Task


@compiled
class SarsaLambdaRule(NamedTuple):
    table: QTable
    traces: Traces
    trace: float
    replacing: bool

    def choose(self, S: int, tape: Tape) -> int:
        return self.table.epsilon_greedy(S, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        Q, z, γ, λ = self.table.Q, self.traces.z, self.table.gamma, self.trace

        A_next = self.table.policy.plan(Q[S_next], tape)
        bootstrap = 0.0 if terminated else Q[S_next, A_next]
        δ = R + γ * bootstrap - Q[S, A]
        self.traces.decay(γ * λ if tape.now.t > 1 else 0.0)
        newest = self.traces.slot(S * Q.shape[1] + A)
        z[newest] = 1.0 if self.replacing else z[newest] + 1

        for k in range(self.traces.size[0]):  # from (S, A) back through the older pairs
            i = newest - k + (self.traces.size[0] if k > newest else 0)
            s, a = divmod(self.traces.places[i], Q.shape[1])
            α, before = self.table.alpha.at(self.table.visits[s, a]), Q[s, a]
            Q[s, a] += α * δ * z[i]
            tape.record(s, a, before, Q[s, a], α, δ, R, γ, bootstrap).factor = z[i]
        self.table.visits[S, A] += 1


@dataclass(frozen=True)
class SarsaLambdaSettings(TableSettings):
    trace: float = setting(0.8, "λ: how much of each error reaches back to earlier steps", 0, 1)
    traces: str = setting("replacing", "a visit sets a trace to 1, or adds 1", choices=("replacing", "accumulating"))


class SarsaLambda(TabularControl):
    settings_class = SarsaLambdaSettings
    layout = Layout(updates=MANY_UPDATES)
    target = "r", "γ·Q({s},{a})"
    patience, recipe = 3, {"epsilon_end": 0.01, "alpha": 0.2, "alpha_end": 0, "alpha_visits": 1000}

    def __init__(self, task: Task, settings: SarsaLambdaSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.traces = keep_traces(self, self.q.size)

    def learner(self) -> SarsaLambdaRule:
        return SarsaLambdaRule(self.table(), self.traces, self.settings.trace, self.settings.traces == "replacing")

    def restore(self, state: State) -> None:
        super().restore(state)
        reindex(self.traces)

    def tables(self) -> Tables:
        z, count = np.zeros(self.q.shape), self.traces.size[0]
        z.flat[self.traces.places[:count]] = self.traces.z[:count]
        return replace(super().tables(), traces=read_only(z))
