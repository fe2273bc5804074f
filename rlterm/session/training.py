"""A stretch of training, taken in slices so that whoever drives it can do other things in between."""

import math
from functools import cached_property

from rlterm.core.compiled import clock
from rlterm.core.figures import Figure, Note, Phrase, Stack
from rlterm.core.recording import NEVER
from rlterm.core.settings import NO_END, real, whole
from rlterm.core.words import brief, duration, number, plural
from rlterm.panels import curves_of
from rlterm.panels.actions import GREEDY, greedy_return
from rlterm.session.run import Run
from rlterm.views import Shown

_LAST_STEPS = 1000  # a snapshot this far from the end makes going back over them quick
_CLOSING_STEPS = 5000  # of greedy play, for the last line


class Training(Shown):
    def __init__(
        self, session: Run, steps: int | None = None, seconds: float | None = None, episodes: int | None = None
    ) -> None:
        self._session, self._first, self._first_episode = session, session.steps, session.episodes
        self._allowed = math.inf if seconds is None else real("seconds", seconds, 0, 1e9)
        self._last_episode = None if episodes is None else session.episodes + whole("episodes", episodes, 0)
        self.goal = NEVER
        if steps is not None:
            self.goal = self._first + whole("steps", steps, 0)
        elif seconds is None and episodes is None:  # the rest of the budget, or once it is spent, as much again
            budget = session.settings.budget
            self.goal = budget if self._first < budget else self._first + budget
        self.steps, self.episodes, self.seconds, self.ending = 0, 0, 0.0, ""
        self.speed = 0.0  # steps a second, lately
        self._slice = 1

    @property
    def done(self) -> bool:
        enough = self._last_episode is not None and self._session.episodes >= self._last_episode
        return bool(self.ending) or enough or self._session.steps >= self.goal or self.seconds >= self._allowed

    @property
    def is_open_ended(self) -> bool:
        """Whether it goes on for as long as the agent does."""
        return self.goal >= NO_END and self._allowed == math.inf and self._last_episode is None

    def run(self, seconds: float) -> None:
        """Train for about this long."""
        session, before, start = self._session, self._session.steps, clock()
        landmark = self.goal - _LAST_STEPS
        steps = min(self._slice, (landmark if before < landmark else self.goal) - before)
        self.ending = session.advance(steps, episodes=self._last_episode)
        self.episodes = session.episodes - self._first_episode
        if before < landmark <= session.steps and self.seconds > seconds:
            session.history.remember()
        taken, elapsed = session.steps - before, max(clock() - start, 1e-9)
        self.steps, self.seconds = self.steps + taken, self.seconds + elapsed
        self.speed += (taken / elapsed - self.speed) * min(1, elapsed / min(self.seconds, 1))
        self._slice = max(1, int(taken * min(8, min(seconds, self._allowed - self.seconds) / elapsed)))

    @property
    def share(self) -> float:
        laps = self.episodes / max(self._last_episode - self._first_episode, 1) if self._last_episode else 0
        return min(1, max(self.steps / max(self.goal - self._first, 1), self.seconds / (self._allowed or 1), laps))

    @property
    def seconds_left(self) -> float:
        left = min((self.goal - self._session.steps) / (self.speed or 1), self._allowed - self.seconds)
        return max(0, min(left, self.seconds * (1 / max(self.share, 1e-3) - 1) if self._last_episode else left))

    def progress(self) -> str:
        rate = f"{brief(self.speed)}/s"
        if self._session.agent.parts().settles or self.is_open_ended:
            return rate
        return f"{self.share:.0%} · {rate} · {duration(round(self.seconds_left) or 1).replace('.0', '')} left"

    def figure(self) -> Figure:
        at_break = self.ending and self._session.at_breakpoint
        return Stack([self.brief(), self._session.why().figure()]) if at_break else self.brief()

    def brief(self) -> Figure:
        session = self._session
        laps = f" ({plural(self.episodes, session.agent.layout.lap)})" * (self._last_episode is not None)
        line: list[Phrase] = [f"Trained {plural(self.steps, session.unit)}{laps} in {duration(self.seconds)}"]
        return Note([[*line, "; ", (self.ending, "accent")] if self.ending else line + self._result])

    @cached_property
    def _result(self) -> list[Phrase]:
        """The greedy policy's score, with the exploring one beside it."""
        agent = self._session.agent
        if told := agent.parts().result():
            return [f"; {told}"]
        greedy = greedy_return(agent, _CLOSING_STEPS)
        curve = next(each for each in curves_of(agent) if not each.name.startswith(GREEDY))
        lately = number(curve.recent()) if curve.steps.size else ""
        if greedy is None:
            return [f"; {curve.name} lately ", (lately, "strong")] if lately else []
        return [f"; greedy {agent.task.score} ", (number(greedy), "strong"), f", exploring {lately}" * bool(lately)]
