"""What the planners share: sweeps through the states, of which each step backs up one.

A rule has `back_up(s)`, which returns an action and the new V(s), and `is_done(Δ)`, which is told the largest
change of each sweep.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.defaults import suitable_gamma
from rlterm.agents.exploration import FORBIDDEN, DiscountSettings
from rlterm.agents.parts import Parts, Tables
from rlterm.agents.policy import Policy, TablePolicy
from rlterm.agents.tabular.table import require_states
from rlterm.core.arrays import Array, State, fill, record, require_indices
from rlterm.core.compiled import compiled, kernel
from rlterm.core.errors import UnsuitableError
from rlterm.core.figures import Explanation
from rlterm.core.recording import Layout, Row
from rlterm.core.settings import setting
from rlterm.core.tape import CURVES, NO_ACTION, Tape
from rlterm.core.words import number, plural, term
from rlterm.envs import exact
from rlterm.envs.model import Model
from rlterm.envs.task import Task

MOST_TERMS = 6  # of a sum, that an explanation spells out
_COLUMNS = ("improving", "old_action", *(f"v{k}" for k in range(MOST_TERMS)))
IMPROVING, OLD_ACTION, FIRST_TERM = range(3)
_CHANGE = len(CURVES)


@dataclass(frozen=True)
class SweepSettings(DiscountSettings):
    theta: float = setting(1e-10, "stop once a sweep changes no value by this much", 1e-15)
    order: str = setting("backward", "from the last state or the first", choices=("backward", "forward"), fixed=True)
    synchronous: bool = setting(False, "back up from the values of the sweep before, and not in place", fixed=True)


@compiled
class Lookahead(NamedTuple):
    model: Model
    V: Array  # what backups read, with a last entry of 0 for the end
    Q: Array
    pi: Array
    gamma: float
    theta: float

    def q(self, s: int, a: int) -> float:
        """Σ p(s', r | s, a)·[r + γ·V(s')], which is also kept in Q."""
        self.Q[s, a] = value = self.model.backup(s, a, self.V, self.gamma)
        return value

    def greedy(self, s: int) -> tuple[int, float]:
        """The first action with the highest q(s, a), and that value."""
        best, top = 0, -np.inf
        for a in range(self.Q.shape[1]):
            value = self.q(s, a)
            best, top = a if value > top else best, max(top, value)
        return best, top

    def note_backup(self, s: int, a: int, before: float, after: float, tape: Tape) -> None:
        """Write down the terms of q(s, a)."""
        p, successors, future = self.model.probability[s, a], self.model.successor[s, a], 0.0
        for k in range(len(p)):
            future += p[k] * self.V[successors[k]]
            tape.extra[FIRST_TERM + min(k, MOST_TERMS - 1)] = self.V[successors[k]]
        tape.extra[OLD_ACTION], reward = self.pi[s], self.model.expected_reward[s, a]
        tape.note_update(s, NO_ACTION, before, after, 1.0, after - before, reward, self.gamma, future)


@kernel
def sweep(backups: int, rule: Any, V: Array, progress: Any, backward: bool, synchronous: bool, tape: Tape) -> None:
    look, goal = rule.look, tape.clock.steps + backups
    states = len(look.pi)
    while tape.clock.steps < goal:
        done = tape.clock.steps % states
        for s in range(states if synchronous and not done else 0):
            look.V[s] = V[s]
        count = min(states - done, goal - tape.clock.steps)
        unseen = tape.skip(count)
        for i in range(done, done + count):
            s = states - 1 - i if backward else i
            a, value = rule.back_up(s)
            if i >= done + unseen:
                tape.begin()
                tape.now.state, tape.now.action = s, a
                rule.note(s, a, V[s], value, tape)
            progress.largest_change = max(progress.largest_change, abs(value - V[s]))
            V[s], look.pi[s] = value, a
            if i == states - 1:
                tape.plot(_CHANGE, progress.largest_change)
                progress.converged = tape.stop.asked = rule.is_done(progress.largest_change)
                tape.now.terminated, progress.largest_change = 1, 0
            if i >= done + unseen and tape.commit():
                return


def require_model(task: Task) -> Task:
    if task.model is None:
        raise UnsuitableError(
            f"needs transition probabilities, and the model of {task.title} cannot be used: {task.why_no_model}"
        )
    return require_states(task)


class Planner(Agent):
    settings_class: ClassVar[type[SweepSettings]] = SweepSettings

    def __init__(self, task: Task, settings: SweepSettings, seed: int) -> None:
        self.layout = Layout(_COLUMNS, ("change",), unit="backup", lap="sweep", lap_length=task.states)
        super().__init__(task, settings, seed)
        assert task.model is not None
        self.model = task.model
        if task.allowed is not None:
            self.model = self.model._replace(
                expected_reward=np.where(task.allowed, self.model.expected_reward, FORBIDDEN)
            )
        self._padded_v = np.zeros(task.states + 1)
        self._read_v = np.zeros(task.states + 1) if settings.synchronous else self._padded_v
        self.v, self.q = self._padded_v[:-1], np.where(self.model.expected_reward == FORBIDDEN, FORBIDDEN, 0.0)
        self.pi, self._progress_cells = np.full(task.states, task.actions.idle or 0), np.zeros(3)
        self.progress = record(("evaluated", "largest_change", "converged"), self._progress_cells)

    @classmethod
    def accept(cls, task: Task) -> Task:
        return require_model(task)

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return {"gamma": suitable_gamma(task), "budget": task.states * max(20_000, 2 * task.limit)}

    @abstractmethod
    def rule(self, look: Lookahead) -> Any: ...

    def advance(self, steps: int, action: Any = None) -> None:
        s = self.settings
        rule = self.rule(Lookahead(self.model, self._read_v, self.q, self.pi, s.gamma, s.theta))
        sweep(steps, rule, self._padded_v, self.progress, s.order == "backward", s.synchronous, self.tape)

    def halted(self) -> str:
        if not self.progress.converged:
            return ""
        sweeps = plural(int(self.tape.clock.episodes), "sweep")
        return f"converged after {sweeps}, with V(start) = {self.model.at_start(self.v):.4f}"

    def tune(self, given: Mapping[str, object]) -> dict[str, Any]:
        changed = super().tune(given)
        if changed or not given:
            self.progress.converged = 0
            if self.steps % self.task.states:  # states already passed are out of date, so this sweep is not the last
                self.progress.largest_change = max(self.progress.largest_change, self.settings.theta)
        return changed

    def state(self) -> State:
        arrays = {"v": self.v, "q": self.q, "pi": self.pi, "progress": self._progress_cells}
        return arrays | {"last_v": self._read_v[:-1]} if self.settings.synchronous else arrays

    def restore(self, state: State) -> None:
        fill(self.state(), state)
        require_indices(self.pi, len(self.task.actions), "the policy")

    def policy(self, latest: bool = False) -> Policy:
        return TablePolicy(self.task, self.q, exact.best_actions(self.model, self.q, self.settings.gamma))

    def explain(self, row: Row) -> Explanation:
        step, update, actions = row.step, row.update, self.task.actions
        s, a = int(step.state), int(step.action)
        name, chances = self.task.describe(s), self.model.probability[s, a]
        future = term(update.bootstrap)
        if len(chances) <= MOST_TERMS:
            future = " + ".join(f"{term(p, 4)}·{term(step[f'v{k}'], 4)}" for k, p in enumerate(chances) if p > 0)
        told, backed_up = f"evaluating {actions.label(a)}", f"r({name},{actions.label(a)})"
        if step.improving:
            changed = f", not {actions.label(int(step.old_action))}" * (a != int(step.old_action))
            told, backed_up = f"the best action is {actions.label(a)}{changed}", f"max over a of r({name},a)"
        if self._is_terminal(s):
            told = "no action is ever taken here"
        return Explanation(
            f"Sweep {step.episode:,.0f}, state {name}: {told}; V was {number(update.before, 4)}",
            f"V({name}) ← {backed_up} + γ·Σ p·V(s')",
            f"{term(update.rewards, 4)} + {term(update.gamma)}·[ {future} ]",
            update.after,
        )

    def _is_terminal(self, s: int) -> bool:
        model = self.model
        stays, ends = model.next_state[s] == s, model.successor[s] == self.task.states
        return bool((stays & ends).all() and not model.reward[s].any())

    def tables(self) -> Tables:
        return Tables(here=self._here(), q=self.q, own_v=self.v)

    def _here(self) -> int:
        return int(self.tape.now.state if self.steps else self.model.starts[0])

    def parts(self) -> Parts:
        return Parts(
            scene=lambda: self.task.scene(np.array([self._here()])),
            action_values=lambda: np.array(self.q[self._here()]),
            tables=self.tables,
            parameters=lambda: {"v": self.v, "q": self.q},
            curves=("V(start)", "change", "distance"),
            acts=False,
            settles=True,
            roles={"discount": "gamma"},
        )
