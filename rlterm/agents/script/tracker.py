"""Counting a script's env steps, and telling its loops apart. All of this runs on the script's side."""

from collections import deque
from collections.abc import Callable
from sys import _getframe
from threading import get_ident
from types import FrameType
from typing import Any

import gymnasium as gym

from rlterm.agents.script import source
from rlterm.agents.script.hooks import GATE, Method
from rlterm.agents.script.streams import Loop, Stream, VectorStream
from rlterm.agents.script.variables import users_frames
from rlterm.core.tape import ROWS

_OTHER_THREADS = "Envs that are stepped in other threads are not followed, and do not wait."


class Tracker:
    """`before` is called ahead of the step that follows step `due`, and `after`, if it is set, behind every step."""

    def __init__(self, before: Callable[[], None], on_start: Callable[[Loop | None], None]) -> None:
        """`on_start` hears of a change of loop, and of some episodes of one that is not known to learn."""
        self.before, self._on_start = before, on_start
        self.after: Callable[[], None] | None = None
        self.steps = self.due = 0
        self.recent: deque[tuple[Any, ...]] = deque(maxlen=ROWS)
        self.loops: dict[tuple[Any, ...], Loop] = {}
        self.notices: dict[str, None] = {}
        self.loop: Any = None
        self.stream: Any = None
        self._env: Any = None  # the one that the latest step was in, until any env is reset
        self._held: Any = None  # likewise, but for good: it must be there to be drawn
        self._streams: dict[int, Stream] = {}
        self._loops_by_stack: dict[tuple[Any, ...], Loop] = {}
        self._thread, self._entered_at = get_ident(), 0

    def step(self, original: Method, env: Any, action: Any) -> Any:
        if get_ident() != self._thread:
            self.notices[_OTHER_THREADS] = None
            return original(env, action)
        GATE.tracker = None
        try:
            if env is not self._env:
                self._enter(env)
            if self.steps >= self.due:
                self.before()
            result = original(env, action)
            stream = self.stream
            steps = self.steps + stream.width
            try:
                self.recent.append(stream.note_step(action, result, self.loop, steps))
            except Exception:  # the script may make sense of it
                self.notices[f"Steps of {type(env).__name__} are not followed: they return no Gymnasium result."] = None
                return result
            self.steps = steps
            if self.after:
                self.after()
            return result
        finally:
            GATE.tracker = self

    def reset(self, original: Method, env: Any, seed: Any, options: Any) -> Any:
        if get_ident() != self._thread:
            return original(env, seed=seed, options=options)
        GATE.tracker = None
        try:
            stream = self._streams.get(id(env)) or self._new_stream(env)
            if stream.over is False and stream.t:
                self._cut(stream)
            GATE.core, self._env = None if stream.is_plain else stream.core(), None
            mask = options.get("reset_mask") if type(options) is dict else None  # a vector env takes it out
            result = original(env, seed=seed, options=options)
            stream.note_reset(result, mask)
            return result
        finally:
            GATE.tracker = self

    def _new_stream(self, env: Any) -> Stream:
        kind, key = Stream if isinstance(env, gym.Env) else VectorStream, id(env)
        stream = self._streams[key] = kind(env, lambda _: self._streams.pop(key, None))
        return stream

    def _cut(self, stream: Stream) -> None:
        """The script has ended an episode by a limit of its own."""
        stream.loop.log.extend((self.steps, stream.total, stream.t))
        stream.loop.cut_at, stream.over = stream.t, True
        if self.recent and (last := self.recent[-1])[0] is stream:
            self.recent[-1] = (*last[:8], True, *last[9:])

    def finish(self) -> None:
        """No reset follows the last episode, so it is known by being as long as the one before."""
        stream = self.stream
        if type(stream) is Stream and not stream.over and stream.t and stream.t == stream.loop.cut_at:
            self._cut(stream)

    def _enter(self, env: Any) -> None:
        frame: FrameType | None = _getframe(3)
        stack: tuple[int, ...] = ()
        while frame is not None:
            stack, frame = stack + (id(frame.f_code), frame.f_lasti), frame.f_back  # noqa: RUF005  (it is faster)
        stream = self._streams.get(id(env)) or self._new_stream(env)
        loop = self._loops_by_stack.get(stack) or self._new_loop(stack, stream.width)
        GATE.core = None if stream.is_plain else stream.core()
        self._env = self._held = env
        self.stream, stream.loop = stream, loop
        loop.starts += 1
        if (previous := self.loop) is not loop:
            self.count_steps()
            self.loop, loop.visits = loop, loop.visits + 1
            self._on_start(previous)
        elif not (loop.learns or loop.starts & (loop.starts - 1)):
            self._on_start(previous)

    def _new_loop(self, stack: tuple[Any, ...], width: int) -> Loop:
        """Two calls of `step` in one loop of the script, as in the branches of an `if`, are one loop."""
        caller, own = _getframe(4), users_frames(_getframe())
        key, frame = stack, own[0] if own else caller
        place = frame.f_code.co_filename, frame.f_lineno
        if frame is caller:
            key = (stack[0], source.loop_around(*place), *stack[2:])
        loop = self.loops.setdefault(key, Loop(len(self.loops), source.quoted(*place), width))
        self._loops_by_stack[stack] = loop
        return loop

    def count_steps(self) -> None:
        """Bring the present loop's count up to date."""
        if self.loop:
            self.loop.steps += self.steps - self._entered_at
        self._entered_at = self.steps

    def training(self) -> list[Loop]:
        """The loops that are known to learn. Until one is, the one with the most steps."""
        self.count_steps()
        loops = list(self.loops.values())
        return [loop for loop in loops if loop.learns] or sorted(loops, key=lambda loop: -loop.steps)[:1]
