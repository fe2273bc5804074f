"""The app itself: keys become commands, and views become lines on the screen."""

import asyncio
import contextlib
import os
import signal
import socket
from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.filter import LineFilter

from rlterm.app.console import Entry, Log
from rlterm.app.keyboard import POINTING, TolerantDriver
from rlterm.app.menu import Choice, Menu
from rlterm.app.paint import Legible, Lines
from rlterm.app.palette import Palette
from rlterm.app.picker import Choices, Picker
from rlterm.core.errors import Error
from rlterm.core.words import printable
from rlterm.link import keys, terminal
from rlterm.link.client import HostLostError, Link
from rlterm.link.wire import Line, Message

_ALWAYS = [(":", "", "console"), ("?", "", "help"), ("q", "", "quit")]
_TYPING = [("enter", "", "run"), ("tab", "", "complete"), ("↑↓", "", "history"), ("escape", "", "back to the keys")]
_RUNNING = [("ctrl+c", "", "interrupt")]
_SLOW_SECONDS = 0.4
_FAST_LINK = 1e8  # bytes a second
_PAINT_SECONDS = 0.02  # for Textual to write a frame
_WHEEL = 3  # lines for each turn
_KEY_NAMES = {"esc": "escape", "←↓↑→": "right", "↑↓": "up", ":": "colon", "?": "question_mark"}


def _key_at(footer: Line, x: int) -> str:
    """A footer's spans are each key and then its label."""
    for (key, _), (label, _) in zip(footer[::2], footer[1::2], strict=True):
        if (x := x - len(key + label)) < 0:
            return key.strip()
    return ""


class Playground(App[Error]):
    """Running it returns the error that ended it, if one did."""

    CSS_PATH = "app.tcss"
    AUTO_FOCUS = None
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("ctrl+p", "palette", priority=True),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
    ]

    def __init__(self, connection: socket.socket | None, first_line: str, choices: Choices) -> None:
        super().__init__(TolerantDriver, ansi_color=True)
        self.theme, self.animation_level = "ansi-dark", "none"
        self.link = Link("app", self._output)
        self.status: Message = {}
        self.last_words: list[Line] = []
        self._leaving = self._live = False
        self._connection, self._first_line, self._choices = connection, first_line, choices
        self._header, self._body, self._footer = Lines("header"), Lines("body"), Lines("footer")
        self._log_lines, self._prompt = Log(), Lines("prompt")
        self._entry = Entry(self._log_lines, self._complete, self._submit)
        self._queue: asyncio.Queue[tuple[str, list[str]]] = asyncio.Queue()  # keys, or the lines of one input
        self._keys: keys.Keys = []
        self._palette: list[tuple[str, str, bool]] = []
        self._linked, self._answered, self._slow = asyncio.Event(), asyncio.Event(), False

    def compose(self) -> ComposeResult:
        yield from (self._header, self._body, self._log_lines)
        yield Horizontal(self._prompt, self._entry, id="prompt-row")
        yield self._footer

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *([] if terminal.unicode() else [Legible()])]

    async def on_mount(self) -> None:
        # Textual would spin on a terminal that has gone, and there is nothing here to save.
        signal.signal(signal.SIGHUP, lambda *_: os._exit(0))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
        self._header.paint([[(" rlterm ", "bold reverse"), (" starting", "bright_black")]])
        self._entry.can_focus = False
        self._use_mouse(os.environ.get("RLTERM_MOUSE", "on").lower() not in ("off", "0", "no", "false"))
        self._repaint_console()
        self.run_worker(self._run_commands())
        if self._first_line:
            self._submit([self._first_line])
        else:
            await self._pick()

    # Input

    async def on_event(self, event: events.Event) -> None:
        """Keys are handled here, in order. Textual's own routing would let fast typing overtake a change of focus."""
        if isinstance(event, events.Paste):
            if self._entry.can_focus and not isinstance(self.screen, Menu):
                self._entry.paste(event.text)
        elif isinstance(event, POINTING):
            await self._point(event)
        elif not isinstance(event, events.Key):
            await super().on_event(event)
        elif not isinstance(self.screen, Menu):
            await self._press(event)
        elif chosen := self.screen.press(event):
            await self._choose(chosen)

    def _use_mouse(self, wanted: bool) -> None:
        if isinstance(self._driver, TolerantDriver):
            self._driver.report_mouse(wanted)

    async def _point(self, event: events.MouseEvent) -> None:
        """A click or a turn of the wheel stands for a key or a command."""
        x, y, menu = event.screen_x, event.screen_y, self.screen if isinstance(self.screen, Menu) else None
        turn = isinstance(event, events.MouseScrollDown) - isinstance(event, events.MouseScrollUp)
        if not (turn or event.button == 1):
            return
        if not turn and y == self.size.height - 1:
            if key := _key_at(menu.footer if menu else self._footer.lines[0], x):
                await self.on_event(events.Key(_KEY_NAMES.get(key, key), key if len(key) == 1 else None))
        elif menu and turn:
            menu.move(_WHEEL * turn)
        elif menu:
            if chosen := menu.click(y):
                await self._choose(chosen)
        elif self._body.region.contains(x, y):
            place = f"{x} {y - self._body.region.y}"
            self._queue.put_nowait(
                ("mouse", [f"scroll {'down' if turn > 0 else 'up'} {place}" if turn else f"cursor {place}"])
            )
            if not (turn or self._entry.value or self._entry.block):
                self._type(None)
        elif turn:
            self._log_lines.page(turn, _WHEEL)
        elif y == self.size.height - 2 and not self._entry.can_focus:
            self._type("")

    async def _press(self, event: events.Key) -> None:
        name = event.character if event.is_printable and event.key != "space" else event.key
        typing, log = self._entry.can_focus, self._log_lines
        if typing and name == ":" and not (self._entry.value or self._entry.block):
            return  # the console is open already
        if typing and event.is_printable:
            self._entry.insert_text_at_cursor(event.character or "")
        elif typing and name == "escape":
            self._type(None)
        elif (bound := self.active_bindings.get(event.key)) and (typing or bound.node is self):
            await self.run_action(bound.binding.action, bound.node)
        elif typing:
            return
        elif log.expanded and name in ("escape", "q"):
            log.settle()
        elif log.expanded and name in ("up", "down", "space"):
            log.page(-1 if name == "up" else 1, 0 if name == "space" else _WHEEL)
        elif name == ":":
            self._type("")
        elif name == "o":
            await self._pick()
        else:
            self._queue.put_nowait(("key", [name or ""]))

    def _submit(self, lines: list[str]) -> None:
        if lines:
            self._queue.put_nowait(("line", lines))
        self._repaint_console()

    def _type(self, text: str | None) -> None:
        """Give the keyboard to the console, with this text, or with None take it back."""
        self._entry.value, self._entry.block, self._entry.can_focus = text or "", [], text is not None
        self._entry.cursor_position = len(self._entry.value)
        self.screen_stack[0].set_focus(None if text is None else self._entry)
        if text is None:
            self._log_lines.settle()
        self._repaint_console()

    async def _pick(self) -> None:
        await self.push_screen(Picker(self._choices))

    async def _choose(self, choice: Choice) -> None:
        await self.pop_screen()
        if choice.unfinished:
            self._type(f"{choice.line} ".lstrip())
        else:
            self._submit(choice.line.splitlines())

    async def action_palette(self) -> None:
        await self.push_screen(Palette(self._palette))

    def action_page(self, direction: int) -> None:
        self._log_lines.page(direction)

    def action_interrupt(self) -> None:
        while not self._queue.empty():
            self._queue.get_nowait()
        if self._linked.is_set():
            self.link.interrupt()
        if self.focused is self._entry:
            self._type("")

    # Talking to the host

    async def _complete(self, text: str) -> tuple[int, list[str]]:
        try:
            return await asyncio.wait_for(self.link.complete(text), 2) if self._linked.is_set() else (0, [])
        except (TimeoutError, HostLostError):
            return 0, []

    async def _link_up(self, connection: socket.socket | None) -> None:
        self._linked.clear()  # a newer request for a view would displace this one
        await self.link.start(connection)
        self._keys = (await self.link.view((1, 1)))["keys"]
        self._linked.set()
        self._follow_host()

    async def _run_commands(self) -> None:
        try:
            await self._link_up(self._connection)
            while not self._leaving:
                kind, given = await self._queue.get()
                lines = [keys.line_for(self._keys, given[0])] if kind == "key" else given
                if lines[0]:
                    self._log_lines.settle()  # once, so that all the output of a pasted block stays in view
                for line in filter(None, lines):
                    if not await self._run(line, echo=kind == "line" or given == ["enter"]):
                        break
        except Error as error:
            self.exit(error)

    async def _run(self, line: str, echo: bool) -> bool:
        """Whether to go on to the next line."""
        if echo:
            self._log_lines.add([[(">>> ", "bright_black"), (printable(line.rpartition("\n")[2]), "bold")]])
        before, timer = (self.link.connection, self.set_timer(_SLOW_SECONDS, lambda: self._repaint_console(slow=True)))
        try:
            reply = await self.link.execute(line, (self.size.width - 2, self.size.height - 5))
        except HostLostError:
            reply = {"quit": 0} if line == "quit" else await self._reconnect()
        timer.stop()
        self._answered.set()
        self._keys, self.status = reply.get("keys", self._keys), reply.get("status", self.status)
        self._log_lines.add([[(printable(text), "red")] for text in reply.get("error", "").splitlines()])
        if reply.get("untrusted"):
            self._type(f"{line} ")
        was_live, self._live = self._live, reply.get("live", False)
        if self._live and not was_live and self._entry.can_focus and not self._entry.value:
            self._type(None)  # a game and the timeline need the keys
        self._repaint_console(slow=False)
        if "quit" in reply:
            self._leaving = True
            await self.link.close()  # so that "saved" is true, or the user hears why not
            self.exit(return_code=reply["quit"])
        elif self.link.connection is not before:
            self._follow_host()
        return "error" not in reply and not self._leaving

    async def _reconnect(self) -> Message:
        """Carry on with a new host, and leave it to the user to open the last save."""
        await self._link_up(None)
        name, self.status = self.status.get("name", "the session"), {}
        return {"error": f"The process of {name} has ended. Its last save is intact: press o to open it."}

    def _follow_host(self) -> None:
        if self._linked.is_set():
            self.run_worker(self._pull_views(), group="views", exclusive=True)

    async def _pull_views(self) -> None:
        """One request in flight, which the host holds until there is something new."""
        seen, connection, allowance = None, self.link.connection, terminal.bytes_per_second()
        try:
            while True:
                self._answered.clear()
                view = await self.link.view((self._body.size.width, self._body.size.height), seen)
                seen, self._palette = view["version"], view.get("palette", self._palette)
                self._header.paint([view["header"]])
                self._body.paint(view["body"])
                if view["mouse"] is not None:
                    self._use_mouse(view["mouse"])
                if self._queue.empty() and view["keys"] != self._keys:
                    self._keys = view["keys"]
                    self._repaint_console()
                await self._keep_to(allowance)
        except HostLostError:
            if connection is self.link.connection:
                self._queue.put_nowait(("lost", ["pass"]))

    async def _keep_to(self, bytes_per_second: float) -> None:
        """On a slow link, drop frames rather than queue them. The answer to a key does not wait."""
        if bytes_per_second >= _FAST_LINK or not isinstance(driver := self._driver, TolerantDriver):
            return
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._answered.wait(), _PAINT_SECONDS)
        sent, driver.sent = driver.sent, 0
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._answered.wait(), sent / bytes_per_second - _PAINT_SECONDS)

    def _output(self, message: Message) -> None:
        if "progress" in message:
            self._header.paint([[(" rlterm ", "bold reverse"), (f" {message['progress']}", "yellow")]])
        elif self._leaving:
            self.last_words += message["output"]
        else:
            self._log_lines.add(message["output"])

    # Painting

    def on_lines_resized(self, resized: Lines.Resized) -> None:
        if resized.lines is self._body:
            self._follow_host()
        self._repaint_console()

    def _repaint_console(self, slow: bool | None = None) -> None:
        self._slow = self._slow if slow is None else slow
        typing = self._entry.can_focus
        own, always = (_RUNNING, []) if self._slow else (_TYPING, []) if typing else (self._keys, _ALWAYS)
        self._footer.paint([keys.footer(own, always, self.size.width)])
        self._prompt.paint([[(" ... " if self._entry.block else " >>> ", "bold yellow" if typing else "bright_black")]])
        self._log_lines.fit()
