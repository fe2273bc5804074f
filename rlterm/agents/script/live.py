"""A running script. It waits just before an env step, so a step holds the transition and the update after it."""

import ast
import contextlib
import itertools
import numbers
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlterm.agents.network_part import Network
from rlterm.agents.own import tables
from rlterm.agents.own.changes import Watch
from rlterm.agents.parts import Finding
from rlterm.agents.policy import Policy
from rlterm.agents.script import source
from rlterm.agents.script.agent import LoopSummary, ScriptAgent, Witnessed
from rlterm.agents.script.breakpoints import Breakpoints, free_names
from rlterm.agents.script.mistakes import EXPLORATION, LOSS, Case, Evidence, StateProbe, suspects
from rlterm.agents.script.players import Player
from rlterm.agents.script.program import Program
from rlterm.agents.script.recording import ScriptRecording
from rlterm.agents.script.streams import Loop, Round
from rlterm.agents.script.tasks import NO_ENV, ScriptTask, describe
from rlterm.agents.script.tracker import Tracker
from rlterm.agents.script.variables import Variables, as_number, has_role
from rlterm.core.arrays import Array
from rlterm.core.errors import Error, UserCodeError
from rlterm.core.figures import Figure
from rlterm.core.tape import Step
from rlterm.core.usercode import user_traceback
from rlterm.envs.task import Task

_SAMPLES_PER_DOUBLING = 16
_MOST_SAMPLED = 100  # numbers
_WATCHED_ALWAYS, _WATCHED_LAST = 20_000, 500_000  # entries that may be copied at each step, and at a stretch's last
_PROBED_STEPS = 2000  # of a loop, within which its state must be seen to advance
_REMEMBERED = 100_000  # steps taken by hand
_UNREADABLE = (Error, LookupError, TypeError, ValueError)


def _is_due(count: int) -> bool:
    """The first few, and then ever fewer."""
    return count <= 8 or not count & (count - 1)


class LiveScript(ScriptAgent):
    variables: Variables

    def __init__(self, file: str, args: Sequence[str]) -> None:
        super().__init__(ScriptTask(NO_ENV), [file, *args])
        self._tracker = Tracker(self._before_step, self._on_start)
        self._program = Program(source.load(Path(file).expanduser().resolve()), self.argv, self._tracker)
        self.variables = Variables(self._program.module)
        self._evidence = Evidence(files={cell.co_filename for cell in self._program.source.cells})
        self._breakpoints: Breakpoints | None = None
        self._conditions: Sequence[str] = ()
        self._goal = self._next_sample = self._next_search = self._since = 0
        self._must_wait, self._ending, self._failure = True, "", ""
        self._numbers: list[str] = []  # the expressions that are sampled
        self._baseline: dict[str, int] = {}  # fingerprints from within the present loop
        self._lead: Loop | None = None  # the training loop that ran last
        self._tasks: dict[str, ScriptTask] = {}
        self._watch: tuple[Watch, str, Array | None] | None = None
        self._player: Player | None = None
        self._size = self._checked = 0

    @property
    def alive(self) -> bool:
        return self._program.alive

    @property
    def has_begun(self) -> bool:
        return self._tracker.loop is not None

    @property
    def failed(self) -> bool:
        return bool(self._failure)

    def halted(self) -> str:
        return self._ending

    # rlterm's side

    def advance(self, steps: int, action: Any = None) -> None:
        tracker, program = self._tracker, self._program
        self._goal, self._since, tracker.due = self.steps + steps, tracker.steps, 0
        is_careful = self.tape.stop.episodes < 2**62 or (self._breakpoints and self._breakpoints.on_transition)
        tracker.after = self._after_step if is_careful else None
        self.copy_at_breakpoint = 0
        self.variables.leave()
        program.resume()
        if not program.alive:
            self._finish()
        else:
            self.variables.look(program.frame, remember=tracker.loop in tracker.training())
        if program.interrupted:
            self.tape.stop.asked = 1
        else:
            self._take_stock()
        if lines := program.output.take(finish=not program.alive):
            print("\n".join(lines))
        if self._failure:
            raise UserCodeError(f"{self.name} raised an error. Its variables are at the prompt.\n{self._failure}")

    def _finish(self) -> None:
        error, self._ending = self._program.error, f"{self.name} has ended"
        self._tracker.finish()
        if isinstance(error, SystemExit):
            self.variables.look_at_error(error)
            if error.code:
                status = f"status {error.code}" if isinstance(error.code, int) else f"the message: {error.code}"
                self._ending += f" with {status}"
        elif error:
            self.variables.look_at_error(error)
            self._failure, self._ending = user_traceback(error), f"{self.name} has stopped on {type(error).__name__}"
        for task in self._tasks.values():
            task.script_is_running = False
        self._next_search = 0
        self._sample(self._tracker.steps)
        self.variables.flush_files()
        self._conclude_watch()
        if self._tracker.loop:
            self._judge(self._tracker.loop, is_handover=True)

    def _take_stock(self) -> None:
        tracker, training = self._tracker, self._tracker.training()
        if tracker.stream:
            tracker.loop.task = self._task_of(tracker.stream)
            self._lead = (
                tracker.loop if tracker.loop in training else self._lead if self._lead in training else training[0]
            )
            task, present = self._lead.task or self.task, tracker.loop.task
            is_alike = (task.observation_space, task.action_space) == (present.observation_space, present.action_space)
            self._become(task if is_alike or not self.alive else present)
        if self._must_wait or self.by_hand:
            self._search()
        else:
            self.learned.refresh(self.variables.evaluate)
        self._must_wait = False
        self._publish()
        if self.task.learns_from_steps and tracker.steps > self._checked * 1.5:
            self._checked, rows = tracker.steps, self.recording.steps()
            self.task.learn_from(rows[(rows["known"] > 0) & (rows["t"] > 0)])

    def _publish(self) -> None:
        tracker = self._tracker
        self.recording.publish(tracker.steps, list(tracker.recent))
        self.recording.log_episodes(list(tracker.loops.values()), tracker.training())
        for name in self.plotted:
            self.recording.plot_samples(name, self.samples[name])

    def _task_of(self, stream: Any) -> ScriptTask:
        if stream.task is None:
            about = describe(stream)
            stream.task = self._tasks.get(key := repr(about)) or ScriptTask(about, stream)
            self._tasks = {**dict(list(self._tasks.items())[-8:]), key: stream.task}
        return stream.task  # type: ignore[no-any-return]

    def _become(self, task: ScriptTask) -> None:
        """The script has moved on to another env."""
        if task is not self.task:
            stop, self.task, self.recording = self.tape.stop, task, ScriptRecording(task)
            self.tape.stop.breakpoint, self.tape.stop.episodes = stop.breakpoint, stop.episodes
            self.learned.suit(task)
            self._player, self._must_wait, self._watch = None, True, None
            with contextlib.suppress(Error):  # one that names the old env's variables goes on as it was
                self.set_breakpoints(self._conditions)

    def close(self) -> None:
        self._ending = self._ending or f"{self.name} was stopped"
        self._tracker.due, self._tracker.after, self._tracker.before = 0, None, self._program.wait  # if it goes on
        self._program.close()

    # The script's side. These run within its call of `step`.

    def _look(self) -> None:
        self.variables.look(sys._getframe())

    def _before_step(self) -> None:
        tracker, stop, points = self._tracker, self.tape.stop, self._breakpoints
        self._look()
        self._conclude_watch()
        if tracker.steps >= self._next_sample and not self._must_wait:
            self._sample(tracker.steps)
        if tracker.steps > self._since and stop.breakpoint < 0 and points and points.on_variables:
            stop.breakpoint = points.first_before()
        if self._must_wait or tracker.steps >= self._goal or stop.breakpoint >= 0 or self._has_enough_episodes():
            self._program.wait()
            self._look()
            points = self._breakpoints
        if (probe := self._evidence.probes.get(tracker.loop)) is None:
            probe = self._evidence.probes[tracker.loop] = StateProbe(suspects(self.variables.frames))
        if is_probing := not probe.decided and tracker.loop.steps < _PROBED_STEPS:
            tracker.count_steps()
            probe.note(tracker.steps, tracker.stream, self.variables)
        last, tests_variables = self._goal - tracker.stream.width, bool(points and points.on_variables)
        is_last = tracker.steps >= last and self._size <= _WATCHED_LAST
        if self.by_hand or is_last or (tests_variables and self._size <= _WATCHED_ALWAYS):
            self._begin_watch()
        at_once = self._watch or tests_variables or is_probing or tracker.steps >= last
        tracker.due = tracker.steps + 1 if at_once else min(last, self._next_sample)
        self.variables.leave()

    def _after_step(self) -> None:
        tracker, stop = self._tracker, self.tape.stop
        if (points := self._breakpoints) and points.on_transition:
            made = Round._make(tracker.recent[-1])
            stop.breakpoint, self.copy_at_breakpoint = points.first_after(tracker.steps, made, self._look)
        if stop.breakpoint >= 0 or self._has_enough_episodes():
            self._look()
            if not self._watch:
                self._begin_watch()
            tracker.due = 0
        self.variables.leave()

    def _has_enough_episodes(self) -> bool:
        wanted = self.tape.stop.episodes
        return wanted < 2**62 and sum(len(loop.log) for loop in self._tracker.training()) >= 3 * wanted

    def _on_start(self, previous: Loop | None) -> None:
        """A loop is about to step, after another one or in a new episode."""
        tracker, loop = self._tracker, self._tracker.loop
        if loop.visits == 1 and loop is not previous:
            self._must_wait, tracker.due = True, 0
        if previous is loop or _is_due(loop.visits):
            self._look()
            if previous:
                self._judge(previous, is_handover=previous is not loop)
            self.variables.leave()
        else:
            self._baseline = {}

    def _judge(self, loop: Loop, is_handover: bool = False) -> None:
        """A loop learns if a table or weights change while it runs.

        A change just after it may be another loop's update that a test came in the middle of, so that counts only
        while no loop is known to learn.
        """
        self.learned.refresh(self.variables.evaluate)
        before, self._baseline = self._baseline, self.learned.fingerprints()
        self._evidence.note(self._tracker.steps, self.learned, self._baseline)
        if any(before.get(name, now) != now for name, now in self._baseline.items()):
            loop.learns |= not is_handover or not any(each.learns for each in self._tracker.loops.values())

    def _sample(self, steps: int) -> None:
        if steps >= self._next_search:
            self._next_search = 2 * steps
            self._search()
        elif not self._tracker.loop.learns:
            self._judge(self._tracker.loop)
        for expression in self._numbers:
            try:
                value = as_number(self.variables.evaluate(expression))
            except Exception:  # it is not there now
                continue
            if value is not None:
                self.samples[expression].append((steps, value))
        interval = max(8, (1 << steps.bit_length()) // (2 * _SAMPLES_PER_DOUBLING))
        self._next_sample = (steps // interval + 1) * interval

    def _search(self) -> None:
        """Look through all the variables, for tables, networks and numbers."""
        everything, tracker = self.variables.everything(), self._tracker
        self.learned.find(everything)
        self._size = sum(map(tables.size_of, self.learned.things.values()))
        self.review_table()
        self._evidence.files |= {frame.f_code.co_filename for frame in self.variables.frames}
        if tracker.loop:
            self._judge(tracker.loop, is_handover=not self.alive)
        new = [name for name, each in everything.items() if name not in self.samples and as_number(each) is not None]
        for name in sorted(new, key=lambda name: isinstance(everything[name], numbers.Integral)):
            role = next((role for role in (EXPLORATION, LOSS) if has_role(name, role)), "")
            if role or len(self._numbers) < _MOST_SAMPLED:
                self._follow(name)
                self.samples[name].append((tracker.steps, as_number(everything[name]) or 0.0))
        for role in (EXPLORATION, LOSS):
            moving = (n for n, each in self.samples.items() if has_role(n, role) and each and each[0][1] != each[-1][1])
            if not any(has_role(name, role) for name in self.plotted):
                self.plotted += itertools.islice(moving, 1)

    def _follow(self, expression: str) -> None:
        if expression not in self.samples:
            self._numbers.append(expression)
            self.samples[expression] = []

    def _watched(self) -> dict[str, Any]:
        self.learned.refresh(self.variables.evaluate)
        shown: dict[str, Any] = {}
        for name in self.plotted:
            with contextlib.suppress(Exception):
                shown[name] = as_number(self.variables.evaluate(name))
        return shown | self.learned.things

    def _begin_watch(self) -> None:
        watch, frames = Watch(self.task, self.learned.shape, list(self.learned.tables)), self.variables.frames
        watch.note(self._watched())
        line = source.quoted(frames[0].f_code.co_filename, frames[0].f_lineno) if frames else self._tracker.loop.line
        self._watch = watch, line, super().action_values() if self.by_hand and self.has_table else None

    def _conclude_watch(self) -> None:
        if self._watch:
            (watch, line, values), self._watch = self._watch, None
            self.witnessed[self._tracker.steps] = Witnessed(line, watch.findings(self._watched()), values)
            if len(self.witnessed) > (_REMEMBERED if self.by_hand else 1024):
                del self.witnessed[next(iter(self.witnessed))]

    # The user's wishes

    def names(self) -> set[str]:
        """Of the script's variables, those that it has yet to make too."""
        nodes = (node for file in self._evidence.files for node in source.nodes(source.text_of(file)))
        return {*self.variables, *(n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))}

    def set_breakpoints(self, conditions: Sequence[str]) -> None:
        self._breakpoints = Breakpoints(conditions, self.task, self.variables, self.names()) if conditions else None
        self._conditions = conditions

    def follow(self, expression: str) -> Any:
        """Sample it from now on if it is a number, or is not there yet. Returns its value."""
        free_names(expression, self.names())
        try:
            value = self.variables.evaluate(expression)
        except NameError:
            value = None
        if (value is None or as_number(value) is not None) and expression not in self.plotted:
            self._follow(expression)
            self.samples[expression] += [(self.steps, as_number(value) or 0.0)] * (value is not None)
        return value

    def tune(self, given: Mapping[str, object]) -> dict[str, Any]:
        for name, value in given.items():
            self.variables.assign(name, value)
        return dict(given)

    # What there is to see

    def where(self) -> str:
        frames = self.variables.frames
        if not (self.alive and frames):
            return f"{self._ending or self.name}."
        return f"Waiting at {source.quoted(frames[0].f_code.co_filename, frames[0].f_lineno)}"

    def loops(self) -> list[LoopSummary]:
        training = self._tracker.training()
        return [
            LoopSummary(loop.line, loop in training, loop.steps, len(loop.log) // 3, loop.width)
            for loop in self._tracker.loops.values()
        ]

    def output(self) -> list[str]:
        return [*self._program.output.latest(), *self._failure.splitlines()]

    def notices(self) -> list[str]:
        skipped = self._program.source.skipped
        told = [f"Not run, as they are not Python: {'; '.join(skipped)[:300]}"] * bool(skipped)
        return [*told, *self._tracker.notices]

    def case(self) -> Case:
        tracker = self._tracker
        self._evidence.note(tracker.steps, self.learned, self.learned.fingerprints())
        loops, returns = list(tracker.loops.values()), self.recording.episodes()[0]
        ended = not (self.alive or self._failure)
        return Case(self._evidence, self.learned, self.samples, loops, tracker.training(), returns, self.steps, ended)

    def findings(self) -> list[Finding]:
        return self.case().findings()

    def _present(self) -> Any:
        stream = self._tracker.stream
        return stream and stream.first(stream.observation)

    def here(self) -> int:
        with contextlib.suppress(*_UNREADABLE):
            return self.task.index(self._present()) if self.task.states else 0
        return 0

    def _drawable(self, task: ScriptTask, observation: Any, core_result: Any) -> tuple[Task, Array] | None:
        with contextlib.suppress(*_UNREADABLE):
            if task.known and task.about["wrappers"]:
                return task.known, task.known.encode(core_result[0])
        with contextlib.suppress(*_UNREADABLE):
            return task, task.encode(observation)
        return None

    def observation(self) -> tuple[Task, Array] | None:
        stream = self._tracker.stream
        return stream and self._drawable(stream.task or self.task, self._present(), stream.core_result)

    def scene(self) -> Figure:
        if not (drawn := self.observation()):
            return super().scene()
        core = self._tracker.stream.core()
        return drawn[0].scene(drawn[1], core if hasattr(core, "np_random") and not hasattr(core, "num_envs") else None)

    def scene_before(self, step: Step) -> Figure:
        for end, made in self.recording.rounds():
            seen = made.stream.first(made.observation) if end == step.step else None
            if end == step.step and (drawn := self._drawable(made.stream.task or self.task, seen, made.core_result)):
                return drawn[0].scene(drawn[1])
        return super().scene_before(step)

    def values_before(self, step: Step) -> tuple[Array | None, bool]:
        if not self.has_table and (player := self.player) and player.gives_values:
            for end, made in self.recording.rounds():
                if end == step.step and made.observation is not None:
                    return np.asarray(player.outputs([made.stream.first(made.observation)])[0], float), False
        return super().values_before(step)

    @property
    def player(self) -> Player | None:
        if self.net is None or (observation := self._present()) is None:
            return None
        if self._player is None or self._player.module is not self.net:
            self._player = Player(self.learned.net_name, self.net, self.task, observation)
        return self._player

    def action_values(self) -> Array | None:
        if self.has_table or not ((player := self.player) and player.gives_values):
            return super().action_values()
        return np.asarray(player.outputs([self._present()])[0], float)

    def _inputs(self, count: int) -> Array | None:
        if not ((player := self.player) and player.feed):
            return None
        earlier = itertools.islice(self.recording.rounds(), count - 1)
        seen = [made.stream.first(made.observation) for _, made in earlier if made.stream is self._tracker.stream]
        return player.feed([self._present(), *(each for each in seen if each is not None)])

    def _values_of(self, encoded: Array) -> Array:
        assert self.player
        return self.player.outputs([self.task.decode(s) for s in encoded[:, 0]] if self.task.states else list(encoded))

    def network(self) -> Network:
        player, task = self.player, self.task
        is_mapped = (
            player and player.gives_values and (task.states or task.observation_space.shape == (len(task.variables),))
        )
        return Network(
            live=lambda: self.net,
            played=lambda latest: self.net,
            inputs=self._inputs if player and player.feed else None,
            input_name=lambda place: task.variables[place] if place < len(task.variables) else f"x{place}",
            notes=lambda: [f"This is {self.learned.net_name}. Its panels give it the observations as they are."],
            values_of=self._values_of if is_mapped else None,
            here=lambda: task.encode(self._present()),
        )

    def policy(self, latest: bool = False) -> Policy:
        return self.player.policy() if self.player and not self.has_table else super().policy()
