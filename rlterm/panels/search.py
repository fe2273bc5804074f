"""A search: its belief, its tree or its archive."""

from collections.abc import Sequence

from rlterm.agents.parts import SearchParts
from rlterm.panels.display import Display, Gauge, Panels, display


@display.register(SearchParts)
class SearchDisplay(Display):
    part: SearchParts

    def panels(self) -> Panels:
        return self.part.panels

    def featured(self) -> Sequence[str]:
        return self.part.featured

    def gauges(self) -> Sequence[Gauge]:
        return [Gauge(self.part.gauges, 1)] if self.part.gauges else []
