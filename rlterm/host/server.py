"""The host's main thread, which alternates requests with slices of training, so nothing needs a lock."""

import contextlib
import io
import math
import os
import queue
import socket
import sys
import time
import traceback
from pathlib import Path

from rlterm.commands import keymap, screen
from rlterm.commands.completion import complete
from rlterm.commands.interpreter import Interpreter
from rlterm.commands.tour import follow_tour
from rlterm.commands.viewer import Playing, Redirect, Scrubbing, Viewer
from rlterm.commands.workspace import Workspace
from rlterm.core.compiled import clock, on_compile
from rlterm.core.errors import Error, UntrustedError
from rlterm.core.usercode import user_traceback
from rlterm.envs.registry import runs_code
from rlterm.host.client import Client
from rlterm.host.switchboard import Switchboard
from rlterm.link import wire
from rlterm.link.wire import Message
from rlterm.session import interrupts
from rlterm.views import Room, Shown, message


class Host(Workspace):
    def __init__(self, first: socket.socket) -> None:
        super().__init__()
        self._board, self._interpreter = Switchboard(lambda: Viewer(self)), Interpreter()
        self._changes = self._compiled = 0
        self._finished = False
        self._board.admit(first).attached = True

    def run(self) -> None:
        sys.stdout = sys.stderr = _Printer(self._board.running)
        with on_compile(self._compiling):
            while not self._finished:
                self._turn(self._patience(), train=True)
        for client in self._board.clients:
            client.hang_up(patience=1)

    def _patience(self) -> float | None:
        """How long there is nothing to do, unless a request comes."""
        frames = [self._seconds_to_frame(client) for client in self._board.clients]
        waits = [wait for wait in (0 if self.job else None, self.seconds_to_autosave(), *frames) if wait is not None]
        return max(0, min(waits)) if waits else None

    def _turn(self, patience: float | None, train: bool) -> None:
        board = self._board
        with contextlib.suppress(queue.Empty):
            self._handle(*board.inbox.get(timeout=patience))
        for client in list(board.clients):
            if (wait := self._seconds_to_frame(client)) is not None and wait <= 0:
                self._paint(client)
        if train and self.job and board.inbox.empty():
            self._train()
        if (due := self.seconds_to_autosave()) is not None and due <= 0:
            self.autosave()
            self._changes += 1
        board.status = self.status()
        if not board.running:
            self._see_off()

    def _train(self) -> None:
        try:
            try:
                if runs_code(self.session.algo) or runs_code(self.session.task.name):
                    self._board.slice_began = clock()
                self.work()
            finally:
                stuck, self._board.slice_began = self._board.stuck, math.inf
        except KeyboardInterrupt as interrupt:
            if not stuck:
                raise
            self.fail(f"one step would not end.\n{user_traceback(interrupt)}")
        except Exception as error:  # a fault of rlterm's own must not cost the session
            self.fail("".join(traceback.format_exception(error)))
        self._changes += self.job is None
        if self.job is None and self.session.agent.tape.stop[0] >= 0:  # the main screen shows the breakpoint's update
            for client in self._board.viewers:
                client.viewer.close_panel()

    def _see_off(self) -> None:
        """Hang up on those who have left. With no job and no viewer, first save and finish."""
        board = self._board
        leaving = [client for client in board.clients if client.gone]
        retrying = self.save_error and self.unsaved and not leaving
        if board.stopping or not (board.viewers or self.job or retrying):
            try:
                self.close()
                self._finished = True
                return
            except Error as error:
                self.announce(message(f"{error} The session stays open, so that nothing is lost.", "bad"))
                board.stopping = False
        for client in leaving:
            client.viewer.look_at(None)
            client.hang_up()
            board.clients.remove(client)

    # Requests

    def _handle(self, client: Client | None, request: Message) -> None:
        if client and request["op"] == "execute" and not client.gone:
            client.send({"id": request["id"], **self._execute(client, request)})
        elif client and request["op"] == "complete":
            replace, options = 0, list[str]()
            with contextlib.suppress(Exception):  # looking at an object's attributes can run any code
                replace, options = complete(self._interpreter, client.viewer, request["text"])
            client.send({"id": request["id"], "replace": replace, "options": options[:500]})

    def _execute(self, client: Client, request: Message) -> Message:
        viewer = client.viewer
        viewer.room = Room(*request["room"])
        if "cwd" in request:  # names and paths mean what they mean where the user is
            os.environ["RLTERM_SESSIONS"] = request["sessions"]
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
            reply |= {"ok": True, "quit": leaving.code if isinstance(leaving.code, int) else int(bool(leaving.code))}
        except KeyboardInterrupt:
            reply["error"] = "interrupted"
        except Error as error:
            reply |= {"error": str(error), "untrusted": isinstance(error, UntrustedError)}
        except BaseException as error:
            reply["error"] = user_traceback(error)
        client.end_statement()
        viewer.busy, self._changes, self._board.status = "", self._changes + 1, self.status()
        live = isinstance(viewer.mode, Playing | Scrubbing)
        return reply | {"status": self._board.status, "keys": keymap.keys(viewer), "live": live}

    def _run_statement(self, client: Client, text: str) -> None:
        if self.current:
            self.current.expect_edits()
        try:
            self._board.running.append(client)
            self._interpreter.run(client.viewer, text)
        finally:
            self._board.finish_statement()
            if self.current:
                self.current.notice_edits()

    @property
    def _version(self) -> list[int]:
        return [os.getpid(), self._changes]

    def _seconds_to_frame(self, client: Client) -> float | None:
        if (request := client.view_request) is None or client.gone:
            return None
        return screen.seconds_to_frame(client.viewer, client.viewed_at) if request["seen"] == self._version else 0

    def _paint(self, client: Client) -> None:
        request, client.view_request, client.viewed_at = client.view_request, None, time.monotonic()
        assert request
        frame = screen.frame(client.viewer, Room(*request["room"]), with_palette=request["seen"] != self._version)
        client.send({"id": request["id"], "version": self._version, "status": self.status(), **frame})

    def _compiling(self) -> None:
        """Compiling holds the main thread for seconds, so say so at once."""
        self._compiled += 1
        self._board.slice_began = max(self._board.slice_began, clock())
        for client in self._board.viewers:
            client.send({"progress": f"compiling for this machine, only this once: {self._compiled} functions"})

    # The workspace's hooks

    def serve(self, train: bool) -> None:
        with interrupts.deferred():
            self._turn(0, train)
        self._board.raise_if_interrupted()

    def shared(self) -> bool:
        return len(self._board.viewers) > 1

    def have_saved(self, path: Path) -> None:
        wire.request_save(path)

    def opened(self) -> None:
        self._board.status = self.status()
        self._board.listen(self.path)

    def closing(self) -> None:
        self._board.stop_listening()

    def announce(self, news: Shown, routine: bool = False) -> None:
        for client in self._board.clients:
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
