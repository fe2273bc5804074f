"""`rlterm eval`, `ls`, `stop` and `rm`."""

import os
import signal
import time

import click

from rlterm.cli.common import Count, json_option, print_figure, print_json, trust_option
from rlterm.core.errors import Error
from rlterm.core.words import printable
from rlterm.link import wire
from rlterm.link.listing import describe
from rlterm.store import places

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

    wire.request_save(path := places.existing(session))
    result = Session.open(path, trust).evaluate(episodes, latest)
    if as_json:
        print_json({key: value for key, value in vars(result).items() if key != "returns"})
    else:
        print_figure(result.figure())


@click.command()
@json_option
def ls(as_json: bool) -> None:
    """List your sessions."""
    entries = [describe(path) for path in places.saved().values()]
    if as_json:
        print_json(entries)
    elif not entries:
        print(f"No sessions in {places.folder()}. Examples: {', '.join(places.examples())}.")
    else:
        rows = [["NAME", "ENV", "ALGO", "STEPS", "STATUS"]]
        for each in entries:
            status = "unreadable" if "error" in each else each["status"]
            rows.append(
                [printable(cell) for cell in (each["name"], each["env"], each["algo"], f"{each['steps']:,}", status)]
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print(
                "  ".join(
                    f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<<><", widths, strict=True)
                ).rstrip()
            )


@click.command()
@click.argument("session")
def stop(session: str) -> None:
    """Stop a live session: it pauses, saves and closes."""
    from rlterm.store import lock

    path = places.path_for(session)
    if not (hello := wire.probe(path) or wire.probe(path := places.existing(session))):
        print(f"{path.stem} is not running.")
        return
    os.kill(hello["pid"], signal.SIGTERM)
    deadline = time.monotonic() + _STOP_SECONDS
    while wire.probe(path):
        if time.monotonic() > deadline:
            raise Error(f"{path.stem} has not closed: it is busy, or cannot save. `rlterm {path.stem}` shows which.")
        time.sleep(0.02)
    if os.access(path.parent, os.W_OK):
        lock.acquire(path, patience=5).release()
    print(f"Stopped {path.stem}.")


@click.command()
@click.argument("sessions", nargs=-1, required=True, metavar="SESSION...")
def rm(sessions: tuple[str, ...]) -> None:
    """Delete saved sessions."""
    from rlterm.store import lock

    paths = [places.existing(session) for session in sessions]
    for path in paths:
        if places.is_example(path) or path.suffix != places.SUFFIX:
            raise Error(f"{path.name} is not one of your sessions.")
    for path in paths:
        held = lock.acquire(path)
        places.remove(path)
        held.release()
        print(f"Removed {path.stem}.")
