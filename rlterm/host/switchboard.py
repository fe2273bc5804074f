"""The host's other threads: they accept viewers, queue their requests, and interrupt the main thread."""

import math
import os
import queue
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import FrameType

from rlterm.commands.viewer import Viewer
from rlterm.core.compiled import clock
from rlterm.core.version import VERSION
from rlterm.host import compile_ahead
from rlterm.host.client import Client
from rlterm.host.listener import Listener
from rlterm.link import wire
from rlterm.link.wire import Message
from rlterm.session import interrupts

_REPEAT_SECONDS = 2.0  # between interrupts that nobody is left to send
_STUCK_SECONDS = 10.0  # a slice of training that takes this long is a user's code that never returns
_GLANCE_SECONDS, _REMIND_SECONDS = 0.05, 0.5
_MAIN = threading.main_thread().ident or 0
_WHILE_COMPILING = "interrupted. The compiler finishes its work first, so the next command may wait."


class Switchboard:
    def __init__(self, seat: Callable[[], Viewer]) -> None:
        self.inbox: queue.SimpleQueue[tuple[Client | None, Message]] = queue.SimpleQueue()
        self.clients: list[Client] = []
        self.running: list[Client] = []  # whose statements are under way; more than one during `wait`
        self.status: Message = {}
        self.slice_began = math.inf
        self.stopping = self.finished = False
        self.refusal = 0, ""  # how many stops have failed, and why the last one did
        self.door = threading.Lock()  # held while the host decides to close, so that no viewer attaches meanwhile
        self.save_requests: list[tuple[Client, Message]] = []
        self._seat, self._ids = seat, list[int]()  # the ids of the statements under way
        self._listener: Listener | None = None
        signal.signal(signal.SIGINT, self.raise_if_interrupted)
        signal.signal(signal.SIGTERM, self._on_terminate)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    @property
    def viewers(self) -> list[Client]:
        return [client for client in self.clients if client.attached and not client.gone]

    def listen(self, session: Path) -> None:
        self.stop_listening()
        self._listener = Listener(session, self.admit)

    def stop_listening(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None

    def admit(self, connection: socket.socket) -> Client:
        client = Client(connection, self._seat(), self._receive)
        self.clients.append(client)
        client.start()
        return client

    def _receive(self, client: Client, request: Message) -> None:
        """Hello and interrupt are answered here, so that they work while the main thread is busy."""
        if request["op"] == "hello":
            if "kind" in request:
                with self.door:
                    if self.finished:
                        return
                    client.viewer.kind, client.attached = request["kind"], True
                if request["kind"] != "script":
                    threading.Thread(target=compile_ahead.start, daemon=True).start()
            about = {"version": VERSION, "protocol": wire.PROTOCOL, "pid": os.getpid(), "status": self.status}
            client.send({"id": request["id"], "refusal": self.refusal, **about})
            return
        if request["op"] == "execute":
            client.asked = request["id"]
        if request["op"] == "save":
            self.save_requests.append((client, request))
        if request["op"] == "view":
            client.view_request = request
        if request["op"] == "interrupt" or (request["op"] == "gone" and client in self.running):
            self._interrupt(client)
        self.inbox.put((client, request))

    # Interrupts

    @property
    def stuck(self) -> bool:
        return clock() - self.slice_began > _STUCK_SECONDS

    def _interrupt(self, client: Client | None) -> None:
        """Stop the client's statement, or training that is stuck."""
        if client and client.asked != client.answered:  # it may not have begun yet
            client.interrupted = client.asked
            threading.Thread(target=self._answer_if_compiling, args=[client, client.asked], daemon=True).start()
        if client in self.running or self.stuck:
            signal.pthread_kill(_MAIN, signal.SIGINT)
        if self.stuck or self.stopping or (client in self.running and client.gone):
            threading.Timer(_REPEAT_SECONDS, self._interrupt, [client]).start()

    def _answer_if_compiling(self, client: Client, statement: int) -> None:
        """Compiling may be half way through a step, so it cannot be cut short. But the user need not wait for it."""
        while client.answered < statement and not (client.gone or self.stopping):
            if interrupts.compiling(sys._current_frames()[_MAIN]):
                reply = {"ok": False, "error": _WHILE_COMPILING, "interrupted": True, "compiling": True}
                client.send({"id": statement, "status": self.status, **reply})
                return
            time.sleep(_GLANCE_SECONDS)

    def raise_if_interrupted(self, _: int = 0, frame: FrameType | None = None) -> None:
        if self.stuck or (self.running and self._ids[-1] <= self.running[-1].interrupted):
            if not interrupts.compiling(frame):
                raise KeyboardInterrupt
            threading.Timer(_GLANCE_SECONDS, signal.pthread_kill, [_MAIN, signal.SIGINT]).start()

    def begin_statement(self, client: Client, statement: int) -> None:
        self._ids.append(statement)
        self.running.append(client)
        self.raise_if_interrupted()

    def finish_statement(self) -> None:
        self.running.pop()
        self._ids.pop()

    def remind(self, due: Callable[[], bool], hook: Callable[[FrameType | None], None]) -> None:
        """While a statement runs and something is `due`, break into the main thread now and then to call `hook`."""

        def watch() -> None:
            while True:
                time.sleep(_REMIND_SECONDS)
                if self.running and due():
                    signal.pthread_kill(_MAIN, signal.SIGURG)  # a signal that users' programs leave alone

        signal.signal(signal.SIGURG, lambda _, frame: hook(frame))
        threading.Thread(target=watch, daemon=True).start()

    def _on_terminate(self, *_: object) -> None:
        self.stopping = True
        self.inbox.put((None, {"op": "stop"}))
        for client in (None, *self.running):
            threading.Thread(target=self._interrupt, args=[client]).start()
