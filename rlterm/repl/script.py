"""Running statements with no prompt: piped scripts, and the shell commands that drive a host."""

import asyncio
import io
import itertools
import re
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from typing import TextIO

from rlterm.core.errors import Error
from rlterm.core.words import printable
from rlterm.link import statements, terminal
from rlterm.link.client import Link
from rlterm.link.wire import Message


def show(message: Message) -> None:
    if "output" in message:
        terminal.show(message["output"])
    elif sys.stderr.isatty():
        print(f"\r{message['progress']}\x1b[K", end="\r", file=sys.stderr)


def complain(text: str) -> None:
    lines = [[(printable(line), "red")] for line in text.splitlines()]
    print("\n".join(terminal.ansi(line, sys.stderr) for line in lines), file=sys.stderr)


async def execute(link: Link, text: str, quiet: bool = False, pause: bool = False) -> Message:
    """Run one statement, which Ctrl-C interrupts. With `pause`, Ctrl-C stops training too."""
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, link.interrupt, pause)
    try:
        return await link.execute(text, shutil.get_terminal_size() if sys.stdout.isatty() else (100, 24), quiet)
    finally:
        loop.remove_signal_handler(signal.SIGINT)


def require_ok(reply: Message) -> Message:
    if reply.get("interrupted"):
        raise KeyboardInterrupt
    if not reply["ok"]:
        raise Error(reply["error"])
    return reply


async def quietly(link: Link, text: str) -> Message:
    """Run a statement that the user did not type, and that must work."""
    return require_ok(await execute(link, text, quiet=True))


class _EncodingError(Error):
    pass


def _lines(source: TextIO) -> Iterator[str]:
    for number, line in enumerate(io.TextIOWrapper(source.buffer, "utf-8", "surrogateescape"), 1):
        if re.search("[\0\udc80-\udcff]", line):
            raise _EncodingError(f"line {number} of the script is in another encoding. Save the file as UTF-8.")
        yield line


async def run_script(link: Link, source: TextIO, otherwise: Sequence[str] = ()) -> int:
    """The exit status: 1 at the first error."""
    try:
        given = iter(statements.split(_lines(source)))
        for statement in itertools.chain([first], given) if (first := next(given, None)) else otherwise:
            reply = await execute(link, statement)
            if not reply["ok"]:
                complain(reply["error"])
                return 130 if reply.get("interrupted") else 1
            if "quit" in reply:
                return int(reply["quit"])
    except _EncodingError as error:
        complain(str(error))
        return 1
    return 0
