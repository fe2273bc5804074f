"""Objects in helper processes, for work that holds the GIL."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

from rlterm.core.errors import Error


class HelperDiedError(Error):
    pass


class Helper:
    """`make(*args)` in a process of its own, which ends when this object or this process does.

    `make` must be importable by name.
    """

    def __init__(self, make: Callable[..., object], *args: object) -> None:
        ours, theirs = socket.socketpair()
        # subprocess, unlike multiprocessing, works inside the app and does not run the user's script again.
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # out of reach of Ctrl-C
            )
        self.pid, self._line = process.pid, Connection(ours.detach())
        self.close = weakref.finalize(self, _end, process, self._line)
        self._line.send((make, args))

    def call(self, method: str, *args: object) -> Any:
        try:
            self._line.send((method, args))
            answer = self._line.recv()
        except (EOFError, OSError):
            raise HelperDiedError("a helper process has died, perhaps killed for want of memory.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


class WorkerPool:
    """Helpers, each driven by a thread that takes the oldest call not yet begun."""

    def __init__(self, size: int, make: Callable[..., object], *args: object) -> None:
        self.size, self._setup = size, (make, *args)
        self._threads, self._helpers = ThreadPoolExecutor(size), dict[int, Helper]()

    def submit(self, method: str, *args: object) -> Future[Any]:
        return self._threads.submit(self._call, method, *args)

    def _call(self, method: str, *args: object) -> Any:
        """A helper that has died is replaced, once."""
        if helper := self._helpers.get(threading.get_ident()):
            with contextlib.suppress(HelperDiedError):
                return helper.call(method, *args)
        helper = self._helpers[threading.get_ident()] = Helper(*self._setup)  # type: ignore[arg-type]
        return helper.call(method, *args)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for helper in self._helpers.values():
            helper.close()


def _end(process: "subprocess.Popen[bytes]", line: Connection) -> None:
    line.close()
    with process:
        process.kill()


def _serve(line: Connection) -> None:
    def follow_parent() -> None:
        os.read(0, 1)  # returns only when the parent's end of the pipe closes
        os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError):
        make, args = line.recv()
        target = make(*args)
        while True:
            method, args = line.recv()
            try:
                answer = getattr(target, method)(*args)
            except Exception as error:
                answer = error
            line.send(answer)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
