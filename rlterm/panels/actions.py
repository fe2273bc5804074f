"""What any agent can show of its choices: each action's value, and how well its greedy policy does."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.parts import Parts
from rlterm.core.arrays import Array
from rlterm.core.errors import NoPolicyError
from rlterm.core.figures import Bars, Figure
from rlterm.envs import exact
from rlterm.envs.actions import ContinuousActions
from rlterm.panels.display import Display, Gauge, Panels

GREEDY = "greedy"
_BACKUPS_A_STEP = 32  # that take about as long


def bars(agent: Agent, values: Array | None, marked: Any = None) -> Figure:
    """An action with no finite value is one that the agent never takes there."""
    if values is None:
        return Bars([], [], title="action values")
    actions, title = agent.task.actions, agent.parts().action_title
    if isinstance(actions, ContinuousActions):  # the values are one action's numbers
        return Bars(actions, values, bounds=actions.ends.ravel().tolist(), title=title)
    shown = np.flatnonzero(np.isfinite(values)).tolist() or list(range(len(values)))
    place = shown.index(marked) if marked in shown else int(np.argmax(values[shown]))
    return Bars([actions[a] for a in shown], values[shown], place, title=title)


def greedy_return(agent: Agent, steps: int) -> float | None:
    """The greedy policy's return, for about the cost of so many steps: exact if it can be, else from some play."""
    parts = agent.parts()
    if parts.greedy_return is None:
        return None
    task = agent.task.current(parts.world)
    small = parts.tables and task.states * task.limit <= _BACKUPS_A_STEP * steps
    with contextlib.suppress(NoPolicyError):
        if small and task.model is not None and (chances := agent.policy().chances()) is not None:
            return exact.return_within(task.model, task.limit, chances)
    return parts.greedy_return(steps)


class ActionDisplay(Display):
    part: Parts

    def panels(self) -> Panels:
        return {"values": self.values, "actions": self.values} if self.part.tables else {"values": self.values}

    def values(self) -> Figure:
        """Each action's value in the current state."""
        return bars(self.agent, self.part.action_values())

    def gauges(self) -> Sequence[Gauge]:
        """A thirtieth of the steps go to playing greedily, unless the agent holds trials of its own."""
        if self.part.greedy_return is None or GREEDY in self.agent.layout.curves:
            return ()
        every = max(self.agent.settings.budget // 64, 4 * self.task.limit)
        if self.task.model is not None and (backups := self.task.states * self.task.limit) <= every:
            every = max(every, 8 * backups)  # each reading is exact

        def read() -> dict[str, float]:
            score = greedy_return(self.agent, max(every, self.agent.steps // 8) // 32)
            return {} if score is None else {GREEDY: score}

        return [Gauge(read, every, 8)]
