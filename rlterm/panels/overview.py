"""All that can be shown of an agent, gathered from its parts."""

from rlterm.agents.base import Agent
from rlterm.core.figures import Series
from rlterm.panels.actions import GREEDY, ActionDisplay
from rlterm.panels.display import Display, Gauge, Panels, display
from rlterm.panels.tables import TableDisplay


def _displays(agent: Agent) -> list[Display]:
    """Where two have a panel of one name, the later counts."""
    parts = agent.parts()
    tables = [TableDisplay(parts.tables, agent)] if parts.tables else []
    others = [display(part, agent) for part in (parts.network, *parts.others, agent.task) if part is not None]
    return [ActionDisplay(parts, agent), *tables, *others]


def panels_of(agent: Agent) -> Panels:
    return {name: panel for each in _displays(agent) for name, panel in each.panels().items()}


def featured(agent: Agent) -> list[str]:
    """The panels of the main screen. A display that places the curves comes first, and then the task's own."""
    *others, own = _displays(agent)
    choices = sorted((each.featured() for each in (own, *others)), key=lambda names: "curves" not in names)
    return list(dict.fromkeys(name for names in choices for name in names)) or ["values"]


def gauges_of(agent: Agent) -> list[Gauge]:
    return [gauge for each in _displays(agent) for gauge in each.gauges()]


def curves_of(agent: Agent) -> list[Series]:
    """The curves worth a sparkline, the most telling first: the greedy policy's score, once there is one."""
    parts, score = agent.parts(), agent.task.score
    labels = {"return": score, "error": "TD error", GREEDY: f"greedy {score}", **parts.labels}
    names = [GREEDY] * bool(agent.recording.curve(GREEDY).steps.size) + [
        name for name in parts.curves if name != GREEDY
    ]
    named = [agent.recording.curve(name, labels.get(name, "")) for name in names]
    *others, own = _displays(agent)
    scores = 1 + (GREEDY in names)
    return [*named[:scores], *own.curves(), *named[scores:], *(curve for each in others for curve in each.curves())]
