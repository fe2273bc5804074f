"""Filling the cache of compiled code before it is needed, by going through the tour in a process of idle priority."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from rlterm import catalog
from rlterm.commands import screen
from rlterm.commands.interpreter import Interpreter
from rlterm.commands.tour import STOPS
from rlterm.commands.viewer import Viewer
from rlterm.commands.workspace import Workspace
from rlterm.core.cache import sources_digest
from rlterm.core.errors import Error
from rlterm.store import lock
from rlterm.views import Room, Shown

_SLICES = 40  # of training after each command


def _marker() -> Path:
    """It exists once this version of rlterm has been compiled ahead."""
    return platformdirs.user_cache_path("rlterm") / sources_digest() / "compiled-ahead"


def start() -> None:
    """Unless it is done, under way, or turned off."""
    if os.environ.get("RLTERM_COMPILE_AHEAD") == "0" or os.path.exists(_marker()) or lock.is_held(_marker()):  # noqa: PTH110
        return
    process = subprocess.Popen([sys.executable, "-P", "-m", __name__], stdout=subprocess.DEVNULL)
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, process.pid, 19)
        if hasattr(os, "SCHED_IDLE"):
            os.sched_setscheduler(process.pid, os.SCHED_IDLE, os.sched_param(0))
    process.wait()


def _draw(result: Shown) -> None:
    result.figure()


def rehearse(lines: Iterable[str]) -> None:
    """Run each command and draw its screen, as the app would."""
    workspace, interpreter = Workspace(), Interpreter()
    viewer = Viewer(workspace, "app", say=_draw)
    for line in lines:
        with contextlib.suppress(Error):
            interpreter.run(viewer, line)
            for _ in range(_SLICES):
                workspace.serve(train=True)
            workspace.job = None
            screen.frame(viewer, Room(160, 50), with_palette=True)
    viewer.look_at(None)
    workspace.close()


def main() -> None:
    # An error here means that another process is at it, or that the cache cannot be written.
    with contextlib.suppress(Error), tempfile.TemporaryDirectory() as os.environ["RLTERM_SESSIONS"]:
        held = lock.acquire(_marker(), patience=0)
        try:
            rehearse(stop.line for stop in STOPS)
            for env, algo in catalog.SHOWCASE:
                rehearse([f"new {env} {algo}", "step", "train", "back", "watch"])
        finally:  # a failure would only fail again at every start
            _marker().touch()
            held.release()


if __name__ == "__main__":
    main()
