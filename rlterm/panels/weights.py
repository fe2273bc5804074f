"""The weights of a linear method: by name, over time, and as a map of what they value."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlterm.agents.parts import LinearWeights
from rlterm.core.arrays import Array
from rlterm.core.figures import Bars, Chart, Figure, Sheet
from rlterm.core.settings import whole
from rlterm.panels.display import MOST_BARS, Display, Gauge, Panels, display
from rlterm.panels.value_map import value_map

_TRACKED = 32  # weights whose curves are kept
_LISTED = 100


def tracked(weights: LinearWeights) -> dict[str, int]:
    """The place of each weight that has a curve, by the curve's name."""
    places: Array = np.linspace(0, weights.w.size - 1, _TRACKED).round().astype(int)
    return {f"w[{weights.name(place)}]": place for place in dict.fromkeys(places.tolist())}


@display.register(LinearWeights)
class WeightDisplay(Display):
    part: LinearWeights

    def panels(self) -> Panels:
        panels: Panels = {"weights": self.weights, "weight-curves": self.weight_curves}
        if self.task.states:
            return panels
        return {"map": self.map, **panels, **({} if len(self.part.w) > 1 else {"values": self.weights})}

    def featured(self) -> Sequence[str]:
        return ("weights", "weight-curves") if self.task.states else ("values", "map", "weights")

    def gauges(self) -> Sequence[Gauge]:
        places: dict[str, int] = {}

        def read() -> dict[str, float]:
            places.update(places or tracked(self.part))
            return dict(zip(places, self.part.w.take(list(places.values())).tolist(), strict=True))

        return [Gauge(read, min(256, max(1, self.agent.settings.budget // 128)), 16)]

    def weights(self) -> Figure:
        """Each feature's weight, by name. Of very many, the largest."""
        w, shown = self.part.w, np.arange(self.part.w.shape[1])
        if w.size <= MOST_BARS:
            return Bars([self.part.name(place) for place in range(w.size)], w.flatten(), title="weights")
        if len(shown) > _LISTED:
            sizes = np.abs(w).max(axis=0)
            shown = np.argpartition(-sizes, _LISTED)[:_LISTED]
            shown = shown[np.argsort(-sizes[shown])]
        rows = [[self.part.feature_name(int(j)), *w[:, j].tolist()] for j in shown]
        return Sheet(["feature", *(name or "w" for name in self.part.rows)], rows, title="weights")

    def weight_curves(self, count: Any = 8) -> Figure:
        """How the largest weights have moved over the run: `show weight-curves 15` for more."""
        places = tracked(self.part)
        largest = sorted(places, key=lambda name: -abs(self.part.w.flat[places[name]]))[: whole("the count", count)]
        return Chart([self.agent.recording.curve(name) for name in largest], title="weights over time")

    def map(self, x: object = None, y: object = None) -> Figure:
        """Value and policy over two state variables: `show map angle spin`."""
        return value_map(self.task, self.part.outputs, self.part.here, x, y)
