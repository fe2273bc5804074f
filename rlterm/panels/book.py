"""What some of the book's tasks show beyond an agent's tables."""

from collections.abc import Sequence

import numpy as np

from rlterm.agents.parts import LinearWeights
from rlterm.core.figures import Series
from rlterm.envs.book.baird import Baird
from rlterm.envs.book.bandit import Bandit
from rlterm.envs.book.gridworld import Gridworld
from rlterm.panels.display import Display, Gauge, display

OPTIMAL = "optimal"
_MOST_RECENT_PULLS = 200  # few enough that drifting arms keep their order


@display.register(Bandit)
class BanditDisplay(Display):
    """The share of recent pulls that were of the best arm."""

    def gauges(self) -> Sequence[Gauge]:
        return [] if self.agent.parts().world is None else [Gauge(self._read, 10)]

    def _read(self) -> dict[str, float]:
        true = self.part.arm_values(self.agent.parts().world)
        pulled = self.agent.recording.steps(min(10 + self.agent.steps // 32, _MOST_RECENT_PULLS))["action"]
        return {OPTIMAL: float(np.mean(true[pulled.astype(int)] == true.max()))}

    def curves(self) -> Sequence[Series]:
        return [self.agent.recording.curve(OPTIMAL)]


@display.register(Gridworld)
class GridworldDisplay(Display):
    def curves(self) -> Sequence[Series]:
        """Where steps are free, a long way to the goal returns as much as a short one. Only the length tells."""
        free_steps = self.part.path and not self.part.definition.rules.step_reward
        return [self.agent.recording.curve("length")] if free_steps and self.agent.parts().acts else []


@display.register(Baird)
class BairdDisplay(Display):
    def featured(self) -> Sequence[str]:
        return ["weight-curves"] * any(isinstance(part, LinearWeights) for part in self.agent.parts().others)
