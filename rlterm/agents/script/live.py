"""A running script. It waits just before an env step, so a step holds the transition and the update after it."""

import contextlib
import itertools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlterm.agents.network_part import Network
from rlterm.agents.parts import Finding
from rlterm.agents.policy import Policy
from rlterm.agents.script import source
from rlterm.agents.script.agent import LoopSummary, ScriptAgent
from rlterm.agents.script.breakpoints import Breakpoints, free_names
from rlterm.agents.script.inspector import Inspector
from rlterm.agents.script.mistakes import Case
from rlterm.agents.script.players import Player
from rlterm.agents.script.program import Program
from rlterm.agents.script.recording import UNREADABLE
from rlterm.agents.script.streams import Loop, Round
from rlterm.agents.script.tasks import NO_ENV, ScriptTask, describe
from rlterm.agents.script.tracker import Tracker
from rlterm.agents.script.variables import Variables, as_number
from rlterm.core.arrays import Array
from rlterm.core.errors import Error, UserCodeError
from rlterm.core.figures import Explanation, Figure
from rlterm.core.recording import NEVER, Row
from rlterm.core.tape import Step
from rlterm.core.usercode import user_traceback
from rlterm.envs.task import Task

_WATCHED_ALWAYS, _WATCHED_LAST = 20_000, 500_000  # entries that may be copied at each step, and at a stretch's last


class LiveScript(ScriptAgent):
    variables: Variables

    def __init__(self, file: str, args: Sequence[str]) -> None:
        super().__init__(ScriptTask(NO_ENV), [file, *args])
        code = source.load(file)
        self._tracker = Tracker(self._before_step, self._on_start)
        self._program = Program(code, self.argv, self._tracker)
        self.variables = Variables(self._program.module)
        self._inspector = Inspector(self, self.variables, self._tracker, {cell.co_filename for cell in code.cells})
        self._breakpoints: Breakpoints | None = None
        self._since = self._goal = self._last_episode = 0  # of the stretch under way
        self.stops_at = 0  # the step after which the user may look, where a stretch is taken in parts
        self._hit = -1  # the breakpoint that it has met
        self._in_new_loop, self._ending, self._failure = True, "", ""
        self._lead: Loop | None = None  # the training loop that ran last
        self._tasks: dict[str, ScriptTask] = {}
        self._player: Player | None = None
        self._checked = self._logged = 0

    @property
    def alive(self) -> bool:
        return self._program.alive

    @property
    def has_begun(self) -> bool:
        return self._tracker.loop is not None

    @property
    def is_irreplaceable(self) -> bool:
        """Whether it is waiting, or has left its variables behind an error."""
        return (self.alive or bool(self._failure)) and self._program.source.path != source.EXAMPLE

    def halted(self) -> str:
        return self._ending

    # rlterm's side

    def advance(self, steps: int, action: Any = None) -> None:
        tracker, program, points = self._tracker, self._program, self._breakpoints
        self._since, self._goal, self._last_episode = tracker.steps, self.steps + steps, int(self.tape.stop.episodes)
        is_careful = self._last_episode < NEVER or (points and points.on_transition)
        tracker.due, tracker.after = 0, self._after_step if is_careful else None
        self.variables.leave()
        program.resume()
        if program.alive:
            self.variables.look(program.frame, remember=tracker.loop in tracker.training())
        else:
            self._finish()
        if program.interrupted:  # in the middle of a step, which does not count until it is over
            self.tape.stop.asked = 1
        else:
            self._take_stock()
        if lines := program.output.take(finish=not program.alive):
            print("\n".join(lines))
        if self._failure:
            raise UserCodeError(f"{self.name} raised an error. Its variables are at the prompt.\n{self._failure}")

    def _finish(self) -> None:
        error, self._ending = self._program.error, f"{self.name} has ended"
        if error:
            self.variables.look_at_error(error)
        if isinstance(error, SystemExit):
            how = f"status {error.code}" if isinstance(error.code, int) else f"the message {error.code!r}"
            self._ending += f" with {how}" * bool(error.code)
        elif error:
            self._failure, self._ending = user_traceback(error), f"{self.name} has stopped on {type(error).__name__}"
        self._tracker.finish()
        for task in self._tasks.values():
            task.script_is_running = False
        with self._inspector.carefully():
            self.variables.flush_files()
            self._inspector.conclude_watch()
            self._inspector.sample(is_over=True)

    def _take_stock(self) -> None:
        tracker = self._tracker
        if tracker.loop:
            self._follow_env()
        with self._inspector.carefully():
            if self.alive and (self._in_new_loop or self.by_hand):
                self._inspector.search()
            self.learned.refresh(self.variables.evaluate)
        self.tape.stop.breakpoint, self._hit, self._in_new_loop = self._hit, -1, False
        self.recording.publish(tracker.steps, list(tracker.recent))
        self.recording.log_episodes(list(tracker.loops.values()), tracker.training())
        for name in self.plotted:
            self.recording.plot_samples(name, self.samples[name])
        if self.task.learns_from_steps and tracker.steps > self._checked * 1.5:
            self._checked, rows = tracker.steps, self.recording.steps()
            self.task.learn_from(rows[(rows["known"] > 0) & (rows["t"] > 0)])

    def _follow_env(self) -> None:
        """The task is that of the latest training loop, unless the script is now in an env of other spaces."""
        loop, stream, training = self._tracker.loop, self._tracker.stream, self._tracker.training()
        if stream.task is None:
            about = describe(stream)
            stream.task = self._tasks.get(key := repr(about)) or ScriptTask(about, stream)
            self._tasks = {**dict(list(self._tasks.items())[-8:]), key: stream.task}
        loop.task = present = stream.task
        self._lead = next(each for each in (loop, self._lead, *training) if each and each in training)
        task = self._lead.task or present
        if self.alive and (task.observation_space, task.action_space) != (
            present.observation_space,
            present.action_space,
        ):
            task = present
        if task is not self.task:
            self.task, self._player, self._in_new_loop = task, None, True
            self.recording.suit(task)
            self.learned.suit(task)
            self.review_table()
            self.tape.stop.asked = 1
            with contextlib.suppress(Error):  # one that names the old env's variables goes on as it was
                self.set_breakpoints(self._breakpoints.texts if self._breakpoints else ())

    def review_step(self) -> None:
        """Work out what the latest step changed. Training leaves that until someone asks."""
        if not self._program.interrupted:
            with self._inspector.carefully():
                self._inspector.conclude_watch()

    def explain(self, row: Row) -> Explanation:
        self.review_step()
        return super().explain(row)

    def close(self) -> None:
        self._ending = self._ending or f"{self.name} was stopped"
        self._tracker.due, self._tracker.after, self._tracker.before = 0, None, self._program.wait  # if it goes on
        self._program.close()

    # The script's side. These run within its call of `step`.

    def _look(self) -> None:
        self.variables.look(sys._getframe())

    def _before_step(self) -> None:
        tracker, inspector, points = self._tracker, self._inspector, self._breakpoints
        self._look()
        with inspector.carefully():
            if self.by_hand:
                inspector.conclude_watch()
            if tracker.steps >= inspector.next_sample and not self._in_new_loop:
                inspector.sample()
        if tracker.steps > self._since and self._hit < 0 and points:
            self._hit, self.copy_at_breakpoint = points.first_before(), 0
        if self._in_new_loop or tracker.steps >= self._goal or self._hit >= 0 or self._has_enough_episodes():
            self._program.wait()
            self._look()
            points = self._breakpoints
        width, tests_variables = tracker.stream.width, bool(points and points.on_variables)
        is_last = tracker.steps + width >= self.stops_at
        affordable = _WATCHED_LAST if is_last else _WATCHED_ALWAYS if tests_variables else -1
        tracker.due, inspector.watch = tracker.steps + 1, None
        with inspector.carefully():
            if self.by_hand or inspector.size <= affordable:
                inspector.begin_watch()
            if not (inspector.probe_state() or inspector.watch or tests_variables):
                tracker.due = min(self._goal, self.stops_at - width, inspector.next_sample)
        self.variables.leave()

    def _after_step(self) -> None:
        tracker, points = self._tracker, self._breakpoints
        if points and points.on_transition:
            made = Round._make(tracker.recent[-1])
            self._hit, self.copy_at_breakpoint = points.first_after(tracker.steps, made, self._look)
            self.variables.leave()
        has_ended, self._logged = len(tracker.loop.log) != self._logged, len(tracker.loop.log)
        if self._hit >= 0 or (has_ended and self._has_enough_episodes()):
            tracker.due = 0
            if not self._inspector.watch:  # the script has yet to learn from this step
                self._look()
                with self._inspector.carefully():
                    self._inspector.begin_watch()
                self.variables.leave()

    def _has_enough_episodes(self) -> bool:
        wanted = self._last_episode
        return wanted < NEVER and sum(len(loop.log) for loop in self._tracker.training()) >= 3 * wanted

    def _on_start(self, previous: Loop | None) -> None:
        """A loop is about to step, after another one or in a new episode."""
        tracker, loop = self._tracker, self._tracker.loop
        if loop.visits == 1 and loop is not previous:
            self._in_new_loop, tracker.due = True, 0
        if previous and (previous is loop or loop.visits <= 8 or not loop.visits & (loop.visits - 1)):
            self._look()
            with self._inspector.carefully():
                self._inspector.judge(previous, is_over=previous is not loop)
            self.variables.leave()
        else:  # loops that take turns at every step are looked at ever more seldom
            self._inspector.forget_baseline()

    # The user's wishes

    def set_breakpoints(self, conditions: Sequence[str]) -> None:
        known = self._inspector.names()
        self._breakpoints = Breakpoints(conditions, self.task, self.variables, known) if conditions else None

    def follow(self, expression: str) -> Any:
        """Sample it from now on if it is a number, or is not there yet. Returns its value."""
        free_names(expression, self._inspector.names())
        try:
            value = self.variables.evaluate(expression)
        except NameError:
            self.samples.setdefault(expression, [])
            return None
        if (scalar := as_number(value)) is not None and expression not in self.plotted:
            self.samples.setdefault(expression, []).append((self.steps, scalar))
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
        self._inspector.evidence.note(tracker.steps, self.learned, self.learned.fingerprints())
        loops, returns = list(tracker.loops.values()), self.recording.episodes()[0]
        ended = not (self.alive or self._failure)
        return Case(
            self._inspector.evidence, self.learned, self.samples, loops, tracker.training(), returns, self.steps, ended
        )

    def findings(self) -> list[Finding]:
        return self.case().findings()

    def _present(self) -> Any:
        stream = self._tracker.stream
        return stream and stream.first(stream.observation)

    def here(self) -> int:
        with contextlib.suppress(*UNREADABLE):
            return self.task.index(self._present()) if self.task.states else 0
        return 0

    def _drawable(self, task: ScriptTask, observation: Any, core_result: Any) -> tuple[Task, Array] | None:
        with contextlib.suppress(*UNREADABLE):
            if task.known and task.about["wrappers"]:
                return task.known, task.known.encode(core_result[0])
        with contextlib.suppress(*UNREADABLE):
            return task, task.encode(observation)
        return None

    def observation(self) -> tuple[Task, Array] | None:
        stream = self._tracker.stream
        return stream and self._drawable(stream.task or self.task, self._present(), stream.core_result)

    def scene(self) -> Figure:
        if not (drawn := self.observation()):
            return super().scene()
        core = self._tracker.stream.core()
        return drawn[0].scene(drawn[1], core if isinstance(core, gym.Env) else None)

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
