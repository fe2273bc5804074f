"""`rlterm sweep`."""

import contextlib
import re
import shlex
import sys
from pathlib import Path
from typing import Any

import click

from rlterm.cli.common import Count, export_target, json_option, print_figure, print_json
from rlterm.core.errors import Error
from rlterm.core.words import assignments, parse_value

_OPTIONS = {"episodes": "--train-episodes N", "steps": "--steps N", "seeds": "--seeds N", "algo": "ENV ALGO,ALGO"}


def alternatives(text: str) -> list[Any]:
    """The values in `a,b,c`. Brackets keep a list together: `[64,64],[128,56]`."""
    values = [parse_value(part.strip()) for part in re.findall(r"(?:\[[^\]]*\]|\([^)]*\)|[^,])+", text)]
    return [value for i, value in enumerate(values) if value not in values[:i]]


@click.command()
@click.argument("env")
@click.argument("algo", metavar="ALGO[,ALGO...]")
@click.argument("words", nargs=-1, metavar="[name=a,b ...]")
@click.option("--seeds", type=Count(), default=5, show_default=True, help="Runs of each combination, seeded from 0.")
@click.option("--steps", type=Count(), help="Train each run for this many steps, in place of the default budget.")
@click.option("--train-episodes", type=Count(), help="Train each run for this many episodes.")
@click.option("--episodes", type=Count(), help="Score by playing this many, even where the exact score is known.")
@click.option(
    "--by", type=click.Choice(["step", "episode"]), help="The curves' axis. It follows how runs are measured."
)
@click.option("--curve", help="return; greedy or distance, by step; or length, by episode.")
@click.option("--smooth", type=Count(), default=1, help="Make each point of a curve the mean of this many.")
@click.option("--export", metavar="FILE", multiple=True, help="Write the curves: .csv, .json, .png or .pdf.")
@click.option("--export-runs", metavar="FILE", multiple=True, help="Write a row for each run: .csv or .json.")
@click.option("--overwrite", is_flag=True, help="Let an export replace a file.")
@click.option("--jobs", type=Count(), help="Cores to use. The default is all.")
@click.option("--cluster", metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
@click.option("--tls", type=click.Path(exists=True, dir_okay=False), help="The cluster's certificate and key.")
@json_option
def sweep(env: str, algo: str, words: tuple[str, ...], seeds: int, as_json: bool, **options: Any) -> int:
    """Run every combination of algorithms and settings. Give the same command again to resume."""
    from rlterm.core.machine import cores
    from rlterm.experiments.sweeps.processes import Processes

    grid = {name: alternatives(text) for name, text in assignments(words).items()}
    with Processes() as processes:
        if not options["cluster"]:  # first, so that the workers load while this process does
            processes.start(min(options["jobs"] or cores(), cores()))
        from rlterm.experiments import progress
        from rlterm.experiments.sweeps.curves import chosen
        from rlterm.experiments.sweeps.grid import Lengths
        from rlterm.experiments.sweeps.results import endings_for
        from rlterm.experiments.sweeps.sweep import Sweep
        from rlterm.link import terminal

        curve, by, smooth = options["curve"], options["by"], options["smooth"]
        chosen(curve or "return", by, smooth, "step")
        exports = [(file, curve or "curves") for file in options["export"]] + [
            (file, "runs") for file in options["export_runs"]
        ]
        for file, what in exports:
            export_target(file, endings_for(what), options["overwrite"])
        lengths = Lengths(options["steps"], options["train_episodes"], options["episodes"])
        with contextlib.redirect_stdout(sys.stderr):  # the user's code may print
            try:
                plan = Sweep(env, algo, grid, seeds, lengths)
            except Error as error:
                if slip := next((name for name in _OPTIONS if f"unknown setting {name!r}" in str(error)), None):
                    raise Error(f"{slip} is not a setting. Write {_OPTIONS[slip]}.") from None
                raise
        try:
            with progress.bar(terminal.unicode()) as bar:
                results = plan.perform(processes, options["jobs"], options["cluster"], options["tls"], bar)
        except KeyboardInterrupt:
            print(f"\nStopped with {len(plan.done):,} runs kept. The same command carries on.", file=sys.stderr)
            return 130
    if as_json:
        print_json(results.runs)
    else:
        print_figure(results.figure(curve, by, smooth))
        if results.best and results.best["session"]:
            best = Path(results.best["session"])
            print(f"To open the winner's best run: rlterm {shlex.quote(f'{best.parent.name}/{best.name}')}")
    for file, what in exports:
        print(f"Wrote {results.export(file, what, by, smooth, options['overwrite'])}", file=sys.stderr)
    return int(results.best is None)
