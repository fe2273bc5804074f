"""Dynamic programming on a known model (Sutton and Barto, sections 4.3 and 4.4).

A sweep backs up each state in place, in one of two ways:
    evaluation    V(s) ← Σ p(s', r | s, π(s))·[r + γ·V(s')]
    improvement   V(s) ← max over a of Σ p(s', r | s, a)·[r + γ·V(s')], and π(s) ← that a

Policy iteration evaluates for some sweeps between improvements. Value iteration only improves.
Both stop after an improvement that changed no value by θ or more.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.exploration import DiscountSettings
from rlterm.agents.policy import Policy, TablePolicy
from rlterm.agents.tabular import tables
from rlterm.core.arrays import Array, State, record, require_indices
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation, Figure, Series
from rlterm.core.settings import setting
from rlterm.core.tape import ERROR, Row, Tape
from rlterm.core.words import number, plural, term
from rlterm.envs import exact
from rlterm.envs.model import Model
from rlterm.envs.task import Task

_PROGRESS = ("evaluated", "largest_change", "converged")
_START_VALUE = "V(start)"


@compiled
class Sweeper(NamedTuple):
    model: Model
    v: Array
    q: Array
    pi: Array
    progress: Any
    gamma: float
    theta: float
    evaluations: int
    backward: bool

    def target(self, s: int) -> tuple[int, float]:
        """A state's new action and value."""
        a = self.pi[s]
        if self.progress.evaluated < self.evaluations:
            self.q[s, a] = value = self.model.backup(s, a, self.v, self.gamma)
            return a, value
        value = -np.inf
        for other in range(self.q.shape[1]):
            self.q[s, other] = candidate = self.model.backup(s, other, self.v, self.gamma)
            a, value = other if candidate > value else a, max(value, candidate)
        return a, value

    def store(self, s: int, a: int, value: float) -> None:
        self.progress.largest_change = max(self.progress.largest_change, abs(value - self.v[s]))
        self.v[s], self.pi[s] = value, a

    def note(self, s: int, a: int, value: float, tape: Tape) -> None:
        now, successors = tape.now, self.model.successor[s, a]
        now.state, now.action, now.gamma = s, a, self.gamma
        now.before, now.after, now.td_error = self.v[s], value, value - self.v[s]
        tape.extra[0], tape.extra[1] = self.progress.evaluated >= self.evaluations, self.pi[s]
        for k in range(len(successors)):
            tape.extra[2 + k] = self.v[successors[k]]

    def end_sweep(self, tape: Tape) -> None:
        progress = self.progress
        settled = progress.largest_change < self.theta
        tape.plot(ERROR, progress.largest_change)
        tape.now.terminated, progress.largest_change = 1, 0
        if progress.evaluated < self.evaluations:
            progress.evaluated = self.evaluations if settled else progress.evaluated + 1
        elif settled:
            progress.converged = 1
            tape.halt()
        else:
            progress.evaluated = 0

    def sweep(self, backups: int, tape: Tape) -> None:
        states, goal = len(self.pi), tape.clock.steps + backups
        while tape.clock.steps < goal:
            done = tape.clock.steps % states
            count = min(states - done, goal - tape.clock.steps)
            unseen = tape.skip(count)
            for i in range(done, done + count):
                s = states - 1 - i if self.backward else i
                a, value = self.target(s)
                if i < done + unseen:
                    self.store(s, a, value)
                    continue
                tape.begin()
                self.note(s, a, value, tape)
                self.store(s, a, value)
                if i == states - 1:
                    self.end_sweep(tape)
                if tape.commit():
                    return


@dataclass(frozen=True)
class ValueIterationSettings(DiscountSettings):
    theta: float = setting(1e-10, "stop once a sweep changes no value by this much", 1e-15)
    order: str = setting("backward", "from the last state or the first", choices=("backward", "forward"), fixed=True)


@dataclass(frozen=True)
class PolicyIterationSettings(ValueIterationSettings):
    evaluations: int = setting(20, "the most evaluation sweeps between two improvements", 1, 10**9)


class ValueIteration(tables.Tables):
    settings_class = ValueIterationSettings
    unit, lap, acts, settles = "backup", "sweep", False, True
    dashboard = ("values", "q")

    def __init__(self, task: Task, settings: ValueIterationSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        assert task.model is not None
        self.model, self.lap_length = task.model, task.states
        self._padded_v = np.zeros(task.states + 1)
        self.v, self.q = self._padded_v[:-1], np.zeros((task.states, len(task.actions)))
        self.pi, self._progress_cells = np.zeros(task.states, np.int64), np.zeros(len(_PROGRESS))
        self.progress = record(_PROGRESS, self._progress_cells)
        outcomes = [f"v{k}" for k in range(self.model.successor.shape[2])]
        series = [_START_VALUE, tables.DISTANCE]
        self.start_tape(["improving", "old_action", *outcomes], series, gauge_every=task.states)

    @classmethod
    def misfit(cls, task: Task) -> str:
        if task.model is None:
            return f"needs the transition probabilities P, which {task.title} does not give"
        return super().misfit(task)

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return {"gamma": tables.suitable_gamma(task), "budget": task.states * max(20_000, 2 * task.limit)}

    def run(self, steps: int, action: int) -> None:
        s = self.settings
        rule = s.gamma, s.theta, getattr(s, "evaluations", 0), s.order == "backward"
        Sweeper(self.model, self._padded_v, self.q, self.pi, self.progress, *rule).sweep(steps, self.tape)

    def halted(self) -> str:
        if not self.progress.converged:
            return ""
        sweeps = plural(int(self.tape.clock.episodes), "sweep")
        return f"converged after {sweeps}, with V(start) = {self.model.at_start(self.v):.4f}"

    def changed(self) -> None:
        # States already passed in this sweep are out of date, so it must not count as settled.
        self.progress.converged = 0
        if self.steps % self.task.states:
            self.progress.largest_change = max(self.progress.largest_change, self.settings.theta)

    def arrays(self) -> State:
        return {"v": self.v, "q": self.q, "pi": self.pi, "progress": self._progress_cells}

    def load(self, state: State) -> None:
        super().load(state)
        require_indices(self.pi, len(self.task.actions), "the policy")

    def parameters(self) -> State:
        return {"v": self.v, "q": self.q}

    def gauges(self) -> dict[str, float]:
        truth = tables.true_values(self.task, self.settings.gamma)
        return {_START_VALUE: self.model.at_start(self.v), **tables.distance(self.task, self.v, truth)}

    def curves(self) -> list[Series]:
        return [self.curve(_START_VALUE), self.curve("error", "change"), self.curve(tables.DISTANCE)]

    def here(self) -> int:
        return int(self.tape.now.state if self.steps else self.model.starts[0])

    def scene(self) -> Figure:
        return self.task.scene(np.array([self.here()]))

    def policy(self, latest: bool = False) -> Policy:
        return TablePolicy(self.task, self.q, exact.best_actions(self.model, self.q, self.settings.gamma))

    def explain(self, row: Row) -> Explanation:
        step, (improving, old_action, *following) = row
        s, a = int(step.state), int(step.action)
        name, action = self.task.describe(s), self.task.actions.label(a)
        outcomes = zip(self.model.probability[s, a], following, strict=True)
        future = " + ".join(f"{term(p, 4)}·{term(value, 4)}" for p, value in outcomes if p > 0)
        story = f"evaluating {action}"
        if improving:
            story = f"the best action is {action}" + (
                f", not {self.task.actions.label(int(old_action))}" * (a != int(old_action))
            )
        backed_up = f"max over a of r({name},a)" if improving else f"r({name},{action})"
        return Explanation(
            f"Sweep {step.episode:,.0f}, state {name}: {story}; V was {number(step.before, 4)}",
            f"V({name}) ← {backed_up} + γ·Σ p·V(s')",
            f"{term(self.model.expected_reward[s, a], 4)} + {term(step.gamma)}·[ {future} ]",
            step.after,
        )


class PolicyIteration(ValueIteration):
    settings_class = PolicyIterationSettings

    def __init__(self, task: Task, settings: PolicyIterationSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.arrows = self.pi
