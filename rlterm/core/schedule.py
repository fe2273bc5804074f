"""A number that falls as a count grows: ε or a step size over the run, or an entry's step size over its updates."""

import math
from typing import Any, NamedTuple

from rlterm.core.compiled import compiled

CURVES = ("linear", "exponential", "harmonic")
LINEAR, EXPONENTIAL, HARMONIC = range(len(CURVES))


@compiled
class Schedule(NamedTuple):
    """After `span`, a linear one is at its end, an exponential has 1/e of its way left, and a harmonic half."""

    start: float
    end: float
    span: float = 1.0
    first: float = 0.0  # the count at which it begins to fall
    curve: int = LINEAR

    def at(self, count: float) -> float:
        gone = max(count - self.first, 0.0)
        if self.curve == HARMONIC:
            left = self.span / (self.span + gone)
        else:
            left = max(1 - gone * (1 / self.span), 0.0) if self.curve == LINEAR else math.exp(-gone / self.span)
        return self.end + (self.start - self.end) * left


def schedule(settings: Any, name: str) -> Schedule:
    """From the settings NAME and NAME_end, and those of NAME_steps, NAME_from, NAME_hold and NAME_curve that exist."""

    def of(suffix: str, default: Any) -> Any:
        return getattr(settings, name + suffix, default)

    span, start = of("_steps", settings.budget), float(getattr(settings, name))
    held = of("_hold", 0.0) * span
    curve = CURVES.index(of("_curve", "linear"))
    return Schedule(start, float(of("_end", start)), float(span - held), float(of("_from", 0) + held), curve)
