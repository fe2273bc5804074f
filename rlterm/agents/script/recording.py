"""A script's steps on a tape. Rows are written only once someone reads them, so the script keeps its own speed."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rlterm.agents.script.players import action_as_held
from rlterm.agents.script.streams import Loop, Round
from rlterm.core.arrays import Array, State
from rlterm.core.errors import Error
from rlterm.core.recording import MOST_VARIABLES, Layout, Recording
from rlterm.core.tape import BINS, EPISODES, GIVEN, NO_ACTION, ROWS
from rlterm.envs.task import Task

# A row for each copy of a vector env, with the first copy's last. `known` is 0 where a step could not be read.
LAYOUT = Layout(columns=("copy", "loop", "known"))
TEST_RETURN = "test return"
UNREADABLE = (Error, LookupError, TypeError, ValueError)


def columns_of(task: Task, made: Round) -> dict[str, Any]:
    """One copy's transition by the tape's names."""
    row = {
        name: getattr(made, name) for name in ("reward", "terminated", "truncated", "t", "episode_return", "episode")
    }
    row |= {"loop": made.loop.number, "known": 0}
    with contextlib.suppress(*UNREADABLE):
        own = made.stream.task or task
        if (own.observation_space.shape, own.states) != (task.observation_space.shape, task.states):
            return row
        action = action_as_held(task, made.action)
        if task.continuous:
            row |= {"action": action[0], **{f"action[{i}]": value for i, value in enumerate(action[:MOST_VARIABLES])}}
        else:
            row["action"] = range(len(task.actions)).index(action)
        if task.states:
            row |= {"state": task.index(made.observation), "next_state": task.index(made.next_observation)}
        elif task.variables:
            row |= {
                f"state[{i}]": value for i, value in enumerate(task.encode(made.observation)[:MOST_VARIABLES].tolist())
            }
        row["known"] = 1
    return row


class ScriptRecording(Recording):
    def __init__(self, task: Task) -> None:
        self._lay_out(task)

    def suit(self, task: Task) -> None:
        """Begin anew with this task's columns. The logs and samples fill the curves again."""
        last_episode = self.tape.stop.episodes
        self._lay_out(task)
        self.resume(last_episode)

    def _lay_out(self, task: Task) -> None:
        super().__init__(LAYOUT, 0 if task.states else len(task.variables), task.actions.size)
        self._task, self._places = task, {name: place for place, name in enumerate(self.columns)}
        self._rounds: Sequence[tuple[Any, ...]] = ()
        self._training: list[Loop] = []
        self._plotted: dict[object, int] = {}  # how much of each log is in the curves

    def publish(self, steps: int, rounds: Sequence[tuple[Any, ...]]) -> None:
        clock, curves = self.tape.clock, self.tape.curves
        clock.steps = clock.rows = steps
        self._rounds = rounds
        while steps >> clock.shift >= BINS:
            curves[: BINS // 2], curves[BINS // 2 :] = curves[::2] + curves[1::2], 0
            clock.shift += 1

    def rounds(self) -> Iterator[tuple[int, Round]]:
        """The latest first, each with the step count after it."""
        end = int(self.tape.clock.steps)
        for made in map(Round._make, reversed(self._rounds)):
            yield end, made
            end -= made.stream.width

    def steps(self, count: int = ROWS) -> Array:
        rows, first = self.tape.rows, self.tape.clock.steps - min(count, ROWS)
        for end, made in self.rounds():
            if end <= first:
                break
            if rows[(end - 1) % ROWS, 0] != end:
                self._write(end, made)
        self.tape.cells[: rows.shape[1]] = rows[(self.tape.clock.steps - 1) % ROWS]
        return super().steps(count)

    def _write(self, end: int, made: Round) -> None:
        oldest = self.tape.clock.steps - ROWS
        for copy, each in enumerate(made.stream.transitions(made)[: end - oldest]):
            row = self.tape.rows[(end - copy - 1) % ROWS]
            row[:] = 0
            given = {"step": end - copy, "copy": copy, "choice": GIVEN, "next_action": NO_ACTION}
            for name, value in (columns_of(self._task, each) | given).items():
                if name in self._places:
                    row[self._places[name]] = value

    def state(self) -> State:
        self.steps()
        return super().state()

    # Curves

    def log_episodes(self, loops: Sequence[Loop], training: list[Loop]) -> None:
        """Only the training loops' episodes count, and which those are may come to light late."""
        tape = self.tape
        if training != self._training:
            self._training, tape.clock.episodes, tape.clock.logged = training, 0, 0
            self.forget("return", "length", TEST_RETURN)
            self._plotted = {key: count for key, count in self._plotted.items() if not isinstance(key, Loop)}
        if (others := self._news([loop for loop in loops if loop not in training])).size:
            self._plot_all(TEST_RETURN, others[:, 0], others[:, 1])
        if (news := self._news(training)).size:
            steps, returns, lengths = news[np.argsort(news[:, 0], kind="stable")].T
            places = (tape.clock.logged + np.arange(len(news))) % EPISODES
            tape.returns[places], tape.lengths[places] = returns, lengths
            tape.clock.episodes = tape.clock.logged = tape.clock.logged + len(news)
            self._plot_all("return", steps, returns)
            self._plot_all("length", steps, lengths)

    def _news(self, loops: Sequence[Loop]) -> Array:
        logs = [loop.log[self._plotted.get(loop, 0) :] for loop in loops]
        self._plotted |= {loop: len(loop.log) for loop in loops}
        return np.frombuffer(b"".join(logs)).reshape(-1, 3)

    def plot_samples(self, name: str, samples: Sequence[tuple[int, float]]) -> None:
        if news := samples[self._plotted.get(name, 0) :]:
            steps, values = np.transpose(news)
            self._plot_all(name, steps[np.isfinite(values)], values[np.isfinite(values)])
        self._plotted[name] = len(samples)

    def _plot_all(self, name: str, steps: Array, values: Array) -> None:
        self._set_curves(tuple(dict.fromkeys((*self.curve_names, name))))
        bins = np.maximum(steps.astype(int) - 1, 0) >> self.tape.clock.shift
        curve = self.tape.curves[:, self.curve_names.index(name)]
        curve[:, 0] += np.bincount(bins, values, BINS)
        curve[:, 1] += np.bincount(bins, minlength=BINS)

    def forget(self, *names: str) -> None:
        for name in set(names) & set(self.curve_names):
            self.tape.curves[:, self.curve_names.index(name)] = 0
            self._plotted.pop(name, None)
