"""Tables of values, visits and traces, laid out on the task's map or listed, and their distance from the truth."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rlterm.agents.parts import Tables
from rlterm.core.arrays import Array
from rlterm.core.figures import Bars, Field, Figure, Plot, Rows, Series, Sheet, Stack
from rlterm.core.settings import whole
from rlterm.envs import truth
from rlterm.envs.grid import Grid
from rlterm.envs.task import Task
from rlterm.panels import marks
from rlterm.panels.display import MOST_BARS, Display, Gauge, Panels
from rlterm.panels.state import about_state

_PAGE = 60


class TableDisplay(Display):
    part: Callable[[], Tables]

    @cached_property
    def tables(self) -> Tables:
        return self.part()

    @cached_property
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
            ("policy", self.policy, tables.pi is not None or (self.task.allowed is not None and tables.q is not None)),
            ("traces", self.traces, tables.traces is not None),
            ("visits", self.visits, tables.visits is not None),
            ("truth", self.truth, self.task.model is not None and self.gamma is not None),
            ("state", self.state, True),
        ]
        return {name: panel for name, panel, present in offered if present}

    def featured(self) -> Sequence[str]:
        offered = self.panels()
        first = ("policy", "values") if self.tables.pi is not None else ("values", "policy")
        mapped = self.task.grid(self.tables.here) is not None or self.task.axis
        return [name for name in (*first, "traces", *("visits", "q") * bool(mapped)) if name in offered]

    def gauges(self) -> Sequence[Gauge]:
        if self.task.model is None:
            return ()
        every = max(1024, 16 * self.task.states * len(self.task.actions))
        if "value error" in self.agent.parts().curves:  # it is the main chart, even of a short run
            every = min(every, max(1, self.agent.settings.budget // 64))
        return [Gauge(self._read, self.agent.layout.lap_length or every)]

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
        if self.task.states == 1 and tables.q is not None:
            model = self.task_now().model
            return self._by_action("Q(a)", tables.q, None if model is None else model.expected_reward[0])
        if self.task.axis and self.task.grid(tables.here) is None:
            return self._along(self._discounted("V(s)"), {"V": tables.v, "true value": self._true_values()})
        if tables.predicted is not None and tables.predicted.max(axis=1).min() == 1:
            arrows = tables.predicted.argmax(axis=1)
        if tables.costs and tables.q is not None:
            arrows = tables.q.argmin(axis=1)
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
        """The chance of each action in each state, or of actions that are amounts, the best."""
        if self.tables.pi is not None:
            return self._laid_out("π(a|s)", self.tables.pi, bounds=(0, 1))
        q: Any = self.tables.q
        best = (q >= q.max(axis=1, keepdims=True) - 1e-9).argmax(axis=1)  # of equals, the least
        return self._laid_out("best action", best + self.task.actions.first)

    def traces(self) -> Figure:
        """The eligibility traces: how much of the next error each entry will get."""
        return self._laid_out("traces z(s,a)", self.tables.traces)

    def visits(self) -> Figure:
        """How often each state has been updated."""
        visits: Any = self.tables.visits
        return self._laid_out("visits", visits.reshape(len(visits), -1).sum(axis=1))

    def state(self, state: object = None) -> Figure:
        """One state's values, visits, true value and latest updates: `show state 14`."""
        number = self.tables.here if state is None else whole("the state", state, 0, self.task.states - 1)
        return about_state(self.agent, self.tables, number, self._true_values())

    def _true_values(self) -> Array | None:
        return None if self.gamma is None else truth.true_values(self.task_now(), self.gamma, self.tables.predicted)

    def truth(self) -> Figure:
        """The true values, worked out from the model, beside the agent's."""
        predicted, true = self.tables.predicted, self._true_values()
        if true is None or self.tables.v is None:
            return Sheet([], [["The model is too large to solve here, or its values do not settle."]], title="truth")
        names = "V(s)", "true v*(s)" if predicted is None else "true vπ(s)"
        if self.task.states == 1:
            return self.values()
        if self.task.axis:
            return self._along(self._discounted("truth"), dict(zip(names, (self.tables.v, true), strict=True)))
        if self.task.grid(self.tables.here) is None:
            return self._listed(self._discounted("truth"), np.column_stack([self.tables.v, true[:-1]]), None, names)
        sides = [self._laid_out(name, table) for name, table in zip(names, (self.tables.v, true[:-1]), strict=True)]
        return Stack(sides, across=True, title=self._discounted("truth"))

    def _discounted(self, title: str) -> str:
        return title if self.gamma is None else f"{title}  γ {self.gamma:g}"

    def _laid_out(self, title: str, table: Any, bounds: Sequence[float] = (), **layers: Array | None) -> Figure:
        """In the shape that suits the task: on its maps, along its one axis, as one state's bars, or as a list."""
        ending = marks.ending(self.agent)
        if grids := self.task_now().grids(self.tables.here if ending is None else int(ending.state)):
            fields = [dataclasses.replace(self._field(grid, table, layers), bounds=bounds) for grid in grids]
            if len(fields) == 1:
                return dataclasses.replace(fields[0], title=title)
            return Stack(fields, True, title=f"{title} · {' | '.join(field.caption for field in fields)}")
        if self.task.axis:
            return self._along(title, {title: table if table.ndim == 1 else table.max(axis=1)})
        if self.task.states == 1 and table.ndim == 2:
            return self._by_action(title, table, None)
        return self._listed(title, table, self.tables.here)

    def _field(self, grid: Grid, table: Array, layers: dict[str, Any]) -> Field:
        laid_out: dict[str, Any] = {name: grid.of(layer) for name, layer in layers.items() if layer is not None}
        laid_out |= marks.on_field(self.agent, grid) or {"marked": grid.place(self.tables.here)}
        return marks.field(
            self.task, grid, table, about=lambda cell: self.state(marks.state_at(grid, cell)), **laid_out
        )

    def _along(self, title: str, tables: dict[str, Array | None]) -> Figure:
        live = truth.live_states(self.task)
        series = [Series(name, live, each[live], 1 + 0 * live) for name, each in tables.items() if each is not None]
        return Plot(series, unit=self.task.axis, title=title)

    def _by_action(self, title: str, table: Array, true: Array | None) -> Figure:
        visits, taken = self.tables.visits, int(self.agent.tape.now.action) if self.agent.steps else None
        counts = visits[0] if visits is not None and visits.ndim == 2 else None
        return Bars(self.task.actions, table[0], taken, true, counts, title=title + " and ◆ truth" * (true is not None))

    def _listed(self, title: str, table: Any, centre: int | None, headers: Sequence[str] = ()) -> Figure:
        """Only the states that an agent can be in, and the one asked for."""
        task, visits, live = self.task, self.tables.visits, truth.live_states(self.task)
        centre = self.tables.here if centre is None else centre
        place = int(np.searchsorted(live, centre))
        states = sorted({centre, *live[max(0, place - _PAGE) : place + _PAGE].tolist()})
        about = lambda cell: self.state(states[cell[0]])  # noqa: E731
        if table.dtype.kind == "f" and table.ndim == 1 and len(live) <= MOST_BARS:
            return Bars(list(map(task.describe, states)), table[states], states.index(centre), title=title, about=about)
        by_action = table.ndim == 2 and not headers
        headers = headers or (
            [task.actions.label(a) for a in range(table.shape[1])] if by_action else [title.split("  ")[0]]
        )
        rows: Rows = [
            [task.describe(s), *(value if value > -np.inf else "" for value in np.ravel(table[s]).tolist())]
            for s in states
        ]
        if by_action and visits is not None:
            headers = [*headers, "visits"]
            rows = [[*row, int(visits[s].sum())] for s, row in zip(states, rows, strict=True)]
        return Sheet(["state", *headers], rows, states.index(centre), title=title, about=about)
