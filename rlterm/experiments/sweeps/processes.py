"""Worker processes on this machine. Unlike multiprocessing's, they never run the caller's script again.

Importing this loads nothing heavy, so that the workers can load rlterm while the caller does.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
from multiprocessing.connection import Connection
from typing import Self


class Processes:
    """Each line leads to a worker that answers a `Batch` with a `Done`, or closes if it dies."""

    def __init__(self) -> None:
        self.idle: list[Connection] = []
        self._lines: list[Connection] = []
        self._leaders: list[subprocess.Popen[bytes]] = []

    def start(self, count: int) -> None:
        """One process loads rlterm, and then forks into the rest."""
        pairs = [socket.socketpair() for _ in range(count)]
        ends = [theirs.fileno() for _, theirs in pairs]
        # Only rlterm's own folder: a user's random.py must not stand in for the real one.
        paths = filter(None, [os.environ.get("PYTHONPATH"), __file__.rpartition(f"{os.sep}rlterm{os.sep}")[0]])
        env = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-P", "-m", __name__, *map(str, ends)]
        # What the user's code prints goes to standard error, and Ctrl-C to the caller alone.
        leader = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2, env=env, pass_fds=ends, process_group=0)
        self._leaders.append(leader)
        for ours, theirs in pairs:
            theirs.close()
            self._lines.append(Connection(ours.detach()))
        self.idle += self._lines[-count:]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for leader in self._leaders:
            with leader, contextlib.suppress(OSError):
                os.killpg(leader.pid, signal.SIGKILL)
        for line in self._lines:
            line.close()


def _serve(ends: list[int]) -> None:
    from rlterm.experiments.sweeps.run import perform

    def follow_caller() -> None:
        os.read(0, 1)  # returns only when the caller's end of the pipe closes
        os._exit(0)

    own = next((end for end in ends[1:] if not os.fork()), ends[0])
    for end in set(ends) - {own}:
        os.close(end)
    os.set_inheritable(own, False)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    threading.Thread(target=follow_caller, daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError), Connection(own) as line:
        while True:
            batch = line.recv()
            try:
                answer: object = perform(batch)
            except Exception as error:
                answer = error
            sys.stdout.flush()
            line.send(answer)


if __name__ == "__main__":
    _serve([int(word) for word in sys.argv[1:]])
