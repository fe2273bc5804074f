"""`rlterm reproduce`."""

import click

from rlterm.cli.common import Count, print_figure
from rlterm.core.errors import Error, find


@click.command()
@click.argument("name", required=False)
@click.option("--seconds", type=click.FloatRange(0.1, 1e9), metavar="T", help="The most that each run may train.")
@click.option("--seed", type=Count(0), default=0, show_default=True, help="Seeds both runs.")
def reproduce(name: str | None, seconds: float | None, seed: int) -> None:
    """List the papers' experiments, or run one. `all` runs every one but Pong."""
    from rlterm.experiments import progress
    from rlterm.experiments import reproduce as runner
    from rlterm.experiments.papers import EXPERIMENTS
    from rlterm.link import terminal

    if name is None:
        print_figure(runner.listing())
        return
    name = find(name, [*EXPERIMENTS, "all"], "experiment")
    for each in [name] if name != "all" else [key for key, entry in EXPERIMENTS.items() if not entry.steps_per_episode]:
        if EXPERIMENTS[each].steps_per_episode:
            print(runner.cost(EXPERIMENTS[each]), flush=True)
            if seconds is None:
                raise Error(f"give {each} a budget for each of its two runs, as in --seconds 600.")
        with progress.bar(terminal.unicode()) as bar:
            for figure in runner.reproduce(each, seed, seconds, bar):
                print_figure(figure)
        print()
