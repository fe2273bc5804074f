"""Ctrl-C and autosaves, between steps rather than inside one."""

import contextlib
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

_hooks: list[Callable[[], None] | None] = [None]  # the last one applies


def modules(frame: FrameType | None) -> Iterator[str]:
    """The modules whose code is running, from this frame outwards."""
    return (str(each.f_globals.get("__name__")) for each, _ in (traceback.walk_stack(frame) if frame else ()))


def compiling(frame: FrameType | None) -> bool:
    return any(name.startswith("numba.") for name in modules(frame))


@contextlib.contextmanager
def between_steps(hook: Callable[[], None] | None) -> Iterator[None]:
    """Within this, call `hook` after each outermost `deferred` block, when every session is whole."""
    _hooks.append(hook)
    try:
        yield
    finally:
        _hooks.pop()


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Hold Ctrl-C until the block is over. A second one goes through at once, for code that never returns."""
    usual: Any = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    held: list[Any] = []

    def hold(number: int, frame: FrameType | None) -> None:
        if held:
            usual(held.pop(), frame)
            return
        held.append(number)
        if usual is signal.default_int_handler and compiling(frame):
            print("\nStopping as soon as the compiler is done. Ctrl-C again stops it now.", file=sys.stderr)

    signal.signal(signal.SIGINT, hold)
    try:
        with between_steps(None):
            yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if held:
        usual(held.pop(), None)
    if hook := _hooks[-1]:
        hook()
