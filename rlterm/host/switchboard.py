"""The host's other threads: they accept viewers, queue their requests, and interrupt the main thread."""

import contextlib
import math
import os
import queue
import signal
import socket
import threading
from collections.abc import Callable
from pathlib import Path

from rlterm.commands.viewer import Viewer
from rlterm.core.compiled import clock
from rlterm.core.version import VERSION
from rlterm.host.client import Client
from rlterm.link import wire
from rlterm.link.wire import Message

_REPEAT_SECONDS = 2.0  # between interrupts that nobody is left to send
_STUCK_SECONDS = 10.0  # a slice of training that takes this long is a user's code that never returns


class Switchboard:
    def __init__(self, seat: Callable[[], Viewer]) -> None:
        self.inbox: queue.SimpleQueue[tuple[Client | None, Message]] = queue.SimpleQueue()
        self.clients: list[Client] = []
        self.running: list[Client] = []  # whose statements are under way; more than one during `wait`
        self.status: Message = {}
        self.slice_began = math.inf
        self.stopping = False
        self._seat, self._interrupted = seat, set[Client]()
        self._listener: tuple[socket.socket, Path] | None = None
        signal.signal(signal.SIGINT, self.raise_if_interrupted)
        signal.signal(signal.SIGTERM, self._on_terminate)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    @property
    def viewers(self) -> list[Client]:
        return [client for client in self.clients if client.attached and not client.gone]

    def listen(self, session: Path) -> None:
        address = wire.address(session)
        address.unlink(missing_ok=True)  # the caller holds the lock, so any socket there is stale
        self._listener = socket.create_server(str(address), family=socket.AF_UNIX), address
        threading.Thread(target=self._accept, args=[self._listener[0]], daemon=True).start()

    def stop_listening(self) -> None:
        if self._listener:
            listener, address = self._listener
            address.unlink(missing_ok=True)
            with contextlib.suppress(OSError), listener:
                listener.shutdown(socket.SHUT_RDWR)

    def admit(self, connection: socket.socket) -> Client:
        client = Client(connection, self._seat(), self._receive)
        self.clients.append(client)
        client.start()
        return client

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                self.admit(listener.accept()[0])

    def _receive(self, client: Client, request: Message) -> None:
        """Hello and interrupt are answered here, so that they work while the main thread is busy."""
        if request["op"] == "hello":
            if "kind" in request:
                client.viewer.kind, client.attached = request["kind"], True
            about = {"version": VERSION, "protocol": wire.PROTOCOL, "pid": os.getpid(), "status": self.status}
            client.send({"id": request["id"], **about})
            return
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
        if client in self.running:
            self._interrupted.add(client)
        if client in self.running or self.stuck:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        if self.stuck or self.stopping or (client in self.running and client.gone):
            threading.Timer(_REPEAT_SECONDS, self._interrupt, [client]).start()

    def raise_if_interrupted(self, *_: object) -> None:
        if self.stuck or (self.running and self.running[-1] in self._interrupted):
            raise KeyboardInterrupt

    def finish_statement(self) -> None:
        self._interrupted.discard(self.running.pop())

    def _on_terminate(self, *_: object) -> None:
        self.stopping = True
        self.inbox.put((None, {"op": "stop"}))
        for client in (None, *self.running):
            threading.Thread(target=self._interrupt, args=[client]).start()
