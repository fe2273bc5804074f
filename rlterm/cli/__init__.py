"""The `rlterm` command. Each subcommand imports what it needs only when it runs."""

import sys

import click

from rlterm.cli import experiments, interactive, run, sessions, sweeps, training
from rlterm.cli.common import Rlterm, print_notices, warn
from rlterm.core.errors import Error


@click.group(cls=Rlterm, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rlterm")
def rlterm() -> None:
    """A reinforcement-learning playground and debugger.

    `rlterm` opens the app, and `rlterm SESSION` opens a session in it, attaching if it is live.
    """


for _command in (
    interactive.app,
    interactive.repl,
    training.train,
    run.run,
    sessions.eval_,
    sessions.ls,
    sessions.stop,
    sessions.rm,
    sweeps.sweep,
    experiments.reproduce,
):
    rlterm.add_command(_command)


def main() -> None:
    sys.path.append("")  # so that module:Id finds a module in the current folder
    print_notices()
    try:
        words = sys.argv[1:] or ["app"]
        status = rlterm([*words[1:], "--help"] if words[0] == "help" else words, "rlterm", standalone_mode=False)
    except (Error, click.ClickException) as error:
        text = error.format_message() if isinstance(error, click.ClickException) else str(error)
        if isinstance(error, click.NoSuchOption) and words[0] in ("train", "sweep"):
            text += f" A setting is written {error.option_name.lstrip('-')}=VALUE."
        warn(text)
        status = 2
    except click.Abort:
        status = 130
    sys.exit(status)
