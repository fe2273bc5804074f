"""Running statements with no prompt: piped scripts, and the shell commands that drive a host."""

import asyncio
import shutil
import signal
import sys
from collections.abc import Iterable

from rlterm.core.errors import Error
from rlterm.core.words import printable
from rlterm.link import terminal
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


async def execute(link: Link, text: str) -> Message:
    """Run one statement, which Ctrl-C interrupts."""
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, link.interrupt)
    try:
        return await link.execute(text, shutil.get_terminal_size() if sys.stdout.isatty() else (100, 24))
    finally:
        loop.remove_signal_handler(signal.SIGINT)


def require_ok(reply: Message) -> Message:
    if not reply["ok"]:
        raise Error(reply["error"])
    return reply


async def quietly(link: Link, text: str) -> Message:
    """Run a statement that the user did not type, and that must work."""
    return require_ok(await link.execute(text, (100, 24), quiet=True))


async def run_script(link: Link, statements: Iterable[str]) -> int:
    """The exit status: 1 at the first error."""
    for statement in statements:
        reply = await execute(link, statement)
        if not reply["ok"]:
            complain(reply["error"])
            return 1
        if "quit" in reply:
            return int(reply["quit"])
    return 0
