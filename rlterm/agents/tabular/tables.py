"""What all tabular agents share: the panels of their tables, and their distance from the true values."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from rlterm.agents.base import Agent, Panels
from rlterm.core.arrays import Array
from rlterm.core.figures import Field, Figure, Phrase, Sheet
from rlterm.core.settings import whole
from rlterm.envs import exact
from rlterm.envs.lake import Lake
from rlterm.envs.task import Task

MAX_ENTRIES = 20_000_000
MAX_GAUGED_STATES = 20_000  # past this, solving the model to draw a curve would rival the run itself
DISTANCE = "distance"
_PAGE = 60


def suitable_gamma(task: Task) -> float:
    """A horizon as long as a large lake's step limit, or the goal's worth would vanish on the way."""
    if isinstance(task, Lake) and task.path > 14:
        return round(1 - float(f"{1 / (100 * math.ceil(task.path / 7)):.1g}"), 9)
    return 0.99


def true_values(task: Task, gamma: float, policy: Array | None = None) -> Array | None:
    """A policy's values, or the optimal ones, if the model is known and small."""
    if task.model is None or task.states > MAX_GAUGED_STATES:
        return None
    return _solved(task, gamma, b"" if policy is None else policy.tobytes())


@lru_cache(maxsize=4)
def _solved(task: Task, gamma: float, policy: bytes) -> Array | None:
    assert task.model is not None
    return exact.state_values(task.model, gamma, np.frombuffer(policy).reshape(-1, len(task.actions)).copy())


@lru_cache(maxsize=2)
def reachable(task: Task) -> Array:
    assert task.model is not None
    return np.flatnonzero(task.model.distances() >= 0)


def distance(task: Task, v: Array, truth: Array | None) -> dict[str, float]:
    """The root mean square error over the states that an agent can be in."""
    if truth is None:
        return {}
    errors = (v - truth[:-1])[reachable(task)]
    return {DISTANCE: math.sqrt(errors @ errors / len(errors))}


class Tables(Agent):
    """Panels for an agent with `q`, `v` or `visits`."""

    dashboard: Sequence[str] = ("values", "q", "visits")
    arrows: Array | None = None  # an action for each state, if the policy is not greedy on `q`
    takes_vectors = False  # whether it also runs where there are no states to tabulate

    @classmethod
    def misfit(cls, task: Task) -> str:
        if task.states * len(task.actions) > MAX_ENTRIES:
            return f"would need a table of {task.states:,} states, and tables stop at {MAX_ENTRIES:,} entries"
        if task.states or (cls.takes_vectors and task.variables):
            return ""
        kinds = "discrete or vector" if cls.takes_vectors else "discrete"
        given = "vectors" if task.variables else "images"
        return f"needs {kinds} observations, and {task.title} gives {given}"

    def here(self) -> int:
        """The state that tables centre on."""
        raise NotImplementedError

    def action_values(self) -> Array | None:
        return None if self.q is None else np.array(self.q[self.here()])

    def panels(self) -> Panels:
        panels: Panels = {"values": self.values_panel, "v": self.v_panel}
        if self.q is not None:
            panels["q"] = self.q_panel
        if self.visits is not None:
            panels["visits"] = self.visits_panel
        return panels

    def values_panel(self) -> Figure:
        """Values on the map, with the policy's arrows and its ties."""
        if self.q is None or self.arrows is not None:
            return self._laid_out("V(s)", self.v, policy=self.arrows)
        return self._laid_out("Q(s,a)", self.q, counts=self.visits)

    def v_panel(self) -> Figure:
        """The value of each state."""
        return self._laid_out("V(s)", self.v)

    def visits_panel(self) -> Figure:
        """How often each state has been updated."""
        return self._laid_out("visits", self.visits.reshape(len(self.visits), -1).sum(axis=1))

    def q_panel(self, state: object = None) -> Figure:
        """The Q-table row by row, around the current state or the one given."""
        centre = self.here() if state is None else whole("the state", state, 0, self.task.states - 1)
        return self._listed("Q-table", self.q, centre)

    def _laid_out(self, title: str, table: Array, **layers: Any) -> Figure:
        grid = self.task.grid(self.here())
        if grid is None:
            return self._listed(title, table, self.here())
        if title != "visits" and hasattr(self.settings, "gamma"):
            title += f"  γ {self.settings.gamma:g}"
        return Field(
            grid.of(table),
            self.task.actions.glyphs,
            grid.blocked,
            marked=grid.place(int(self.tape.now.state) if self.steps else self.here()),
            row_labels=grid.row_labels,
            column_labels=grid.column_labels,
            caption=grid.caption,
            title=title,
            **{name: grid.of(layer) for name, layer in layers.items() if layer is not None},
        )

    def _listed(self, title: str, table: Array, centre: int) -> Figure:
        task, states = self.task, range(max(0, centre - _PAGE), min(len(table), centre + _PAGE))
        rows: list[list[Phrase | int | float]] = [[task.describe(s), *np.ravel(table[s]).tolist()] for s in states]
        headers = ["state", *([task.actions.label(a) for a in range(table.shape[1])] if table.ndim == 2 else [title])]
        if table.ndim == 2 and self.visits is not None:
            headers.append("visits")
            rows = [[*row, int(self.visits[s].sum())] for s, row in zip(states, rows, strict=True)]
        return Sheet(headers, rows, states.index(centre), title=title)
