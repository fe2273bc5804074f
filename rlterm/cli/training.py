"""`rlterm train`, which drives a host, so that a dropped connection does not end the run."""

import contextlib
import shlex
import shutil
import sys
from typing import TYPE_CHECKING

import click

from rlterm.cli.common import Count, json_option, print_json, trust_option
from rlterm.cli.interactive import reach
from rlterm.core.errors import Error
from rlterm.core.words import assignments

if TYPE_CHECKING:
    from rich.live import Live

    from rlterm.link.client import Link
    from rlterm.link.wire import Message


@click.command()
@click.argument("words", nargs=-1, metavar="[ENV ALGO] [name=value ...]")
@click.option("--steps", type=Count(0), help="Train this many steps, in place of the default budget.")
@click.option("--episodes", type=Count(0), help="Train this many episodes.")
@click.option("--seconds", type=click.FloatRange(0, 1e9), metavar="T", help="Train for this long.")
@click.option("--seed", type=Count(0), help="Seed a new run. The default is 0.")
@click.option("--session", metavar="NAME", help="The name for a new run, or alone, the session to carry on.")
@click.option("--detach", is_flag=True, help="Return at once, and train in the background.")
@json_option
@trust_option
def train(
    words: tuple[str, ...],
    steps: int | None,
    episodes: int | None,
    seconds: float | None,
    seed: int | None,
    session: str | None,
    detach: bool,
    as_json: bool,
    trust: bool,
) -> int:
    """Train a new run, or carry on with a saved one."""
    carrying_on = session is not None and all("=" in word for word in words)
    if not carrying_on and (len(words) < 2 or "=" in words[1]):
        raise Error("give an environment and an algorithm, as in `rlterm train frozenlake q-learning`, or --session.")
    if carrying_on and seed is not None:
        raise Error("--seed is for a new run. A saved one carries on with its own random numbers.")
    assignments(words[0 if carrying_on else 2 :])
    connection, opening = reach(session if carrying_on else None, trust)
    extra = [f"seed={seed}"] * (seed is not None) + [f"name={session}"] * (session is not None)
    lines = (
        [opening, *[shlex.join(["tune", *words])] * bool(words)]
        if carrying_on
        else [shlex.join(["new", *words, *extra])]
    )
    import asyncio

    from rich.console import Console
    from rich.live import Live

    from rlterm.link.client import Link
    from rlterm.repl import script

    live = Live(
        console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
    )

    def output(message: "Message") -> None:
        if not (as_json and "output" in message):
            live.update("", refresh=live.is_started)  # make way
            script.show(message)

    async def run() -> int:
        link = Link("script", output)
        await link.start(connection)
        try:
            for line in lines:
                script.require_ok(await script.execute(link, line))
            line = f"train({steps}, seconds={seconds}, episodes={episodes})"
            reply = waited = await script.execute(link, line, quiet=True, pause=True)
            if reply["ok"] and not detach:
                bar = asyncio.create_task(_show_progress(link, live))
                reply = waited = await script.execute(link, "wait", pause=True)
                bar.cancel()
                await asyncio.wait([bar])
                if "compiling" not in waited:  # else the host pauses and saves as soon as it can
                    reply = await script.quietly(link, "pause()\nsave()")
            if "compiling" in waited or not waited.get("interrupted"):
                script.require_ok(waited)
        finally:
            await link.close()
        status = reply["status"]
        if as_json:
            print_json({"session": status.pop("name"), **{key: status[key] for key in status.keys() - {"share"}}})
        else:
            state = "Training in the background" if detach and waited["ok"] else "Saved"
            print(f"{state}. To look: rlterm {shlex.quote(session or status['name'])}")
        return 0 if waited["ok"] else 130

    return asyncio.run(run())


async def _show_progress(link: "Link", live: "Live") -> None:
    if not sys.stderr.isatty():
        return
    from rich.text import Text

    from rlterm.link import terminal

    seen = None
    with contextlib.suppress(Error), live:
        while True:
            view = await link.view((shutil.get_terminal_size().columns, 0), seen)
            seen, line = view["version"], view["progress"] if view["status"]["status"] == "training" else []
            live.update(Text.assemble(*((terminal.legible(text), style) for text, style in line)), refresh=True)
