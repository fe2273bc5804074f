"""Dyna-Q, and with a bonus Dyna-Q+ (Sutton and Barto, sections 8.2 and 8.3).

After each real step it makes more Q-learning updates, on steps that its model makes up.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.exploration import FORBIDDEN, maximum
from rlterm.agents.parts import Parts
from rlterm.agents.tabular.q_learning import QLearning, QLearningRule
from rlterm.agents.tabular.sample_model import LearnedModel, PlanningSettings, keep_model, planning_defaults
from rlterm.agents.tabular.table import QTable, TabularControl
from rlterm.core.arrays import Array, State
from rlterm.core.compiled import compiled
from rlterm.core.errors import require
from rlterm.core.recording import MANY_UPDATES, Layout
from rlterm.core.settings import setting
from rlterm.core.tape import Tape
from rlterm.envs.task import Task


@compiled
class DynaQRule(NamedTuple):
    table: QTable
    model: LearnedModel
    seen: Array  # how many states have been acted in, then each of those
    last_tried: Array  # [state, action] holds a step
    planning: int
    bonus: float

    def choose(self, S: int, tape: Tape) -> int:
        return self.table.epsilon_greedy(S, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        Q, γ, κ, end = self.table.Q, self.table.gamma, self.bonus, len(self.table.Q)
        QLearningRule(self.table).learn(S, A, R, S_next, terminated, tape)
        self.note_tried(S, A, tape)
        self.model.observe(S, A, R, end if terminated else S_next)

        for _ in range(self.planning):
            s, a = self.earlier_pair()
            r, s_next = self.model.sample(s, a, self.table.policy.rng) if self.model.tries[s, a] else (0.0, s)
            r += κ * math.sqrt(tape.now.step - self.last_tried[s, a])
            α, before = self.table.alpha.at(self.table.visits[s, a]), Q[s, a]

            bootstrap = 0.0 if s_next == end else maximum(Q[s_next])
            δ = r + γ * bootstrap - Q[s, a]
            Q[s, a] += α * δ

            update = tape.note_update(s, a, before, Q[s, a], α, δ, r, γ, bootstrap)
            update.planned, update.bootstrap_state = True, min(s_next, end - 1)

    def note_tried(self, S: int, A: int, tape: Tape) -> None:
        if not maximum(self.last_tried[S]):
            self.seen[0] += 1
            self.seen[self.seen[0]] = S
        self.last_tried[S, A] = tape.now.step

    def earlier_pair(self) -> tuple[int, int]:
        """A state met before, and an action taken there. With a bonus, any action: one not yet tried stays put."""
        rng, Q = self.table.policy.rng, self.table.Q
        s = self.seen[1 + rng.below(self.seen[0])]
        while True:
            a = rng.below(Q.shape[1])
            if self.last_tried[s, a] or (self.bonus and Q[s, a] != FORBIDDEN):
                return s, a


@dataclass(frozen=True)
class DynaSettings(PlanningSettings):
    bonus: float = setting(0.0, "κ: planning adds κ·√(steps since a pair was tried) to its reward", 0, 1e6)


class DynaQ(TabularControl):
    settings_class = DynaSettings
    layout = Layout(updates=MANY_UPDATES)
    target = QLearning.target
    patience, recipe = 2, {"epsilon_end": 0.05, "alpha_visits": 30}

    def __init__(self, task: Task, settings: DynaSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.model, self._last_tried = keep_model(self), self.keep("last_tried", np.zeros(self.q.shape))
        self._seen = self.keep("seen", np.zeros(task.states + 1, np.int64), task.states + 1)

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return planning_defaults(task, super().defaults(task))

    def learner(self) -> DynaQRule:
        s = self.settings
        return DynaQRule(self.table(), self.model, self._seen, self._last_tried, s.planning, s.bonus)

    def parts(self) -> Parts:
        parts = super().parts()
        return replace(parts, roles=parts.roles | {"bonus": "bonus"})

    def restore(self, state: State) -> None:
        super().restore(state)
        listed, tried = self._seen[1 : 1 + self._seen[0]], np.flatnonzero(self._last_tried.max(axis=1) > 0)
        require(np.array_equal(np.sort(listed), tried) and self._last_tried.min() >= 0, "the list of states met")
