"""Prioritized sweeping (Sutton and Barto, section 8.4): plan backward from where the values have just changed.

Each update takes the expectation over the model's outcomes. Where there is one outcome, that is the book's box.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.exploration import maximum
from rlterm.agents.story import story
from rlterm.agents.tabular.sample_model import LearnedModel, PlanningSettings, keep_model, planning_defaults
from rlterm.agents.tabular.sweeping_lists import NONE, Predecessors, PriorityQueue, predecessors_in
from rlterm.agents.tabular.table import QTable, TabularControl
from rlterm.agents.tabular.why import explain_updates
from rlterm.core.arrays import State
from rlterm.core.compiled import compiled
from rlterm.core.errors import require
from rlterm.core.figures import Explanation
from rlterm.core.recording import MANY_UPDATES, Layout, Row
from rlterm.core.settings import setting
from rlterm.core.tape import Tape
from rlterm.envs.task import Task


@compiled
class PrioritizedSweepingRule(NamedTuple):
    table: QTable
    model: LearnedModel
    queue: PriorityQueue
    predecessors: Predecessors
    planning: int
    theta: float

    def choose(self, S: int, tape: Tape) -> int:
        return self.table.epsilon_greedy(S, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        Q, γ, actions = self.table.Q, self.table.gamma, self.table.Q.shape[1]
        self.table.visits[S, A] += 1
        self.predecessors.link(self.model, S, A, len(Q) if terminated else S_next)
        self.model.observe(S, A, R, len(Q) if terminated else S_next)
        self.consider(S, A)

        for _ in range(self.planning):
            if self.queue.is_empty():
                break
            s, a = divmod(self.queue.pop(), actions)
            α, before = self.table.alpha.at(self.table.visits[s, a]), Q[s, a]

            r, bootstrap = self.expected(s, a)
            δ = r + γ * bootstrap - Q[s, a]
            Q[s, a] += α * δ

            tape.record(s, a, before, Q[s, a], α, δ, r, γ, bootstrap).planned = True
            link = self.predecessors.first[s]
            while link != NONE:
                s_before, a_before = divmod(link // self.model.chance.shape[2], actions)
                self.consider(s_before, a_before)
                link = self.predecessors.following[link]

    def expected(self, s: int, a: int) -> tuple[float, float]:
        """The model's mean reward, and its mean of max Q(s', ·)."""
        Q, r, follows = self.table.Q, 0.0, 0.0
        for k in range(self.model.chance.shape[2]):
            p, s_next = self.model.chance[s, a, k], self.model.next_state[s, a, k]
            r += p * self.model.reward[s, a, k]
            if p and s_next < len(Q):
                follows += p * maximum(Q[s_next])
        return r, follows

    def consider(self, s: int, a: int) -> None:
        r, bootstrap = self.expected(s, a)
        P = abs(r + self.table.gamma * bootstrap - self.table.Q[s, a])
        if self.theta < P:
            self.queue.push(s * self.table.Q.shape[1] + a, P)


@dataclass(frozen=True)
class SweepingSettings(PlanningSettings):
    theta: float = setting(1e-6, "the least error that puts a pair in the queue", 0)


class PrioritizedSweeping(TabularControl):
    settings_class = SweepingSettings
    layout = Layout(updates=MANY_UPDATES)
    target = "r", "γ·max Q(s',·)"
    exploring, patience, recipe = 4000, 2, {"epsilon_end": 0.1}

    def __init__(self, task: Task, settings: SweepingSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.model = keep_model(self)
        self.queue = PriorityQueue(self.keep("queue", np.zeros(2 << (self.q.size - 1).bit_length())))
        self._predecessors = predecessors_in(self.model)

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        """An expected update has no noise to average away."""
        return planning_defaults(task, super().defaults(task)) | {"alpha": 1, "alpha_end": 1}

    def learner(self) -> PrioritizedSweepingRule:
        s = self.settings
        return PrioritizedSweepingRule(self.table(), self.model, self.queue, self._predecessors, s.planning, s.theta)

    def restore(self, state: State) -> None:
        super().restore(state)
        require(self.queue.is_whole(self.q.size), "the queue")
        self._predecessors = predecessors_in(self.model)

    def explain(self, row: Row) -> Explanation:
        if not row.step.updates:
            return Explanation(story(self.task, row.step), notes=["No update: the model expects what Q already says."])
        return explain_updates(self.task, row, *self.target)
