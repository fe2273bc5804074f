"""`rlterm` and `rlterm repl`."""

import os
import shlex
import socket
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from rlterm.cli.common import trust_option
from rlterm.core.errors import Error
from rlterm.link import wire
from rlterm.link.launch import launch
from rlterm.link.listing import locate
from rlterm.store import places


def reach(session: str | None, trust: bool) -> tuple[socket.socket, str]:
    """A connection to the session's host or to a new one, and the line that opens the session there."""
    if session is None:
        return launch(), ""
    from rlterm.store.manifest import read_manifest

    path = locate(session)
    if not (live := wire.connect(path)):
        read_manifest(path)  # a file that is no session is a mistake on the command line
    plain = places.saved().get(path.stem) == path or places.is_example(path)
    return live or launch(), shlex.join(
        ["open", path.stem if plain and path.stem == session else str(path), *["trust"] * trust]
    )


@click.command(hidden=True)
@click.argument("session", required=False)
@trust_option
def app(session: str | None, trust: bool) -> int:
    """Open the full-screen app."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Error("the app needs a terminal. Over SSH use `ssh -t`; for scripts use `rlterm repl`.")
    return open_app(*reach(session, trust))  # first, so that the host loads while Textual does


def open_app(connection: socket.socket, first_line: str) -> int:
    os.environ.setdefault("TEXTUAL_FPS", "1000")  # or each repaint would wait for the next of 60 ticks a second
    from rlterm.app.app import Playground
    from rlterm.cli.choices import choices
    from rlterm.link import terminal

    for stale in ("COLUMNS", "LINES"):  # if exported, Textual would believe them after every resize
        os.environ.pop(stale, None)
    playground = Playground(connection, first_line, choices)
    if error := playground.run(mouse=False):
        raise error
    terminal.show(playground.last_words)
    if (status := playground.status) and Path(status["path"]).exists() and not playground.last_words:
        waits = f"keeps its script waiting, until `rlterm stop {shlex.quote(status['name'])}`"
        fate = "trains on" if status["status"] == "training" else waits if status.get("stays") else "is saved"
        print(f"{status['name']} {fate}.", end=" ")
        print(
            f"To return: rlterm {shlex.quote(status['name'] if status['name'] in places.saved() else status['path'])}"
        )
    return 1 if playground.return_code is None else playground.return_code  # Textual sets none for some crashes


@click.command()
@click.argument("session", required=False)
@trust_option
def repl(session: str | None, trust: bool) -> int:
    """Open the line REPL. Piped input runs as a script, and exits with 1 at the first error."""
    return open_repl(*reach(session, trust))


def open_repl(connection: socket.socket, first_line: str, quiet: bool = True, otherwise: Sequence[str] = ()) -> int:
    """`otherwise` holds the statements to run if the piped input has none."""
    import asyncio

    from rlterm.link.client import Link
    from rlterm.repl import script

    async def run() -> int:
        link = Link("repl" if sys.stdin.isatty() else "script", script.show)
        await link.start(connection)
        try:
            if sys.stdin.isatty():
                from rlterm.repl.prompt import Prompt

                return await Prompt(link).run(first_line)
            if first_line:
                script.require_ok(await script.execute(link, first_line, quiet))
            return await script.run_script(link, sys.stdin, otherwise)
        finally:
            await link.close()

    return asyncio.run(run())
