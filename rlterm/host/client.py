"""One connection to the host. Its two threads only carry messages, so a stalled viewer stalls nothing else."""

import contextlib
import json
import queue
import socket
import threading
import time
from collections.abc import Callable

from rlterm.commands.viewer import Viewer
from rlterm.core.words import printable
from rlterm.link import wire
from rlterm.link.wire import Line, Message
from rlterm.views import Shown
from rlterm.views.view import printed

# What one statement may print, in lines and in characters.
_LIMITS = {"script": (10**6, 10**8), "repl": (10_000, 10**6), "app": (2_000, 200_000)}


class Client:
    def __init__(self, connection: socket.socket, viewer: Viewer, receive: Callable[["Client", Message], None]) -> None:
        self.viewer, viewer.say = viewer, self.say
        self.attached = False  # True once it has said what kind of viewer it is; `ls` never does
        self.gone = False
        self.asked = self.answered = self.interrupted = -1  # the id of the latest such statement
        self.view_request: Message | None = None
        self.viewed_at = 0.0
        self._connection, self._receive = connection, receive
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._partial, self._allowance, self._quiet = "", (0, 0), False
        self._second = 0
        self._writer = threading.Thread(target=self._write, daemon=True)

    def start(self) -> None:
        self._writer.start()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with contextlib.suppress(OSError, ValueError), self._connection.makefile("rb") as requests:
            for line in requests:
                self._receive(self, json.loads(line))
        self.gone = True
        self._receive(self, {"op": "gone"})

    def _write(self) -> None:
        with contextlib.suppress(OSError), self._connection:
            while data := self._outbox.get():
                self._connection.sendall(data)
            self._connection.shutdown(socket.SHUT_RDWR)

    def send(self, message: Message) -> None:
        self._outbox.put(wire.encode(message))

    def hang_up(self, patience: float = 0) -> None:
        self._outbox.put(None)
        self._writer.join(patience)

    def say(self, result: Shown) -> None:
        figure = result.brief() if self.viewer.kind == "app" else result.figure()
        self._end_line()
        if not self._quiet and (lines := printed(figure, self.viewer.room)):
            self.send({"output": lines})

    def begin_statement(self, quiet: bool) -> None:
        self._allowance, self._quiet = _LIMITS[self.viewer.kind], quiet

    def end_statement(self) -> None:
        self._end_line()
        self._quiet = False

    def print(self, text: str) -> None:
        """What the user's code writes, as plain lines and within a limit."""
        lines_left, characters_left = self._allowance
        if min(self._allowance) <= 0:
            return
        *whole, self._partial = (self._partial + text[:characters_left]).split("\n")
        self._allowance = lines_left - len(whole), characters_left - len(text)
        clean = str if self.viewer.kind == "script" else printable
        lines: list[Line] = [[(clean(line), "")] for line in whole[:lines_left]]
        if min(self._allowance) <= 0:
            lines += [[(clean(self._partial), "")], [("... the rest of this output is left out", "yellow")]]
            self._partial = ""
        if lines:
            self.send({"output": lines})

    def print_unasked(self, text: str) -> None:
        """Between statements, the limit is for each second."""
        if (second := int(time.monotonic())) != self._second:
            self._allowance, self._second = _LIMITS[self.viewer.kind], second
        self.print(text)

    def _end_line(self) -> None:
        if self._partial:
            self.print("\n")
