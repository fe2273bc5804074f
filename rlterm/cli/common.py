"""What the subcommands share."""

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from rlterm.core.errors import Error, nearest
from rlterm.core.settings import whole
from rlterm.core.words import parse_value, printable
from rlterm.link.listing import locate
from rlterm.store import notices

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")
trust_option = click.option("--trust", is_flag=True, help="Run the agent or env file that the session names.")


class Rlterm(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """A first word that is no subcommand is a session for the app."""
        if args[0] not in self.commands:
            try:
                locate(args[0])
            except Error:
                if near := nearest(args[0], self.commands):
                    raise Error(f"there is no command or session {args[0]!r}. Did you mean {near}?") from None
                raise
            args = ["app", *args]
        return super().resolve_command(ctx, args)


class Count(click.ParamType[int]):
    """A whole number, also as 1e6 or 50k."""

    name = "N"

    def __init__(self, low: int = 1) -> None:
        self._low = low

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return whole(param.opts[0] if param else "N", parse_value(str(value)), self._low, 2**64)


def warn(text: str) -> None:
    print("rlterm:", "\n".join(map(printable, text.splitlines())), file=sys.stderr)


def print_notices() -> None:
    for text in notices.take():
        warn(text)


def export_target(file: str, endings: Sequence[str], overwrite: bool) -> Path:
    """Refuse an export that cannot work before the runs, not after."""
    from rlterm.store import output
    from rlterm.views import paper

    try:
        path, ending = output.target(file, endings, overwrite)
    except Error as error:
        raise Error(str(error).replace("`overwrite`", "--overwrite")) from None
    if ending in paper.ENDINGS:
        paper.require()
    return path


def print_json(value: Any) -> None:
    def finite(item: Any) -> Any:
        """JSON has no infinity."""
        if isinstance(item, dict):
            return {key: finite(each) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return [finite(each) for each in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    print(json.dumps(finite(value)))


def print_figure(figure: Any) -> None:
    import shutil

    from rlterm.core.figures import Field
    from rlterm.link import terminal
    from rlterm.views import Room
    from rlterm.views.layout import boxed
    from rlterm.views.view import PRINTED_HEIGHT, printed

    room = Room(*terminal.room(shutil.get_terminal_size((100, 24))))
    if isinstance(figure, Field) and (needed := len(figure.values) + 4) > PRINTED_HEIGHT:  # the shell scrolls
        terminal.show(boxed(figure, room.sized(room.width, needed), snug=True))
    else:
        terminal.show(printed(figure, room))
