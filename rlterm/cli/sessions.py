"""`rlterm eval`, `ls`, `stop` and `rm`."""

import contextlib
import os
import signal
import time

import click

from rlterm.cli.common import Count, json_option, print_figure, print_json, print_notices, trust_option, warn
from rlterm.core.errors import Error
from rlterm.link import listing, wire
from rlterm.store import lock, places

_STOP_SECONDS = 60


@click.command("eval")
@click.argument("session")
@click.option("--episodes", type=Count(), help="How many to play. The default suits the environment.")
@click.option("--latest", is_flag=True, help="Play the latest weights, where the agent keeps its best too.")
@json_option
@trust_option
def eval_(session: str, episodes: int | None, latest: bool, as_json: bool, trust: bool) -> None:
    """Play a session's policy in the real Gymnasium env."""
    from rlterm.session import Session

    if stale := listing.refresh(path := listing.locate(session)):
        warn(stale)
    result = Session.open(path, trust).evaluate(episodes, latest)
    if as_json:
        print_json({key: value for key, value in vars(result).items() if key != "returns"} | {"stale": bool(stale)})
    else:
        print_figure(result.figure())


@click.command()
@json_option
def ls(as_json: bool) -> None:
    """List your sessions."""
    if as_json:
        print_json([listing.describe(path) for path in places.saved().values()])
    elif rows := listing.rows():
        from rich.console import Console
        from rich.table import Column, Table

        columns = (Column(each, justify="right" if each == "STEPS" else "left") for each in listing.HEADINGS)
        table = Table(*columns, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*row)
        console = Console(width=10_000, markup=False, emoji=False)  # wide, so that no name is cut
        print(
            "\n".join("".join(part.text for part in line).rstrip() for line in console.render_lines(table, pad=False))
        )
    else:
        print(listing.none_yet())


@click.command()
@click.argument("session")
def stop(session: str) -> None:
    """Stop a live session: it pauses, saves and closes."""
    path = listing.locate(session)
    if not (hello := wire.probe(path)):
        if not lock.is_held(path):
            print(f"{path.stem} is not running.")
            return
        if (busy := lock.BusyError(path)).elsewhere:
            raise busy
        raise Error(f"{path.stem} is open in a process that does not answer, perhaps on another machine.")
    with contextlib.suppress(ProcessLookupError):
        os.kill(hello["pid"], signal.SIGTERM)
    deadline = time.monotonic() + _STOP_SECONDS
    while (now := wire.probe(path)) or lock.is_held(path):
        if now and now["pid"] != hello["pid"]:  # opened again already
            break
        if now and now.get("refusal") != hello.get("refusal"):
            raise Error(now["refusal"][1])
        if time.monotonic() > deadline:
            raise Error(f"{path.stem} has not closed: it is busy. `rlterm {path.stem}` shows it.")
        time.sleep(0.02)
    print_notices()
    print(f"Stopped {path.stem}.")


@click.command()
@click.argument("sessions", nargs=-1, required=True, metavar="SESSION...")
def rm(sessions: tuple[str, ...]) -> None:
    """Delete saved sessions, by their exact names."""
    paths = dict.fromkeys(map(places.exactly, sessions))
    with contextlib.ExitStack() as locks:
        for path in paths:  # all first, so that a live one stops the command before it deletes any
            locks.callback(lock.acquire(path).release)
        for path in paths:
            try:
                places.remove(path)
            except OSError as error:
                raise Error(f"cannot delete {path}: {error.strerror}.") from None
            print(f"Removed {path.stem}.")
