"""The latest episode, moment by moment, recovered by replay."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.figures import Board, Dashboard, Figure, Sheet
from rlterm.core.recording import Row
from rlterm.core.words import number
from rlterm.panels import marks
from rlterm.panels.actions import bars
from rlterm.session.history import History
from rlterm.session.records import Record
from rlterm.views import Shown


class Moment(NamedTuple):
    """The world and the action values as the agent saw them, and the step that it then took."""

    scene: Figure
    values: Array | None
    record: Record


class Timeline(Shown, Sequence[Moment]):
    """Holds for as long as the run stays where it is."""

    page_size = 64  # moments recovered by one replay

    def __init__(self, history: History) -> None:
        agent = self.agent = history.agent
        self._history, self.end = history, agent.steps
        self.start = max(history.earliest, self.end - int(agent.tape.now.t) * agent.layout.stride)
        self._pages: dict[int, list[Moment]] = {}
        if self.start == self.end:
            raise Error("there is no step to look back on since this run was opened. Take one first.")

    def __len__(self) -> int:
        return (self.end - self.start) // self.agent.layout.stride

    def steps_back(self, index: int) -> int:
        """How far `back` must go to stand at that moment."""
        return (len(self) - index) * self.agent.layout.stride

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        page, place = divmod(range(len(self))[index], self.page_size)
        if page not in self._pages:
            self._pages = {**dict(list(self._pages.items())[-3:]), page: self._replay(page)}
        return self._pages[page][place]

    def _replay(self, page: int) -> list[Moment]:
        agent = self.agent
        if agent.steps != self.end:
            raise Error("the run has moved on since this timeline was made.")
        first = self.start + page * self.page_size * agent.layout.stride
        seen, rows = [], list[Row]()
        for _ in self._history.revisit(first, min(self.end, first + self.page_size * agent.layout.stride)):
            seen.append((agent.parts().scene(), agent.parts().action_values()))
            rows += agent.recording.latest(1 if agent.steps > first else 0)
        return [Moment(*view, Record(row, agent)) for view, row in zip(seen, rows, strict=False)]

    def figure(self, index: int = -1) -> Figure:
        index = range(len(self))[index]
        scene, values, record = self[index]
        page = self._pages[index // self.page_size]
        rows: list[list[Any]] = [
            [r.t, self.agent.task.actions.label(r.action), number(r.reward), number(r.episode_return)] for *_, r in page
        ]
        steps = Sheet(["t", "action", "reward", "return"], rows, index % self.page_size, title="timeline")
        title = f"episode {record.episode:,}, step {record.t:,} of {self.agent.tape.now.t:,.0f}"
        why = dataclasses.replace(marks.with_states(record.explanation, self.agent, record), title=title)
        if self.agent.task.states > 1 and isinstance(scene, Board) and scene.agent and self.agent.parts().acts:
            task, path = self.agent.task, [r.state for *_, r in page[: index % self.page_size + 1][-marks.TRAIL :]]
            if isinstance(after := task.scene(np.array([record.next_state])), Board):
                scene = marks.with_move(after, task, path, record.action, record.next_state)
        return Dashboard(
            [
                dataclasses.replace(scene, title="world"),
                bars(self.agent, values, record.action),
                steps,
            ],
            why,
        )
