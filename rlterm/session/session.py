"""`rlterm.Session`: one run of one algorithm on one environment, in the caller's process."""

import contextlib
import copy
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from rlterm.agents.base import NO_ACTION
from rlterm.agents.policy import Policy
from rlterm.analysis.evaluate import evaluate
from rlterm.core import conditions, freeze, tape
from rlterm.core.arrays import State
from rlterm.core.compiled import clock
from rlterm.core.errors import Error
from rlterm.core.settings import Tunable, whole
from rlterm.core.words import plural
from rlterm.envs.worlds import Env
from rlterm.session import files, interrupts, panels, reports
from rlterm.session.blocks import fingerprint
from rlterm.session.export import export
from rlterm.session.history import Change, History
from rlterm.session.records import Evaluation, Record, Records
from rlterm.session.setup import prepare
from rlterm.session.timeline import Timeline
from rlterm.session.training import Training
from rlterm.store import places
from rlterm.views import View

MAX_RECORDS = 100_000
_MOST_AT_ONCE = 64  # rounds between chances for Ctrl-C, and for a snapshot
_SLICE_SECONDS = 0.02


class Session(Tunable):
    def __init__(
        self, env: str, algo: str, seed: int = 0, env_args: Mapping[str, Any] | None = None, **settings: Any
    ) -> None:
        self.seed = whole("seed", seed, 0, 2**64)
        self.algo, cls, self.task, chosen = prepare(env, algo, env_args or {}, settings)
        self.agent = cls(self.task, chosen, self.seed)
        self.history = History(self.agent)
        self.breakpoints: tuple[str, ...] = ()
        self.seconds = 0.0  # spent learning
        self.revision = 0  # rises with every change to what a save would hold
        self.stamps: dict[Path, object] = {}  # of the files that hold this session, which it may write again
        self._seen: list[bytes] | None = fingerprint(self.agent.watched())
        self._sound = False

    def __repr__(self) -> str:
        return f"<Session {self.task.title} {self.algo}, {plural(self.steps, self.agent.unit)}>"

    # What there is to read

    @property
    def steps(self) -> int:
        return self.agent.steps

    @property
    def episodes(self) -> int:
        return int(self.agent.tape.clock.episodes)

    @property
    def settings(self) -> Any:
        return self.agent.settings

    @property
    def changes(self) -> tuple[Change, ...]:
        """Each `tune`: its step and its new values."""
        return self.history.changes

    @property
    def q(self) -> Any:
        return self.agent.q

    @property
    def v(self) -> Any:
        return self.agent.v

    @property
    def net(self) -> Any:
        return self.agent.net

    @property
    def env(self) -> Env:
        """A Gymnasium env like the run's. Stepping it does not touch the run."""
        return self.task.env

    def state(self) -> State:
        """A copy of all that decides the run's future."""
        self.notice_edits()
        arrays = {name: np.array(array) for name, array in self.agent.state().items()}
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
        return Evaluation(**vars(evaluate(self.task, self.policy(latest), count, seed, progress)))

    def why(self) -> Record:
        """The latest step."""
        if not self.steps:
            raise Error("there is no update to explain yet. Take a step first.")
        return self._records(1)[0]

    def show(self, panel: str | None = None, *args: object) -> View:
        """A panel, or the main screen, to print or to display in a notebook."""
        return View(panels.dashboard(self) if panel is None else panels.figure(self, panel, *args))

    # Learning

    def advance(self, steps: int, action: int = NO_ACTION, by_hand: bool = False) -> str:
        """Take steps in one go. Returns why the run must stop here, if it must."""
        self.notice_edits()
        if not self._sound:
            self._require_finite()
        self._seen, self.revision, start = None, self.revision + 1, clock()
        with interrupts.deferred():
            self.history.advance(steps, action, by_hand)
            self.seconds += clock() - start
        hit = self.agent.tape.stop[0]
        return f"stopped at step {self.steps:,}, where {self.breakpoints[hit]}" if hit >= 0 else self.agent.halted()

    def train(self, steps: int | None = None, seconds: float | None = None) -> Training:
        """Train for the default budget, or `steps` more, or `seconds`. Stops early at a breakpoint."""
        training = Training(self, steps, seconds)
        try:
            while not training.done:
                training.run(_SLICE_SECONDS)
        finally:
            self.expect_edits()
        return training

    def step(self, count: int = 1) -> Records:
        """Take steps, and return a record of each."""
        count, stride = whole("the number of steps", count, 0), self.agent.stride
        if count > MAX_RECORDS * stride:
            raise Error(f"`step` records up to {MAX_RECORDS * stride:,} steps at once. Use `train {count}`.")
        goal = self.steps + count
        with self._recording() as records:
            while self.steps < goal and not records.ending:
                self._record(records, min(goal - self.steps, stride * min(len(records) + 1, _MOST_AT_ONCE)))
        return records

    def move(self) -> Records:
        """Step up to the next real move, and record that. For all but the search methods it is one step."""
        with self._recording() as records:
            self._record_after(records, self.agent.until_move() - 1)
        return records

    def episode(self) -> Records:
        """Step to the end of the episode, or for a planner, of the sweep."""
        agent = self.agent
        with self._recording() as records:
            if agent.lap_length:
                end = self.steps + agent.lap_length - self.steps % agent.lap_length
                self._record_after(records, max(0, end - self.steps - tape.ROWS))
                while self.steps < end and not records.ending:
                    self._record(records, min(end - self.steps, _MOST_AT_ONCE))
                return records
            while not (records.ending or (records and (records[-1].terminated or records[-1].truncated))):
                self._record_after(records, agent.until_move() - 1)
        return records

    def act(self, action: object) -> Records:
        """Take one step with this action, by name or number, in place of the agent's choice."""
        if not self.agent.acts:
            raise Error(f"{self.algo} does not move in the world. `play` lets you move.")
        with self._recording() as records:
            self._record(records, 1, self.task.actions.parse(action))
        return records

    @contextlib.contextmanager
    def _recording(self) -> Iterator[Records]:
        try:
            yield Records()
        finally:
            self.expect_edits()

    def _record(self, records: Records, steps: int, action: int = NO_ACTION) -> None:
        before = self.steps
        records.ending = self.advance(steps, action, by_hand=True)
        records += self._records((self.steps - before) // self.agent.stride)

    def _record_after(self, records: Records, skipped: int) -> None:
        """Record one step, after some that go unrecorded unless one of them stops the run."""
        if skipped and (ending := self.train(skipped).ending):
            records.ending = ending
            records += self._records(1)
        else:
            self._record(records, 1)

    def _records(self, count: int) -> list[Record]:
        return [Record(row, self.agent.operands, self.agent.explain) for row in tape.latest(self.agent.tape, count)]

    def tune(self, **settings: Any) -> None:
        """Change settings from this step on."""
        self.notice_edits()
        if changed := self.agent.tune(settings):
            self.history.changes += ((self.steps, changed),)
            self._commit_change()

    # Edits. The user writes straight into live arrays, so they are found by comparing hashes.

    def expect_edits(self) -> None:
        """Call after learning, before the user's code can run."""
        if self._seen is None:
            self._seen = fingerprint(self.agent.watched())

    def notice_edits(self) -> None:
        if self._seen is not None and self._seen != fingerprint(self.agent.watched()):
            self._sound = False
            self._commit_change()

    def _commit_change(self) -> None:
        self.agent.changed()
        self.history.remember()
        self.revision += 1
        self._seen = fingerprint(self.agent.watched())

    def _require_finite(self) -> None:
        for name, array in self.agent.parameters().items():
            if not np.isfinite(array).all():
                place = np.argwhere(~np.isfinite(array))[0].tolist()
                raise Error(
                    f"{name}{place} is {array[tuple(place)]}, which would spread. Give it a number, or go back."
                )
        self._sound = True

    # Debugging

    @property
    def reach(self) -> int:
        """How many steps `back` can undo."""
        return self.steps - self.history.earliest

    def back(self, count: int = 1) -> None:
        """Undo steps, and all that was learned, edited or tuned since."""
        stride = self.agent.stride
        count = -(-whole("the number of steps", count, 0) // stride) * stride
        self._require_exact()
        if count > self.reach:
            raise Error(f"cannot go back {count:,}: the run remembers {plural(self.reach, self.agent.unit)}.")
        if count:
            with interrupts.deferred():
                self.history.rewind(self.steps - count)
                self.revision += 1
                self._seen, self._sound = fingerprint(self.agent.watched()), False

    def timeline(self) -> Timeline:
        """The latest episode's moments, each with its scene, action values and record."""
        self._require_exact()
        self.notice_edits()
        return Timeline(self.history)

    def _require_exact(self) -> None:
        if obstacle := self.agent.obstacle():
            raise Error(f"this run cannot be replayed: {obstacle}.")

    def break_when(self, condition: str) -> None:
        """Stop on any step for which the condition holds, such as `reward > 0`."""
        self._set_breakpoints(tuple(dict.fromkeys((*self.breakpoints, str(condition).strip()))))

    def unbreak(self, number: int | None = None) -> None:
        """Remove one breakpoint, counting from 1, or all of them."""
        if number is not None and not self.breakpoints:
            raise Error("there are no breakpoints.")
        gone = number is not None and whole("the breakpoint's number", number, 1, len(self.breakpoints))
        self._set_breakpoints(tuple(text for i, text in enumerate(self.breakpoints, 1) if gone and i != gone))

    def _set_breakpoints(self, breakpoints: tuple[str, ...]) -> None:
        actions = {name: a for a, name in enumerate(self.task.actions) if name.isidentifier()}
        program = conditions.assemble(breakpoints, self.agent.columns(), actions)
        self.agent.tape, self.breakpoints = self.agent.tape._replace(program=program), breakpoints
        self.agent.tape.stop[0], self.revision = -1, self.revision + 1

    def fork(self) -> Self:
        """An independent copy of the whole run."""
        self.notice_edits()
        twin = copy.copy(self)
        twin.agent = type(self.agent)(self.task, self.settings, self.seed)
        twin.agent.restore(self.agent.state())
        twin.history, twin.stamps = self.history.copy_for(twin.agent), {}
        twin._set_breakpoints(self.breakpoints)
        return twin

    def doctor(self) -> reports.Diagnosis:
        """What is wrong with the run, with the evidence and the command that would fix it."""
        return reports.Diagnosis(self)

    def check(self, rule: str = "q-learning") -> reports.Check:
        """Compare the updates of the user's own agent with a built-in rule's."""
        return reports.Check(self, rule)

    def compare(self, *others: "Session | str | os.PathLike[str]") -> View:
        """This run beside others, given as sessions or by name."""
        named = {"A": self}
        for letter, other in zip("BCDEFGHIJKLMNOPQRSTUVWXYZ", others, strict=False):
            named |= {letter: other} if isinstance(other, Session) else {Path(other).stem: self.open(other)}
        if len(named) < 2:
            raise Error("give at least one other run to compare with.")
        return reports.comparison(named)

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
    def open(cls, name: str | os.PathLike[str], trust: bool = False) -> "Session":
        """A saved run. One that uses someone's own agent or env runs their code, so it needs `trust`."""
        session = files.load(cls, places.existing(name), trust)
        session._seen = fingerprint(session.agent.watched())
        return session

    def close(self) -> None:
        """End any helper processes now, rather than when the session is collected."""
        self.agent.close()
