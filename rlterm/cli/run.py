"""`rlterm run`."""

import shlex
import sys
from pathlib import Path

import click

from rlterm.cli.interactive import open_app, open_repl
from rlterm.core.errors import Error
from rlterm.link.launch import launch


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("script")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("--session", metavar="NAME", help="The name for the session. The default is the script's.")
@click.option("--repl", "in_repl", is_flag=True, help="Open the line REPL, and not the app.")
def run(script: str, args: tuple[str, ...], session: str | None, in_repl: bool) -> int:
    """Debug your own training script or notebook, unchanged.

    It waits at its first env step. All that follows SCRIPT is the script's own. `rlterm run example` shows one.
    Without a terminal, commands are read from standard input, and if there are none the script runs to its end.
    """
    if script != "example" and not Path(script).is_file():
        raise Error(f"there is no file {script}.")
    line = shlex.join(["run", *[f"name={session}"] * (session is not None), script, *args])
    if sys.stdin.isatty() and sys.stdout.isatty() and not in_repl:
        return open_app(launch(), line)
    return open_repl(launch(), line, quiet=False, otherwise=["train", "wait"])
