"""How a part of an agent is shown: its panels, and the curves that are read from it now and then."""

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any, NamedTuple, TypeAlias

from rlterm.agents.base import Agent
from rlterm.core.figures import Figure, Series

# A panel takes the words after `show NAME`. Its docstring is its help.
MOST_BARS = 16  # a list of up to this many numbers is drawn as bars

Panels: TypeAlias = dict[str, Callable[..., Figure]]


class Gauge(NamedTuple):
    """Points for curves that are too costly to plot at each step. The steps at which it is read are fixed."""

    read: Callable[[], dict[str, float]]
    every: int  # steps between readings, at the least
    per_doubling: int = 32  # readings while the run doubles in length, at the most

    def due(self, steps: int) -> int:
        interval = self.every * max(1, (1 << (steps // self.every).bit_length()) // (2 * self.per_doubling))
        return (steps // interval + 1) * interval


class Display:
    """A subclass names the kind of part that it shows with `@display.register(Kind)`. None changes the run."""

    def __init__(self, part: Any, agent: Agent) -> None:
        self.part, self.agent, self.task = part, agent, agent.task

    def panels(self) -> Panels:
        return {}

    def featured(self) -> Sequence[str]:
        """Its panels for the main screen. The curves come after the first, unless it names their place."""
        return ()

    def gauges(self) -> Sequence[Gauge]:
        return ()

    def curves(self) -> Sequence[Series]:
        """Sparklines beyond those that the agent names."""
        return ()


@singledispatch
def display(part: object, agent: Agent) -> Display:
    return Display(part, agent)
