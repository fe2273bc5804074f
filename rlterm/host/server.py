"""The host's main thread, which alternates requests with slices of training, so nothing needs a lock."""

import contextlib
import io
import os
import queue
import signal
import socket
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any

from rlterm.commands import screen
from rlterm.commands.completion import complete
from rlterm.commands.interpreter import Interpreter
from rlterm.commands.tour import follow_tour, tour_banner
from rlterm.commands.viewer import Playing, Redirect, Scrubbing, Viewer
from rlterm.commands.workspace import Workspace
from rlterm.core.compiled import on_compile
from rlterm.core.errors import Error, UntrustedError
from rlterm.core.usercode import user_traceback
from rlterm.core.version import VERSION
from rlterm.host.client import Client
from rlterm.link import wire
from rlterm.link.wire import Message
from rlterm.session import interrupts
from rlterm.views import Room, Shown, message

_IMPATIENT_SECONDS = 2.0  # how long a statement may take to notice that its user has gone


class Host(Workspace):
    def __init__(self, first: socket.socket) -> None:
        super().__init__()
        self._inbox: queue.SimpleQueue[tuple[Client | None, Message]] = queue.SimpleQueue()
        self._clients: list[Client] = []
        self._running: list[Client] = []  # whose statements are under way; more than one during `wait`
        self._interrupted: set[Client] = set()
        self._interpreter = Interpreter()
        self._listener: socket.socket | None = None
        self._version, self._compiled, self._status = 0, 0, dict[str, Any]()
        self._stopping = self._finished = False
        self._admit(first).attached = True

    def run(self) -> None:
        signal.signal(signal.SIGINT, self._on_interrupt)
        signal.signal(signal.SIGTERM, self._on_terminate)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        sys.stdout = sys.stderr = _Printer(self._running)
        with on_compile(self._compiling):
            while not self._finished:
                self._turn(self._patience(), train=True)
        for client in self._clients:
            client.hang_up(patience=1)

    # The connections' threads

    def _admit(self, connection: socket.socket) -> Client:
        client = Client(connection, Viewer(self), self._receive)
        self._clients.append(client)
        client.start()
        return client

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                self._admit(listener.accept()[0])

    def _receive(self, client: Client, request: Message) -> None:
        """Hello and interrupt are answered here, so that they work while the main thread is busy."""
        if request["op"] == "hello":
            if "kind" in request:
                client.viewer.kind, client.attached = request["kind"], True
            about = {"version": VERSION, "protocol": wire.PROTOCOL, "pid": os.getpid()}
            client.send({"id": request["id"], **about, "status": self._status})
            return
        if request["op"] == "view":
            client.view_request = request
        if request["op"] == "interrupt" or (request["op"] == "gone" and client in self._running):
            self._interrupt(client)
        self._inbox.put((client, request))

    def _interrupt(self, client: Client) -> None:
        """Stop the client's statement. One that nobody is waiting for any more is told until it listens."""
        if client in self._running:
            self._interrupted.add(client)
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            if client.gone or self._stopping:
                threading.Timer(_IMPATIENT_SECONDS, self._interrupt, [client]).start()

    # Signals

    def _on_interrupt(self, *_: object) -> None:
        if self._running and self._running[-1] in self._interrupted:
            raise KeyboardInterrupt

    def _on_terminate(self, *_: object) -> None:
        self._stopping = True
        self._inbox.put((None, {"op": "stop"}))
        for client in self._running:
            threading.Thread(target=self._interrupt, args=[client]).start()

    # The main thread

    def _patience(self) -> float | None:
        """How long there is nothing to do, unless a request comes."""
        frames = [self._seconds_to_frame(client) for client in self._clients]
        waits = [wait for wait in (0 if self.job else None, self.seconds_to_autosave(), *frames) if wait is not None]
        return max(0, min(waits)) if waits else None

    def _turn(self, patience: float | None, train: bool) -> None:
        with contextlib.suppress(queue.Empty):
            self._handle(*self._inbox.get(timeout=patience))
        for client in list(self._clients):
            if (wait := self._seconds_to_frame(client)) is not None and wait <= 0:
                self._paint(client)
        if train and self.job and self._inbox.empty():
            self._guarded_work()
            self._version += self.job is None
        if (due := self.seconds_to_autosave()) is not None and due <= 0:
            self.autosave()
            self._version += 1
        self._status = self.status()
        if not self._running:
            self._see_off()

    def _guarded_work(self) -> None:
        try:
            self.work()
        except Exception as error:  # a fault of rlterm's own must not cost the session
            self.job_error = "".join(traceback.format_exception(error))
            self.pause()
            self.announce(message(self.job_error, "bad"), routine=True)

    def _see_off(self) -> None:
        """Hang up on those who have left. With no job and no viewer, first save and finish."""
        leaving = [client for client in self._clients if client.gone]
        watched = any(client.attached and not client.gone for client in self._clients)
        if self._stopping or not (watched or self.job or (self.save_error and self.unsaved and not leaving)):
            try:
                self.close()
                self._finished = True
            except Error as error:
                self.announce(message(f"{error} The session stays open, so that nothing is lost.", "bad"))
                self._stopping = False
        for client in leaving if not self._finished else ():
            client.viewer.look_at(None)
            client.hang_up()
            self._clients.remove(client)

    def _handle(self, client: Client | None, request: Message) -> None:
        if client and request["op"] == "execute" and not client.gone:
            client.send({"id": request["id"], **self._execute(client, request)})
        elif client and request["op"] == "complete":
            replace, options = complete(self._interpreter, client.viewer, request["text"])
            client.send({"id": request["id"], "replace": replace, "options": options[:500]})

    def _execute(self, client: Client, request: Message) -> Message:
        viewer = client.viewer
        viewer.room, os.environ["RLTERM_SESSIONS"] = Room(*request["room"]), request["sessions"]
        with contextlib.suppress(OSError):
            os.chdir(request["cwd"])
        client.begin_statement(request["quiet"])
        reply: Message = {"ok": False}
        try:
            self._run_statement(client, request["text"])
            reply["ok"] = True
            follow_tour(viewer, request["text"])
        except Redirect as redirect:
            reply["redirect"] = vars(redirect)
        except SystemExit as leaving:
            reply |= {
                "ok": True,
                "quit": leaving.code if isinstance(leaving.code, int) else int(bool(leaving.code)),
            }
        except KeyboardInterrupt:
            reply["error"] = "interrupted"
        except Error as error:
            reply |= {"error": str(error), "untrusted": isinstance(error, UntrustedError)}
        except BaseException as error:
            reply["error"] = user_traceback(error)
        client.end_statement()
        viewer.busy, self._version, self._status = "", self._version + 1, self.status()
        live = isinstance(viewer.mode, Playing | Scrubbing)
        return reply | {"status": self._status, "keys": screen.keys(viewer), "live": live}

    def _run_statement(self, client: Client, text: str) -> None:
        if self.current:
            self.current.expect_edits()
        try:
            self._running.append(client)
            self._interpreter.run(client.viewer, text)
        finally:
            self._interrupted.discard(client)
            self._running.pop()
            if self.current:
                self.current.notice_edits()

    def _seconds_to_frame(self, client: Client) -> float | None:
        if (request := client.view_request) is None or client.gone:
            return None
        if request["seen"] != [os.getpid(), self._version]:
            return 0
        return screen.seconds_to_frame(client.viewer, client.viewed_at)

    def _paint(self, client: Client) -> None:
        request, client.view_request, client.viewed_at = client.view_request, None, time.monotonic()
        assert request
        viewer, room = client.viewer, Room(*request["room"])
        try:
            body = tour_banner(viewer, room)
            body = screen.body(viewer, room.sized(room.width, room.height - len(body))) + body
            extras = {"palette": screen.palette(viewer)} if request["seen"] != [os.getpid(), self._version] else {}
            if viewer.kind != "app" and self.current:
                extras["progress"] = screen.progress(viewer, room.width)  # type: ignore[assignment]
        except Exception as error:  # a panel that cannot be drawn must not cost the session
            traceback.print_exc(file=sys.__stderr__)
            body, extras = [[(f" This view failed: {error!r:.200}", "red")]], {}
        frame = {
            "header": screen.header(viewer, room.width),
            "body": body,
            "keys": screen.keys(viewer),
            **extras,
        }
        client.send({"id": request["id"], "version": [os.getpid(), self._version], "status": self.status(), **frame})

    def _compiling(self) -> None:
        """Compiling holds the main thread for seconds, so say so at once."""
        self._compiled += 1
        for client in self._running[-1:] or self._clients:
            if client.attached:
                client.send({"progress": f"compiling for this machine, only this once: {self._compiled} functions"})

    # The workspace's hooks

    def serve(self, train: bool) -> None:
        with interrupts.deferred():
            self._turn(0, train)
        self._on_interrupt()

    def shared(self) -> bool:
        return sum(client.attached and not client.gone for client in self._clients) > 1

    def have_saved(self, path: Path) -> None:
        wire.request_save(path)

    def opened(self) -> None:
        address = wire.address(self.path)
        address.unlink(missing_ok=True)  # we hold the lock, so any socket there is stale
        self._status, self._listener = (
            self.status(),
            socket.create_server(str(address), family=socket.AF_UNIX),
        )
        threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def closing(self) -> None:
        if self._listener:
            wire.address(self.path).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                self._listener.shutdown(socket.SHUT_RDWR)
            self._listener.close()

    def announce(self, news: Shown, routine: bool = False) -> None:
        for client in self._clients:
            if client.attached and not (routine and (client.viewer.waiting or client.viewer.kind == "script")):
                client.say(news)


class _Printer(io.TextIOBase):
    """Standard output, sent to whoever's statement is running."""

    def __init__(self, running: list[Client]) -> None:
        self._running = running

    def write(self, text: str) -> int:
        for client in self._running[-1:]:
            client.print(text)
        return len(text)
