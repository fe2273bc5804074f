"""The interactive prompt."""

import asyncio
import contextlib
import os
import shutil
import signal
from collections.abc import AsyncGenerator, Iterable

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.patch_stdout import patch_stdout
from prompt_toolkit.styles import Style
from pygments.lexers.python import PythonLexer

from rlterm.link import statements, terminal
from rlterm.link.client import HostLostError, Link
from rlterm.link.history import file_history
from rlterm.repl.live import show_live
from rlterm.repl.script import complain, execute

_STYLE = {"bottom-toolbar": "noreverse", "prompt": "bold ansiyellow", "pygments.comment": "ansibrightblack"}
_STYLE |= {"pygments.keyword": "ansimagenta", "pygments.literal.string": "ansigreen"}
_STYLE |= {"pygments.literal.number": "ansicyan", "pygments.name.builtin": "ansiblue"}


class HostCompleter(Completer):
    def __init__(self, link: Link) -> None:
        self._link = link

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        return ()

    async def get_completions_async(self, document: Document, event: CompleteEvent) -> AsyncGenerator[Completion, None]:
        with contextlib.suppress(HostLostError):
            length, options = await self._link.complete(document.text_before_cursor)
            for option in options:
                yield Completion(option, -length)


def _bindings() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter")
    def _(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if statements.needs_more(buffer.text):
            indent = "    " * buffer.document.current_line_before_cursor.rstrip().endswith(":")
            buffer.newline()
            buffer.insert_text(indent)
        else:
            buffer.validate_and_handle()

    return bindings


class Prompt:
    def __init__(self, link: Link) -> None:
        self._link, self._bar = link, ""
        self._session = PromptSession[str](
            [("class:prompt", ">>> ")],
            multiline=True,
            prompt_continuation="... ",
            lexer=PygmentsLexer(PythonLexer),
            completer=HostCompleter(link),
            complete_while_typing=False,
            history=file_history(),
            auto_suggest=AutoSuggestFromHistory(),
            key_bindings=_bindings(),
            bottom_toolbar=lambda: ANSI(self._bar),
            style=Style.from_dict(_STYLE),
            include_default_pygments_style=False,
            reserve_space_for_menu=4,
        )

    async def run(self, first_line: str) -> int:
        signal.signal(signal.SIGHUP, lambda *_: os._exit(0))
        print("rlterm: type help, tour, or Python. Ctrl-D leaves, and training goes on.")
        pending = [first_line] if first_line else []
        while True:
            try:
                pending = pending or statements.pasted(await self._read())
                if pending and (status := await self._run(pending)) is not None:
                    return status
            except KeyboardInterrupt:
                pending = []
            except EOFError:
                return 0
            except HostLostError as error:
                complain(str(error))
                pending = []
                await self._link.start()

    async def _read(self) -> str:
        status = asyncio.create_task(self._follow_status())
        try:
            with patch_stdout(raw=True):
                return await self._session.prompt_async()
        finally:
            status.cancel()

    async def _run(self, pending: list[str]) -> int | None:
        line = pending.pop(0)
        reply = await execute(self._link, line)
        if not reply["ok"]:
            complain(reply["error"])
            pending.clear()
        if reply.get("untrusted"):
            answer = await PromptSession[str]().prompt_async("Run it? [y/N] ")
            if answer.lower() in ("y", "yes"):
                pending.append(f"{line} trust")
        if reply.get("live"):
            await show_live(self._link)
        return reply.get("quit")

    async def _follow_status(self) -> None:
        seen = None
        with contextlib.suppress(HostLostError):
            while True:
                view = await self._link.view((shutil.get_terminal_size().columns - 1, 0), seen)
                line = view["progress" if view["status"].get("status") == "training" else "header"]
                seen, self._bar = view["version"], terminal.ansi(line)
                self._session.app.invalidate()
