"""An agent and its tape as one: stepping with the gauges read on the way, and the state of both."""

from collections.abc import Sequence
from typing import Any

from rlterm.agents.base import Agent
from rlterm.core.arrays import State, nested, part
from rlterm.panels import gauges_of
from rlterm.panels.display import Gauge


def advance(
    agent: Agent, steps: int, action: Any = None, episodes: int | None = None, gauges: Sequence[Gauge] | None = None
) -> None:
    """Stops early at a breakpoint, once the agent has halted, or once the run has had so many episodes."""
    recording, goal, gauges = agent.recording, agent.steps + steps, gauges_of(agent) if gauges is None else gauges
    recording.resume(episodes)
    while agent.steps < goal and not recording.stopped and not agent.halted():
        dues = [gauge.due(agent.steps) for gauge in gauges]
        agent.advance(min([goal, *dues]) - agent.steps, action)
        for gauge, due in zip(gauges, dues, strict=True):
            if agent.steps >= due or (recording.stopped and agent.halted()):
                recording.plot(gauge.read())


def state_of(agent: Agent, whole: bool = True) -> State:
    """If not `whole`, without what is bulky and can be gathered again, such as replay."""
    state, bulky = agent.state(), () if whole else agent.parts().regathered
    kept = {name: array for name, array in state.items() if not name.startswith(bulky)}
    return kept | nested("tape", agent.recording.state())


def restore(agent: Agent, state: State) -> None:
    actions = agent.task.actions
    agent.recording.restore(part("tape", state), 0 if actions.size else len(actions))
    agent.restore(state)
