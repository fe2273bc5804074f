"""The Q-table that the control methods share: acting ε-greedily on it, and moving it toward a target."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rlterm.agents.exploration import Exploration, ExplorationSettings, exploration, greatest
from rlterm.agents.interaction import Interacting
from rlterm.agents.policy import Policy, TablePolicy
from rlterm.agents.tabular import tables
from rlterm.core.arrays import Array, State, read_only
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.random import generator
from rlterm.core.settings import setting
from rlterm.core.tape import ERROR, Row, Step, Tape
from rlterm.core.words import term
from rlterm.envs.lake import Lake
from rlterm.envs.task import Task


@dataclass(frozen=True)
class ControlSettings(ExplorationSettings):
    alpha: float = setting(0.5, "step size at an entry's first update", 0, 1)
    alpha_end: float = setting(0.0, "step size that an entry's updates fall toward", 0, 1, follows="alpha")
    alpha_visits: float = setting(300.0, "updates of an entry after which its step size is half-way", 1e-3)
    initial: float = setting(0.0, "every value at the start; a high one draws the agent to explore", fixed=True)


@compiled
class Table(NamedTuple):
    q: Array
    visits: Array
    explore: Exploration
    gamma: float
    alpha: float
    alpha_end: float
    alpha_visits: float

    def best(self, s: int) -> float:
        """max Q(s, ·)"""
        return greatest(self.q[s])[1]

    def move_toward(self, s: int, a: int, target: float, tape: Tape) -> None:
        """Q(s, a) ← Q(s, a) + α·[target − Q(s, a)], with the operands written to the tape."""
        now, seen = tape.now, self.visits[s, a]
        now.alpha = self.alpha_end + (self.alpha - self.alpha_end) * self.alpha_visits / (self.alpha_visits + seen)
        now.gamma, now.before = self.gamma, self.q[s, a]
        now.td_error = target - now.before
        now.after = self.q[s, a] = now.before + now.alpha * now.td_error
        self.visits[s, a] = seen + 1
        tape.plot(ERROR, abs(now.td_error))

    def back_up(self, bootstrap: float, tape: Tape) -> None:
        """The one-step update. Nothing follows the end of an episode, but a time-out is not an end."""
        now = tape.now
        now.bootstrap = 0.0 if now.terminated else bootstrap
        self.move_toward(int(now.state), int(now.action), now.reward + self.gamma * now.bootstrap, tape)


class Control(Interacting, tables.Tables):
    """An agent that learns a Q-table."""

    settings_class = ControlSettings
    bootstrap: ClassVar[str]  # how the rule writes what follows, with {s} and {a} for the next state and action
    own_operands: ClassVar[tuple[str, ...]] = ()

    # Defaults where the model is known: steps of falling ε for each entry, the budget in such spans, and the rest.
    exploring: ClassVar[int] = 16_000
    patience: ClassVar[int] = 5
    recipe: ClassVar[dict[str, Any]] = {"epsilon_end": 0.005, "alpha_visits": 5000}
    large_recipe: ClassVar[dict[str, Any]] = {"epsilon": 0.01, "epsilon_end": 0.002, "alpha_end": 0.02}

    def __init__(self, task: Task, settings: ControlSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.q = np.full((task.states, len(task.actions)), settings.initial)
        self.visits = np.zeros(self.q.shape, np.int64)
        self.rng = generator(seed, "agent")
        self.start_tape(self.own_operands, [tables.DISTANCE], gauge_every=max(1024, 16 * self.q.size))

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        """Exploration lasts in proportion to the table, and a large lake is searched by optimism instead."""
        if task.model is None:
            return {"budget": 300_000, "epsilon_steps": 200_000, "epsilon_end": 0.05, "alpha_visits": 3}
        entries, gamma = task.states * len(task.actions), tables.suitable_gamma(task)
        if isinstance(task, Lake) and task.path > 14:
            budget = _round(5000 * entries * math.sqrt(task.path))
            optimism = {"initial": task.schedule[0], **cls.large_recipe}
            return {"gamma": gamma, "budget": budget, "epsilon_steps": budget // 2, **optimism}
        exploring = min(_round(cls.exploring * entries), 5_000_000)
        return {"gamma": gamma, "budget": cls.patience * exploring, "epsilon_steps": exploring, **cls.recipe}

    @property
    def v(self) -> Array:
        return read_only(self.q.max(axis=1))

    def table(self) -> Table:
        s = self.settings
        return Table(self.q, self.visits, exploration(s, self.rng), s.gamma, s.alpha, s.alpha_end, s.alpha_visits)

    def memory(self) -> State:
        return {"q": self.q, "visits": self.visits, "rng": self.rng.word}

    def parameters(self) -> State:
        return {"q": self.q}

    def gauges(self) -> dict[str, float]:
        truth = tables.true_values(self.task, self.settings.gamma)
        return {} if truth is None else tables.distance(self.task, self.v, truth)

    def policy(self, latest: bool = False) -> Policy:
        return TablePolicy(self.task, self.q)

    def entry(self, s: float, a: float) -> str:
        return f"Q({self.task.describe(int(s))},{self.task.actions.label(int(a))})"

    def explain(self, row: Row) -> Explanation:
        step = row.step
        entry = self.entry(step.state, step.action)
        next_action = self.task.actions.label(int(row.extra[0])) if "next_action" in self.operands else ""
        follows = self.bootstrap.format(s=self.task.describe(int(step.next_state)), a=next_action)
        rule = f"{entry} ← {entry} + α·[ r{'' if step.terminated else f' + γ·{follows}'} − {entry} ]"
        return Explanation(
            self.story(step), rule, update_numbers(step, one_step_target(step)), step.after, step.td_error
        )


def one_step_target(step: Step) -> str:
    return term(step.reward) + ("" if step.terminated else f" + {term(step.gamma)}·{term(step.bootstrap)}")


def update_numbers(step: Step, target: str) -> str:
    return f"{term(step.before)} + {term(step.alpha, 4)}·[ {target} − {term(step.before)} ]"


def _round(count: float) -> int:
    return int(float(f"{count:.1g}"))
