"""What the methods that learn a Q-table share: the table, how they act on it, and each entry's step size."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rlterm.agents.defaults import is_large_lake, rounded, step_of_change, suitable_gamma
from rlterm.agents.exploration import FORBIDDEN, EpsilonGreedy, ExplorationSettings
from rlterm.agents.interaction import Interacting
from rlterm.agents.parts import Parts, Tables
from rlterm.agents.policy import Policy, TablePolicy
from rlterm.agents.tabular.why import explain_updates
from rlterm.core.arrays import Array, State
from rlterm.core.compiled import compiled
from rlterm.core.errors import UnsuitableError
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.schedule import HARMONIC, Schedule, schedule
from rlterm.core.settings import Settings, setting
from rlterm.core.tape import Tape
from rlterm.envs.task import Task

MAX_ENTRIES = 20_000_000
_ROLES = {"discount": "gamma", "exploration": "epsilon", "step size": "alpha", "optimism": "initial"}


@dataclass(frozen=True)
class EntryStepSizeSettings(Settings):
    alpha: float = setting(0.5, "step size at an entry's first update; given alone, it is constant", 0, 1)
    alpha_end: float = setting(0.0, "step size that an entry's updates fall toward", 0, 1, follows="alpha")
    alpha_visits: float = setting(300.0, "updates of an entry after which its step size is half-way", 1e-3)

    def step_sizes(self) -> Schedule:
        return Schedule(self.alpha, self.alpha_end, self.alpha_visits, curve=HARMONIC)


@dataclass(frozen=True)
class TableSettings(EntryStepSizeSettings, ExplorationSettings):
    initial: float = setting(0.0, "every value at the start; a high one draws the agent to explore", fixed=True)


@compiled
class QTable(NamedTuple):
    Q: Array
    visits: Array
    policy: EpsilonGreedy
    alpha: Schedule
    gamma: float

    def epsilon_greedy(self, S: int, tape: Tape) -> int:
        return self.policy.act(self.Q[S], tape)

    def step_size(self, S: int, A: int) -> float:
        """α for this entry's next update, which is counted."""
        self.visits[S, A] += 1
        return self.alpha.at(self.visits[S, A] - 1)


@compiled
class GreedyOnTable(NamedTuple):
    actions: Array

    def act_on(self, observation: Array) -> int:
        return int(self.actions[observation[0]])


def require_states(task: Task) -> Task:
    if not task.states:
        given = "vectors" if task.variables else "images"
        raise UnsuitableError(f"needs discrete observations, and {task.title} gives {given}")
    if task.states * len(task.actions) > MAX_ENTRIES:
        raise UnsuitableError(
            f"would need a table of {task.states:,} states, and tables stop at {MAX_ENTRIES:,} entries"
        )
    return task


class TabularControl(Interacting):
    """An agent that learns a Q-table. A subclass gives its compiled rule as `learner`, and its `target` in words."""

    settings_class: ClassVar[type[TableSettings]] = TableSettings
    target: ClassVar[tuple[str, str]]  # its rewards and its bootstrap, with {s} and {a} for the next state and action

    # Defaults where the model is known: steps of falling ε for each entry, the budget in such spans, and the rest.
    exploring: ClassVar[int] = 16_000
    patience: ClassVar[int] = 5
    recipe: ClassVar[dict[str, Any]] = {"epsilon_end": 0.005, "alpha_visits": 5000}
    large_recipe: ClassVar[dict[str, Any]] = {"epsilon": 0.01, "epsilon_end": 0.002, "alpha_end": 0.02}

    def __init__(self, task: Task, settings: TableSettings, seed: int, starts: Array | None = None) -> None:
        super().__init__(task, settings, seed, starts)
        self._learned: State = {}
        self.q = self.new_table("q")
        self.visits = self.keep("visits", np.zeros(self.q.shape, np.int64))

    def new_table(self, name: str) -> Array:
        task = self.task
        table = self._learned[name] = np.full((task.states, len(task.actions)), self.settings.initial)
        if task.allowed is not None:
            table[~task.allowed] = FORBIDDEN
        return self.keep(name, table)

    @classmethod
    def accept(cls, task: Task) -> Task:
        return require_states(task)

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        """Exploration lasts in proportion to the table, and a large lake is searched by optimism instead."""
        entries, gamma = task.states * len(task.actions), suitable_gamma(task)
        if change := step_of_change(task):  # a falling ε or α would hide it
            return {"gamma": gamma, "budget": 3 * change, "epsilon": 0.1, "alpha": 0.5}
        if not task.compiled:
            return {"gamma": gamma, "budget": 300_000, "epsilon_steps": 200_000, "epsilon_end": 0.05, "alpha_visits": 3}
        if task.model is None:  # Blackjack's close calls need long averages, which early exploring would bias
            return {"gamma": gamma, "budget": 15_000_000, "epsilon": 0.1, "alpha_visits": 3}
        if is_large_lake(task):
            lake: Any = task
            budget, optimism = rounded(5000 * entries * math.sqrt(lake.path)), {"initial": lake.schedule[0]}
            return {"gamma": gamma, "budget": budget, "epsilon_steps": budget // 2, **optimism, **cls.large_recipe}
        exploring = min(rounded(cls.exploring * entries), 5_000_000)
        return {"gamma": gamma, "budget": cls.patience * exploring, "epsilon_steps": exploring, **cls.recipe}

    def table(self) -> QTable:
        s = self.settings
        return QTable(self.q, self.visits, EpsilonGreedy(schedule(s, "epsilon"), self.rng), s.step_sizes(), s.gamma)

    def values(self) -> Array:
        """The action values that the policy is greedy on."""
        return self.q

    def policy(self, latest: bool = False) -> Policy:
        return TablePolicy(self.task, self.values())

    def explain(self, row: Row) -> Explanation:
        return explain_updates(self.task, row, *self.target)

    def tables(self) -> Tables:
        return Tables(here=int(self.world.observation[0]), q=self.values(), visits=self.visits)

    def parts(self) -> Parts:
        return replace(
            super().parts(),
            tables=self.tables,
            parameters=self._learned.copy,
            action_values=lambda: np.array(self.values()[self.world.observation[0]]),
            greedy_return=lambda steps: self.trial(GreedyOnTable(self.values().argmax(axis=1)), steps),
            labels={} if self.target[1] else {"error": "error"},
            roles=_ROLES,
        )
