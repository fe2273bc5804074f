"""The host's main thread, which alternates requests with slices of training, so nothing needs a lock."""

import contextlib
import gc
import io
import math
import os
import queue
import socket
import sys
import time
import traceback
from pathlib import Path
from types import FrameType

from rlterm.commands import keymap, screen
from rlterm.commands.completion import complete
from rlterm.commands.interpreter import Interpreter
from rlterm.commands.tour import follow_tour
from rlterm.commands.viewer import Playing, Redirect, Scrubbing, Viewer
from rlterm.commands.workspace import AUTOSAVE_SECONDS, Workspace
from rlterm.core.compiled import clock, on_compile
from rlterm.core.errors import Error, UntrustedError
from rlterm.core.figures import Sheet
from rlterm.core.usercode import user_traceback
from rlterm.envs.registry import runs_code
from rlterm.host.client import Client
from rlterm.host.switchboard import Switchboard
from rlterm.link import listing
from rlterm.link.wire import Message
from rlterm.session import interrupts
from rlterm.store import notices
from rlterm.views import Room, Shown, View, message


class Host(Workspace):
    def __init__(self, first: socket.socket) -> None:
        super().__init__()
        self._board, self._interpreter = Switchboard(lambda: Viewer(self)), Interpreter()
        self._changes = self._compiled = 0
        self._checked_at = time.monotonic()
        self._opened_at, self._frozen = 0, 0  # the session's first step count, and the stage that was last frozen
        self._board.admit(first).attached = True

    def run(self) -> None:
        sys.stdout = sys.stderr = _Printer(self._board)
        self._board.remind(self._save_due, self._on_reminder)
        with on_compile(self._compiling):
            while not self._board.finished:
                self._turn(self._patience(), train=True)
        for client in self._board.clients:
            client.send({"closed": True})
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
        self._answer_save_requests()
        if (due := self.seconds_to_autosave()) is not None and due <= 0:
            self.autosave()
            self._changes += 1
        board.status = self.status()
        if not board.running:
            self._see_off()
            self._freeze_memory()

    def _freeze_memory(self) -> None:
        """A full garbage collection would stall a frame, so exempt what opening and the first step have loaded."""
        if self.current is None:
            return
        # A script has loaded all that it needs by its first step.
        has_stepped = self.current.steps != self._opened_at and not self.current.is_irreplaceable
        if self._frozen < (stage := 1 + has_stepped):
            self._frozen = stage
            gc.unfreeze()  # or an earlier session would never be freed
            gc.collect()
            gc.freeze()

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
        if self.job is None and self.session.at_breakpoint:  # the main screen shows the breakpoint's update
            for client in self._board.viewers:
                client.viewer.close_panel()

    def _see_off(self) -> None:
        """Hang up on those who have left. With no job and no viewer, first save and finish."""
        board = self._board
        leaving = [client for client in board.clients if client.gone]
        retrying = self.save_error and self.unsaved and not leaving
        with board.door:
            if board.stopping or not (board.viewers or self.must_stay or retrying):
                try:
                    self.close()
                    board.finished = True
                    return
                except Error as error:
                    told = f"{error} The session stays open, so that nothing is lost."
                    self.announce(message(told, "bad"))
                    board.refusal, board.stopping = (board.refusal[0] + board.stopping, told), False
        if leaving and not (board.viewers or self.job):  # a script that waits is saved as any other run would be
            self.autosave()
        for client in leaving:
            client.viewer.look_at(None)
            client.hang_up()
            board.clients.remove(client)

    # Requests

    def _handle(self, client: Client | None, request: Message) -> None:
        if client and request["op"] == "execute" and not client.gone:
            client.send({"id": request["id"], **self._execute(client, request)})
            client.answered = max(client.answered, request["id"])
        elif request["op"] == "interrupt" and request.get("pause"):
            self.pause()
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
            self._run_statement(client, request)
            reply["ok"] = True
            follow_tour(viewer, request["text"])
        except Redirect as redirect:
            reply["redirect"] = vars(redirect)
        except SystemExit as leaving:
            reply |= {"ok": True, "quit": leaving.code if isinstance(leaving.code, int) else int(bool(leaving.code))}
        except KeyboardInterrupt:
            reply |= {"error": "interrupted", "interrupted": True}
        except Error as error:
            reply |= {"error": str(error), "untrusted": isinstance(error, UntrustedError)}
        except BaseException as error:
            reply["error"] = user_traceback(error)
        client.end_statement()
        viewer.busy, self._changes, self._board.status = "", self._changes + 1, self.status()
        live = isinstance(viewer.mode, Playing | Scrubbing)
        return reply | {"status": self._board.status, "keys": keymap.keys(viewer), "live": live}

    def _run_statement(self, client: Client, request: Message) -> None:
        if self.current:
            self.current.expect_edits()
        self._checked_at = time.monotonic() - AUTOSAVE_SECONDS + (self.seconds_to_autosave() or AUTOSAVE_SECONDS)
        try:
            self._board.begin_statement(client, request["id"])
            with interrupts.between_steps(self._save_mid_statement):
                self._interpreter.run(client.viewer, request["text"])
        finally:
            self._board.finish_statement()
            if self.current:
                self.current.notice_edits()

    # Saving while a long statement holds the main thread

    def _save_due(self) -> bool:
        return bool(self._board.save_requests) or time.monotonic() > self._checked_at + AUTOSAVE_SECONDS

    def _on_reminder(self, frame: FrameType | None) -> None:
        """The session is whole if the statement's own code is running, and has called none of rlterm's."""
        ours = (name for name in interrupts.modules(frame) if name.startswith("rlterm."))
        if next(ours, "") == Interpreter.__module__:
            self._save_mid_statement()

    def _save_mid_statement(self) -> None:
        if self.current and self._save_due():
            self._checked_at = time.monotonic()
            with interrupts.between_steps(None):
                self.current.notice_edits()
                self.autosave()
                self._answer_save_requests()
            self._board.status = self.status()

    def _answer_save_requests(self) -> None:
        while self._board.save_requests:
            client, request = self._board.save_requests.pop(0)
            with contextlib.suppress(Error):
                self.bring_up_to_date()
            self._changes += 1
            client.send({"id": request["id"], "error": self.save_error})

    # Views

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
        if stale := listing.refresh(path):
            self._board.running[-1].say(message(stale, "warn"))

    def listing(self) -> Shown:
        self._board.status = self.status()
        if rows := listing.rows():
            return View(Sheet([heading.lower() for heading in listing.HEADINGS], rows))
        return message(listing.none_yet())

    def opened(self) -> None:
        self._board.status = self.status()
        self._board.listen(self.path)
        self._opened_at, self._frozen = self.session.steps, 0

    def closing(self) -> None:
        self._board.stop_listening()

    def announce(self, news: Shown, routine: bool = False) -> None:
        for client in self._board.clients:
            if client.attached and not (routine and (client.viewer.waiting or client.viewer.kind == "script")):
                client.say(news)

    def warn(self, text: str) -> None:
        super().warn(text)
        if not self._board.viewers:
            notices.leave(text)


class _Printer(io.TextIOBase):
    """Standard output, sent to whoever's statement is running, or while training goes on by itself, to every viewer."""

    def __init__(self, board: Switchboard) -> None:
        self._board = board

    def write(self, text: str) -> int:
        for client in self._board.running[-1:]:
            client.print(text)
        for client in () if self._board.running else self._board.viewers:
            client.print_unasked(text)
        return len(text)
