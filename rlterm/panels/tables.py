"""Tables of values, visits and traces, laid out on the task's map or listed, and their distance from the truth."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rlterm.agents.parts import Tables
from rlterm.core.arrays import Array
from rlterm.core.figures import Field, Figure, Phrase, Sheet, Stack
from rlterm.core.settings import whole
from rlterm.envs import truth
from rlterm.envs.grid import Grid
from rlterm.envs.task import Task
from rlterm.panels.display import Display, Gauge, Panels

_PAGE = 60


class TableDisplay(Display):
    part: Callable[[], Tables]

    @cached_property
    def tables(self) -> Tables:
        return self.part()

    @property
    def gamma(self) -> float | None:
        name = self.agent.parts().roles.get("discount")
        return self.tables.gamma if name is None else float(getattr(self.agent.settings, name))

    def task_now(self) -> Task:
        return self.task.current(self.agent.parts().world)

    def panels(self) -> Panels:
        tables = self.tables
        offered: list[tuple[str, Callable[..., Figure], bool]] = [
            ("values", self.values, tables.q is not None or tables.own_v is not None),
            ("v", self.v, tables.q is not None or tables.own_v is not None),
            ("q", self.q, tables.q is not None),
            ("policy", self.policy, tables.pi is not None),
            ("traces", self.traces, tables.traces is not None),
            ("visits", self.visits, tables.visits is not None),
            ("truth", self.truth, self.task.model is not None and self.gamma is not None),
        ]
        return {name: panel for name, panel, present in offered if present}

    def featured(self) -> Sequence[str]:
        offered = self.panels()
        return [name for name in ("policy", "values", "traces", "q", "visits") if name in offered]

    def gauges(self) -> Sequence[Gauge]:
        if self.task.model is None:
            return ()
        planning = self.agent.layout.lap_length
        return [Gauge(self._read, planning or max(1024, 16 * self.task.states * len(self.task.actions)))]

    def _read(self) -> dict[str, float]:
        """Among them the book's VE = Σ μ(s)·[v(s) − v̂(s)]², where μ is the share of visits."""
        tables, wanted, model = self.part(), self.agent.parts().curves, self.task.model
        if (v := tables.v) is None or model is None:
            return {}
        points = {"V(start)": model.at_start(v)} if "V(start)" in wanted else {}
        if self.gamma is not None and (true := truth.true_values(self.task, self.gamma, tables.predicted)) is not None:
            points["distance"] = truth.distance(self.task, v, true)
            if "value error" in wanted:
                points["value error"] = float(np.average((true[:-1] - v) ** 2, weights=tables.visits))
        return points

    def values(self) -> Figure:
        """Values on the map, with the policy's arrows and its ties."""
        tables, arrows = self.tables, self.tables.arrows
        if tables.predicted is not None and tables.predicted.max(axis=1).min() == 1:
            arrows = tables.predicted.argmax(axis=1)
        if tables.q is None or arrows is not None or tables.predicted is not None:
            return self._laid_out(self._discounted("V(s)"), tables.v, policy=arrows)
        return self._laid_out(self._discounted("Q(s,a)"), tables.q, counts=tables.visits)

    def v(self) -> Figure:
        """The value of each state."""
        return self._laid_out(self._discounted("V(s)"), self.tables.v)

    def q(self, state: object = None) -> Figure:
        """The Q-table row by row, around the current state or the one given."""
        centre = self.tables.here if state is None else whole("the state", state, 0, self.task.states - 1)
        return self._listed("Q-table", self.tables.q, centre)

    def policy(self) -> Figure:
        """The chance of each action in each state."""
        return self._laid_out("π(a|s)", self.tables.pi)

    def traces(self) -> Figure:
        """The eligibility traces: how much of the next error each entry will get."""
        return self._laid_out("traces z(s,a)", self.tables.traces)

    def visits(self) -> Figure:
        """How often each state has been updated."""
        visits: Any = self.tables.visits
        return self._laid_out("visits", visits.reshape(len(visits), -1).sum(axis=1))

    def truth(self) -> Figure:
        """The true values, worked out from the model, beside the agent's."""
        predicted, gamma = self.tables.predicted, self.gamma or 0.0
        true = truth.true_values(self.task, gamma, predicted)
        if true is None or self.tables.v is None:
            return Sheet([], [["The model is too large to solve here, or its values do not settle."]], title="truth")
        names = "V(s)", "true v*(s)" if predicted is None else "true vπ(s)"
        if self.task.grid(self.tables.here) is None:
            return self._listed(self._discounted("truth"), np.column_stack([self.tables.v, true[:-1]]), None, names)
        sides = [self._laid_out(name, table) for name, table in zip(names, (self.tables.v, true[:-1]), strict=True)]
        return Stack(sides, across=True, title=self._discounted("truth"))

    def _discounted(self, title: str) -> str:
        return title if self.gamma is None else f"{title}  γ {self.gamma:g}"

    def _laid_out(self, title: str, table: Any, **layers: Array | None) -> Figure:
        grids = self.task_now().grids(self.tables.here)
        if not grids:
            return self._listed(title, table, self.tables.here)
        fields = [self._field(grid, table, layers) for grid in grids]
        return dataclasses.replace(fields[0], title=title) if len(fields) == 1 else Stack(fields, True, title=title)

    def _field(self, grid: Grid, table: Array, layers: dict[str, Any]) -> Field:
        latest = self.agent.recording.latest(1)
        changed = (
            int(latest[0].update.updated_state if len(latest[0].updates) else latest[0].step.state) if latest else -1
        )
        laid_out: dict[str, Any] = {name: grid.of(layer) for name, layer in layers.items() if layer is not None}
        return Field(
            grid.of(table),
            self.task.actions.glyphs,
            grid.blocked,
            marked=grid.place(changed if latest else self.tables.here),
            row_labels=grid.row_labels,
            column_labels=grid.column_labels,
            caption=grid.caption,
            **laid_out,
        )

    def _listed(self, title: str, table: Any, centre: int | None, headers: Sequence[str] = ()) -> Figure:
        """Only the states that an agent can be in, and the one asked for."""
        task, visits, live = self.task, self.tables.visits, truth.live_states(self.task)
        centre = self.tables.here if centre is None else centre
        place = int(np.searchsorted(live, centre))
        states = sorted({centre, *live[max(0, place - _PAGE) : place + _PAGE].tolist()})
        by_action = table.ndim == 2 and not headers
        headers = headers or ([task.actions.label(a) for a in range(table.shape[1])] if by_action else [title])
        rows: list[list[Phrase | int | float]] = [
            [task.describe(s), *("" if value == -np.inf else value for value in np.ravel(table[s]).tolist())]
            for s in states
        ]
        if by_action and visits is not None:
            headers = [*headers, "visits"]
            rows = [[*row, int(visits[s].sum())] for s, row in zip(states, rows, strict=True)]
        return Sheet(["state", *headers], rows, states.index(centre), title=title)
