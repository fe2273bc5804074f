"""A script as a coroutine of the main thread. It runs as under `python`, and can be left at any point and resumed."""

import builtins
import contextlib
import importlib
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
import types
import warnings
import weakref
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from greenlet import GreenletExit, getcurrent, greenlet

from rlterm.agents.script import hooks
from rlterm.agents.script.hooks import GATE
from rlterm.agents.script.output import Output
from rlterm.agents.script.source import Source
from rlterm.core.usercode import is_users

_PATIENCE = 0.2  # seconds that the script may keep the thread without reaching the step that it was sent to
_NUDGE = signal.SIGVTALRM  # one that scripts leave alone
_NOT_REENTRANT = ("importlib", "numba", "rlterm")
_SYS = ("argv", "path", "stdin", "stdout", "stderr")
_imported: set[str] = set()  # the user's own modules that earlier scripts brought in
_mains: weakref.WeakSet[types.ModuleType] = weakref.WeakSet()


def _in_forked_child() -> None:
    """The script's workers must end when they are told to, whatever the host does with that signal."""
    if sys.modules["__main__"] in _mains:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


os.register_at_fork(after_in_child=_in_forked_child)


class _Surroundings:
    """What a process has one of, and the script must have its own of."""

    def __init__(self) -> None:
        self.sys = {name: getattr(sys, name) for name in _SYS}
        self.main, self.filters, self.folder = sys.modules["__main__"], warnings.filters, ""
        with contextlib.suppress(OSError):
            self.folder = os.getcwd()  # noqa: PTH109

    def install(self) -> None:
        vars(sys).update(self.sys)
        sys.modules["__main__"], warnings.filters = self.main, self.filters
        with contextlib.suppress(OSError):
            os.chdir(self.folder)


class _Generators:
    """The global ones as the script left them, whatever is drawn from them while it waits."""

    def __init__(self) -> None:
        self._torch: Any = getattr(sys.modules.get("torch"), "default_generator", None)
        self._states = random.getstate(), np.random.get_state(legacy=False), self._torch and self._torch.get_state()

    def install(self) -> None:
        random.setstate(self._states[0])
        np.random.set_state(self._states[1])
        if self._torch:
            self._torch.set_state(self._states[2])


class Program:
    def __init__(self, source: Source, argv: Sequence[str], tracker: object) -> None:
        self.source, self.output, self.module = source, Output(), types.ModuleType("__main__")
        self.error: BaseException | None = None  # that ended it; a SystemExit too
        self.interrupted = False  # whether it waits somewhere else than at an env step
        self._tracker, self._coroutine = tracker, greenlet(self._main)
        vars(self.module).update(__file__=str(source.path), __builtins__=builtins)
        self._surroundings, self._generators = _Surroundings(), _Generators()
        self._surroundings.main, self._surroundings.filters = self.module, list(warnings.filters)
        self._surroundings.sys = {
            "argv": list(argv),
            "path": [str(source.path.parent), *filter(None, sys.path)],
            "stdin": open(os.devnull),  # noqa: SIM115, PTH123
            "stdout": self.output.stream(),
            "stderr": self.output.stream(),
        }
        if source.path.suffix.lower() == ".ipynb":
            vars(self.module)["display"] = print
            self._surroundings.folder = str(source.path.parent)
        os.environ["MPLBACKEND"] = "agg"  # `show` would wait for a window that may be on no screen
        for name in _imported:  # so that every edit counts
            sys.modules.pop(name, None)
        _imported.clear()
        importlib.invalidate_caches()
        self._modules, self._env_ids = set(sys.modules), set(gym.registry)
        self._children = set(multiprocessing.active_children())
        self._running, self._resumed_at, self._closed = threading.Event(), 0.0, False
        self._closing = False
        self._can_nudge = threading.current_thread() is threading.main_thread()
        _mains.add(self.module)
        hooks.install(self)
        if self._can_nudge:
            threading.Thread(target=self._nudge_when_overdue, daemon=True).start()

    @property
    def alive(self) -> bool:
        return not (self._coroutine.dead or self._closed)

    @property
    def frame(self) -> types.FrameType | None:
        """Where it waits."""
        return self._coroutine.gr_frame  # type: ignore[no-any-return]

    def _main(self) -> None:
        GATE.tracker = self._tracker
        try:
            for cell in self.source.cells:
                exec(cell, vars(self.module))
        except GreenletExit:
            pass
        except BaseException as error:
            self.error = error

    # Taking turns

    def resume(self, closing: bool = False) -> None:
        """Let the script run until it calls `wait`, ends, or has kept the thread for too long."""
        outer, self.interrupted, self._closing = _Surroundings(), False, closing
        handlers: dict[int, Any] = {}
        if self._can_nudge:
            handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
            signal.signal(_NUDGE, self._on_nudge)
        self._coroutine.parent, self._resumed_at = getcurrent(), time.monotonic()
        self._surroundings.install()
        self._generators.install()
        self._running.set()
        try:
            self._coroutine.throw() if closing else self._coroutine.switch()
        finally:
            GATE.tracker = None
            self._running.clear()
            self._surroundings, self._generators = _Surroundings(), _Generators()
            outer.install()
            for number, handler in handlers.items():
                if handler is not None and signal.getsignal(number) is not handler:
                    signal.signal(number, handler)
            if len(sys.modules) != len(self._modules) and not self.interrupted:
                _imported.update(name for name in sys.modules.keys() - self._modules if is_users(sys.modules[name]))
                self._modules = set(sys.modules)

    def wait(self) -> None:
        """Called on the script's side."""
        assert self._coroutine.parent is not None
        gate = GATE.tracker, GATE.core, GATE.core_observation
        self._coroutine.parent.switch()
        GATE.tracker, GATE.core, GATE.core_observation = gate

    def _nudge_when_overdue(self) -> None:
        while self._running.wait() and self.alive:
            time.sleep(_PATIENCE / 2)
            if self._running.is_set() and time.monotonic() > self._resumed_at + _PATIENCE:
                signal.pthread_kill(threading.main_thread().ident or 0, _NUDGE)

    def _on_nudge(self, _: int, frame: types.FrameType | None) -> None:
        """A long update, a sleep or an endless loop must not keep the user waiting."""
        if getcurrent() is not self._coroutine or (GATE.tracker is None and not self._closing):
            return
        while frame and frame.f_code is not Program._main.__code__:
            if str(frame.f_globals.get("__name__")).partition(".")[0] in _NOT_REENTRANT:
                return
            frame = frame.f_back
        self.interrupted = True
        self.wait()

    def close(self) -> None:
        """End the script, and undo what it did to the process, as far as a later run would feel it."""
        if self._closed:
            return
        if self._coroutine:
            self.resume(closing=True)
        self._closed = True
        self._running.set()
        hooks.remove(self)
        self._surroundings.sys["stdin"].close()
        if torch := sys.modules.get("torch"):
            torch.set_default_dtype(torch.float32), torch.set_grad_enabled(True)
        for child in set(multiprocessing.active_children()) - self._children:
            child.kill()
        for env_id in gym.registry.keys() - self._env_ids:
            entry = gym.registry[env_id].entry_point
            module = entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
            if module == "__main__" or module in _imported:
                del gym.registry[env_id]
