"""Writes reference.md from the code: `python docs/generate.py`."""

from pathlib import Path

import click

import rlterm.commands  # noqa: F401  (fills the table)
from rlterm import catalog
from rlterm.cli import rlterm as shell
from rlterm.commands.table import COMMANDS, GROUPS
from rlterm.core.tape import TRANSITION, UPDATE
from rlterm.envs.registry import SHORT_NAMES, make_task


def table(headers, rows):
    cells = [[" ".join(str(cell).split()).replace("|", "\\|") for cell in row] for row in (headers, *rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (cells[0], ["---"] * len(headers), *cells[1:]))


def sections():
    yield "# Reference\n\nGenerated from the code by `python docs/generate.py`."
    yield "## Shell\n\nA mistake is one message on standard error, and exit status 2. Counts may be `50k` or `1e6`."
    for name, command in shell.commands.items():
        title = f"rlterm {name}".removesuffix(" app")
        context = click.Context(command, info_name=title, terminal_width=110, **shell.context_settings)
        yield f"```\n{command.get_help(context)}\n```"
    commands = [each for group in GROUPS for each in COMMANDS.values() if each.group == group]
    yield "## Commands"
    yield table(["Command", "Key", "Does"], [(f"`{f'{c.name} {c.usage}'.strip()}`", c.key, c.help) for c in commands])
    yield "## Breakpoint names"
    yield table(
        ["Name", "Is"],
        [(f"`{name}`", meaning) for name, meaning in (TRANSITION | UPDATE).items() if name != "earlier_updates"],
    )
    yield "## Environments\n\nAny Gymnasium id works too. Names ignore letter case, and `_` equals `-`."
    yield table(
        ["Name", "Id", "Settings"],
        [
            (f"`{name}`", env, " ".join(f"{k}={v}" for k, v in args.items()))
            for name, (env, args) in SHORT_NAMES.items()
        ],
    )
    yield "## Settings\n\nDefaults depend on the environment. A fixed setting cannot be tuned during a run."
    for name, entry in catalog.ALGORITHMS.items():
        cls = catalog.algorithm(name)[1]
        settings = cls.settings_class().changed(cls.defaults(cls.accept(make_task(entry.envs[0], {}))))
        rows = [
            (f"`{key}`", getattr(settings, key), declared.range, declared.help + " (fixed)" * declared.fixed)
            for key, declared in settings.declarations().items()
        ]
        yield f"### {name}"
        yield table(["Setting", f"On {entry.envs[0]}", "Range", "Meaning"], rows)


def reference():
    return "\n\n".join(sections()) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference())
