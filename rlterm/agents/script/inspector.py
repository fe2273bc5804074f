"""Reading a running script's variables now and then: to find what it learns, to plot numbers, and to see changes."""

import ast
import contextlib
import itertools
import numbers
from collections.abc import Iterator

import numpy as np

from rlterm.agents.own import tables
from rlterm.agents.own.changes import ArrayCopies, Watch
from rlterm.agents.script import source
from rlterm.agents.script.agent import ScriptAgent, Witnessed
from rlterm.agents.script.mistakes import EXPLORATION, LOSS, Evidence
from rlterm.agents.script.stale_state import StateProbe, suspects
from rlterm.agents.script.streams import Loop
from rlterm.agents.script.tracker import Tracker
from rlterm.agents.script.variables import Variables, as_number, has_role

_SAMPLES_PER_DOUBLING = 16
_MOST_SAMPLED = 100  # numbers
_PROBED_STEPS = 2000  # of a loop, within which its state must be seen to advance
_REMEMBERED = 100_000  # steps taken by hand


class Inspector:
    def __init__(self, script: ScriptAgent, variables: Variables, tracker: Tracker, files: set[str]) -> None:
        self._script, self._learned, self._variables, self._tracker = script, script.learned, variables, tracker
        self.evidence = Evidence(files=files)
        self.next_sample = self._next_search = 0
        self.size = 0  # of the tables and networks, as the work of copying them
        self.watch: tuple[Watch, ArrayCopies, Witnessed] | None = None  # of the step under way, or the latest
        self._baseline: dict[str, int] = {}  # fingerprints from within the present loop

    @contextlib.contextmanager
    def carefully(self) -> Iterator[None]:
        """A variable can be anything at all. If one cannot be read, that must not reach the script."""
        try:
            with np.errstate(all="ignore"):
                yield
        except Exception as error:
            self._tracker.notices[f"Some of the script's variables could not be read: {error!r:.100}"] = None

    def names(self) -> set[str]:
        """Of the script's variables, with those that it has yet to make."""
        nodes = (node for file in self.evidence.files for node in source.nodes(source.text_of(file)))
        return {*self._variables, *(n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))}

    def search(self, is_over: bool = False) -> None:
        """Look through all the variables, for tables, networks and numbers."""
        script, everything = self._script, self._variables.everything()
        self._learned.find(everything)
        self.size = sum(map(tables.size_of, self._learned.things.values()))
        script.review_table()
        self.evidence.files |= {frame.f_code.co_filename for frame in self._variables.frames}
        if self._tracker.loop:
            self.judge(self._tracker.loop, is_over)
        new = {name: as_number(each) for name, each in everything.items() if name not in script.samples}
        for name in sorted(new, key=lambda name: isinstance(everything[name], numbers.Integral)):
            is_wanted = len(script.samples) < _MOST_SAMPLED or has_role(name, f"{EXPLORATION}|{LOSS}")
            if (value := new[name]) is not None and is_wanted:
                script.samples[name] = [(self._tracker.steps, value)]
        for role in (EXPLORATION, LOSS):
            named = (name for name, values in script.samples.items() if has_role(name, role) and values)
            moving = (name for name in named if script.samples[name][0][1] != script.samples[name][-1][1])
            if not any(has_role(name, role) for name in script.plotted):
                script.plotted += itertools.islice(moving, 1)

    def judge(self, loop: Loop, is_over: bool = False) -> None:
        """A loop learns if a table or weights change while it runs.

        A change once it `is_over` may be the update of another loop, which a test came in the middle of. So that
        counts only while no loop is known to learn.
        """
        self._learned.refresh(self._variables.evaluate)
        before, self._baseline = self._baseline, self._learned.fingerprints()
        self.evidence.note(self._tracker.steps, self._learned, self._baseline)
        if any(before.get(name, now) != now for name, now in self._baseline.items()):
            loop.learns |= not is_over or not any(each.learns for each in self._tracker.loops.values())

    def forget_baseline(self) -> None:
        self._baseline = {}

    def sample(self, is_over: bool = False) -> None:
        steps = self._tracker.steps
        interval = max(8, (1 << steps.bit_length()) // (2 * _SAMPLES_PER_DOUBLING))
        self.next_sample = (steps // interval + 1) * interval
        for expression, samples in self._script.samples.items():
            if (value := self._number(expression)) is not None:
                samples.append((steps, value))
        if steps >= self._next_search or is_over:
            self._next_search = 2 * steps
            self.search(is_over)
        elif not self._tracker.loop.learns:
            self.judge(self._tracker.loop)

    def _number(self, expression: str) -> float | None:
        try:
            return as_number(self._variables.evaluate(expression))
        except Exception:  # it is not there just now
            return None

    def probe_state(self) -> bool:
        """Whether to call this at the next step too."""
        tracker, probes = self._tracker, self.evidence.probes
        if tracker.loop not in probes:
            probes[tracker.loop] = StateProbe(suspects(self._variables.frames))
        if probes[tracker.loop].decided or tracker.loop.steps >= _PROBED_STEPS:
            return False
        tracker.count_steps()
        probes[tracker.loop].note(tracker.steps, tracker.stream, self._variables)
        return True

    # What one step changes

    def _copies(self, watch: Watch) -> ArrayCopies:
        self._learned.refresh(self._variables.evaluate)
        copies = watch.copies({name: self._number(name) for name in self._script.plotted} | self._learned.things)
        assert copies
        return copies

    def begin_watch(self) -> None:
        script, frames = self._script, self._variables.frames
        watch = Watch(script.task, self._learned.shape, list(self._learned.tables))
        line = source.quoted(frames[0].f_code.co_filename, frames[0].f_lineno) if frames else self._tracker.loop.line
        values = script.action_values() if script.by_hand and script.has_table else None
        self.watch = watch, self._copies(watch), Witnessed(line, values=values)

    def conclude_watch(self) -> None:
        if self.watch:
            (watch, before, seen), self.watch, witnessed = self.watch, None, self._script.witnessed
            witnessed[self._tracker.steps] = seen._replace(findings=watch.findings(before, self._copies(watch)))
            if len(witnessed) > (_REMEMBERED if self._script.by_hand else 1024):
                del witnessed[next(iter(witnessed))]
