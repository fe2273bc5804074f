"""`rlterm.Session`: one run of one algorithm on one environment, in the caller's process."""

import contextlib
import copy
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from rlterm.agents.policy import Policy
from rlterm.analysis.evaluate import evaluate
from rlterm.core import freeze, tape
from rlterm.core.arrays import State
from rlterm.core.errors import Error
from rlterm.core.settings import whole
from rlterm.core.words import plural
from rlterm.envs.worlds import Env
from rlterm.session import files, interrupts, panels, reports, stepping
from rlterm.session.comparison import Comparison
from rlterm.session.export import export
from rlterm.session.records import Evaluation, Records
from rlterm.session.run import Run
from rlterm.session.timeline import Timeline
from rlterm.session.training import Training
from rlterm.store import places
from rlterm.views import View

MAX_RECORDS = 100_000
_MOST_AT_ONCE = 64  # rounds between chances for Ctrl-C, and for a snapshot
_SLICE_SECONDS = 0.02


class Session(Run):
    @property
    def env(self) -> Env:
        """A Gymnasium env like the run's. Stepping it does not touch the run."""
        return self.task_now.env

    def state(self) -> State:
        """A copy of all that decides the run's future."""
        self.notice_edits()
        arrays = {name: np.array(array) for name, array in stepping.state_of(self.agent).items()}
        return arrays | {"settings": freeze.to_bytes(self.settings.values())}

    def policy(self, latest: bool = False) -> Policy:
        """For one episode: a raw Gymnasium observation in, the greedy action out."""
        return self.agent.policy(latest)

    def evaluate(
        self,
        episodes: int | None = None,
        latest: bool = False,
        seed: int | None = None,
        progress: Callable[[int], None] = lambda done: None,
    ) -> Evaluation:
        """Play the policy in the real Gymnasium env. The run does not change."""
        count = self.task.episodes if episodes is None else whole("episodes", episodes, 1, 10**8)
        seed = self.seed if seed is None else whole("seed", seed, 0, 2**64)
        return Evaluation(**vars(evaluate(self.task_now, self.policy(latest), count, seed, progress)))

    def show(self, panel: str | None = None, *args: object) -> View:
        """A panel, or the main screen, to print or to display in a notebook."""
        return View(panels.named(self, panel, *args))

    # Learning

    def train(self, steps: int | None = None, seconds: float | None = None, episodes: int | None = None) -> Training:
        """Train for the default budget, or `steps` or `episodes` more, or `seconds`. Stops early at a breakpoint."""
        training = Training(self, steps, seconds, episodes)
        try:
            while not training.done:
                training.run(max(_SLICE_SECONDS, self.slice_seconds))
        finally:
            self.expect_edits()
        return training

    def step(self, count: int = 1) -> Records:
        """Take steps, and return a record of each."""
        count, stride = whole("the number of steps", count, 0), self.agent.layout.stride
        if count > MAX_RECORDS * stride:
            raise Error(f"`step` records up to {MAX_RECORDS * stride:,} steps at once. Use `train {count}`.")
        goal = self.steps + count
        with self._recording() as records:
            while self.steps < goal and not records.ending:
                self._record(records, min(goal - self.steps, stride * min(len(records) + 1, self._most_at_once)))
        return records

    def move(self) -> Records:
        """Step up to the next real move, and record that. For all but the search methods it is one step."""
        with self._recording() as records:
            self._record_after(records, self.agent.parts().until_move - 1)
        return records

    def episode(self) -> Records:
        """Step to the end of the episode, or for a planner, of the sweep."""
        agent, lap = self.agent, self.agent.layout.lap_length
        with self._recording() as records:
            if lap:
                end = self.steps + lap - self.steps % lap
                self._record_after(records, max(0, end - self.steps - tape.ROWS))
                while self.steps < end and not records.ending:
                    self._record(records, min(end - self.steps, _MOST_AT_ONCE))
                return records
            while not (records.ending or (records and (records[-1].terminated or records[-1].truncated))):
                self._record_after(records, agent.parts().until_move - 1)
        return records

    def act(self, action: object) -> Records:
        """Take one step with this action, by name or number, in place of the agent's choice."""
        if not self.agent.parts().acts:
            raise Error(f"{self.algo} does not move in the world. `play` lets you move.")
        chosen, values = self.task.actions.parse(action), self.agent.parts().action_values()
        if self.task.allowed is not None and values is not None and values[chosen] == -np.inf:
            raise Error(f"this state does not allow the action {self.task.actions[chosen]}.")
        with self._recording() as records:
            self._record(records, 1, chosen)
        return records

    @property
    def _most_at_once(self) -> int:
        return min(_MOST_AT_ONCE, self.agent.recording.whole_rows)

    @contextlib.contextmanager
    def _recording(self) -> Iterator[Records]:
        try:
            yield Records()
        finally:
            self.expect_edits()

    def _record(self, records: Records, steps: int, action: Any = None) -> None:
        before = self.steps
        records.ending = self.advance(steps, action, by_hand=True)
        records += self.records((self.steps - before) // self.agent.layout.stride)

    def _record_after(self, records: Records, skipped: int) -> None:
        """Record one step, after some that go unrecorded unless one of them stops the run."""
        if skipped and (ending := self.train(skipped).ending):
            records.ending = ending
            records += self.records(1)
        else:
            self._record(records, 1)

    # Debugging

    def back(self, count: int = 1) -> None:
        """Undo steps, and all that was learned, edited or tuned since."""
        stride = self.agent.layout.stride
        count = -(-whole("the number of steps", count, 0) // stride) * stride
        self._require_exact()
        if count > self.reach:
            raise Error(f"cannot go back {count:,}: the run remembers {plural(self.reach, self.unit)}.")
        if count:
            with interrupts.deferred():
                self.history.rewind(self.steps - count)
                self.note_restored()

    def timeline(self) -> Timeline:
        """The latest episode's moments, each with its scene, action values and record."""
        self._require_exact()
        self.notice_edits()
        return Timeline(self.history)

    def _require_exact(self, how: str = "replayed") -> None:
        if reason := self.agent.parts().inexact():
            raise Error(f"this run cannot be {how}: {reason}.")

    def fork(self) -> Self:
        """An independent copy of the whole run."""
        self.notice_edits()
        self._require_exact("copied")
        twin = copy.copy(self)
        twin.agent = type(self.agent)(self.task, self.settings, self.seed)
        stepping.restore(twin.agent, stepping.state_of(self.agent))
        twin.history, twin.stamps = self.history.copy_for(twin.agent), {}
        twin.set_breakpoints(self.breakpoints)
        return twin

    def doctor(self) -> reports.Diagnosis:
        """What is wrong with the run, with the evidence and the command that would fix it."""
        return reports.Diagnosis(self)

    def check(self, rule: str = "q-learning") -> reports.Check:
        """Compare the updates of the user's own agent with a built-in rule's."""
        return reports.Check(self, rule)

    def compare(self, *others: "Session | str | os.PathLike[str]") -> Comparison:
        """This run beside others, given as sessions or by name."""
        named = {"A": self}
        for letter, other in zip("BCDEFGHIJKLMNOPQRSTUVWXYZ", others, strict=False):
            named |= {letter: other} if isinstance(other, Session) else {Path(other).stem: self.open(other)}
        if len(named) < 2:
            raise Error("give at least one other run to compare with.")
        return Comparison(named)

    # Files

    def export(self, file: str | os.PathLike[str], what: str = "", overwrite: bool = False) -> Path:
        """Write curves, tables, weights, a GIF or a picture of the screen, as the file's ending says."""
        self.notice_edits()
        return export(self, file, what, overwrite)

    def save(self, name: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write the whole run to a path, or to a name in the sessions folder."""
        self.notice_edits()
        files.save(self, path := places.path_for(name), overwrite, replay=True)
        return path

    @classmethod
    def open(cls, name: str | os.PathLike[str], trust: bool = False, **objects: Any) -> Self:
        """A saved run. One that uses someone's own agent or env runs their code, so it needs `trust`.

        One that was given its `env`, or a setting, as a Python object needs that object again.
        """
        return files.load(cls, places.existing(name), trust, objects)

    def close(self) -> None:
        """End any helper processes now, rather than when the session is collected."""
        self.agent.close()
