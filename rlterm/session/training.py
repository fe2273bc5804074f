"""A stretch of training, taken in slices so that whoever drives it can do other things in between."""

import math
from typing import TYPE_CHECKING

from rlterm.core.compiled import clock
from rlterm.core.figures import Figure, Note, Phrase, Stack
from rlterm.core.settings import real, whole
from rlterm.core.words import brief, duration, number, plural
from rlterm.views import Shown

if TYPE_CHECKING:
    from rlterm.session.session import Session

_LAST_STEPS = 1000  # a snapshot this far from the end makes going back over them quick


class Training(Shown):
    def __init__(self, session: "Session", steps: int | None = None, seconds: float | None = None) -> None:
        self._session, self._first = session, session.steps
        self._allowed = math.inf if seconds is None else real("seconds", seconds, 0, 1e9)
        self.goal = 2**62
        if steps is not None:
            self.goal = self._first + whole("steps", steps, 0)
        elif seconds is None:  # the rest of the budget, or once it is spent, as much again
            budget = session.settings.budget
            self.goal = budget if self._first < budget else self._first + budget
        self.steps, self.seconds, self.ending = 0, 0.0, ""
        self.speed = 0.0  # steps a second, lately
        self._slice = 1

    @property
    def done(self) -> bool:
        return bool(self.ending) or self._session.steps >= self.goal or self.seconds >= self._allowed

    def run(self, seconds: float) -> None:
        """Train for about this long."""
        session, before, start = self._session, self._session.steps, clock()
        landmark = self.goal - _LAST_STEPS
        self.ending = session.advance(min(self._slice, (landmark if before < landmark else self.goal) - before))
        if before < landmark <= session.steps and self.seconds > seconds:
            session.history.remember()
        taken, elapsed = session.steps - before, max(clock() - start, 1e-9)
        self.steps, self.seconds = self.steps + taken, self.seconds + elapsed
        self.speed += (taken / elapsed - self.speed) * min(1, elapsed / min(self.seconds, 1))
        self._slice = max(1, int(taken * min(8, min(seconds, self._allowed - self.seconds) / elapsed)))

    @property
    def share(self) -> float:
        return min(1, max(self.steps / max(self.goal - self._first, 1), self.seconds / (self._allowed or 1)))

    @property
    def seconds_left(self) -> float:
        return max(0, min((self.goal - self._session.steps) / (self.speed or 1), self._allowed - self.seconds))

    def progress(self) -> str:
        rate = f"{brief(self.speed)}/s"
        if self._session.agent.settles:
            return rate
        return f"{self.share:.0%} · {rate} · {duration(round(self.seconds_left) or 1).replace('.0', '')} left"

    def figure(self) -> Figure:
        at_break = self.ending and self._session.agent.tape.stop[0] >= 0
        return Stack([self.brief(), self._session.why().figure()]) if at_break else self.brief()

    def brief(self) -> Figure:
        agent = self._session.agent
        line: list[Phrase] = [f"Trained {plural(self.steps, agent.unit)} in {duration(self.seconds)}"]
        if not self.ending and (curve := agent.curves()[0]).steps.size:
            line += [f"; {curve.name} lately ", (number(curve.recent()), "strong")]
            if (epsilon := agent.tape.now.epsilon) >= 0.1:  # the greedy policy may be far better
                line.append(f", with epsilon {number(epsilon, 2)}")
        return Note([[*line, "; ", (self.ending, "accent")] if self.ending else line])
