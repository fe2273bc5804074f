"""`rlterm sweep` and `rlterm reproduce`."""

import shlex
import sys
import time
from pathlib import Path

import click

from rlterm.cli.common import Count, json_option, print_figure, print_json
from rlterm.core.errors import Error, find
from rlterm.core.words import assignments, duration


def _bar(label: str, share: float, detail: str) -> None:
    from rlterm.link import terminal

    if sys.stderr.isatty():
        filled = round(20 * share)
        line = [(f"{label} ", ""), ("█" * filled, "green"), ("░" * (20 - filled), "bright_black"), (f" {detail}", "")]
        print(f"\r{terminal.ansi(line, sys.stderr) if share < 1 else ''}\x1b[K", end="\r", file=sys.stderr)


@click.command()
@click.argument("env")
@click.argument("algo")
@click.argument("words", nargs=-1, metavar="[name=a,b ...]")
@click.option("--seeds", type=Count(), default=5, show_default=True, help="Runs of each combination, seeded from 0.")
@click.option("--steps", type=Count(), help="Steps for each run, in place of the default budget.")
@click.option("--episodes", type=Count(), help="Score by playing this many, even where the exact score is known.")
@click.option("--jobs", type=Count(), help="Processes to use. The default is one for each core.")
@click.option("--cluster", metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
@json_option
def sweep(
    env: str,
    algo: str,
    words: tuple[str, ...],
    seeds: int,
    steps: int | None,
    episodes: int | None,
    jobs: int | None,
    cluster: str | None,
    as_json: bool,
) -> int:
    """Run every combination of settings. Give the same command again to resume."""
    from rlterm.experiments import forks

    if not cluster:
        forks.start()
    from rlterm.experiments.ranking import ranking
    from rlterm.experiments.sweep import Sweep, alternatives

    grid = {name: alternatives(text) for name, text in assignments(words).items()}
    plan, start, kept = Sweep(env, algo, grid, seeds, steps, episodes), time.monotonic(), list[int]()

    def progress(done: int, total: int) -> None:
        if not kept and done:
            print(f"{done:,} of {total:,} runs were already done.", file=sys.stderr)
        kept[:] = kept or [done]
        left = (
            f" · {duration((time.monotonic() - start) / (done - kept[0]) * (total - done))} left"
            if done > kept[0]
            else ""
        )
        _bar("sweep", done / total, f"{done:,}/{total:,} runs{left}")

    try:
        results = plan.perform(jobs, cluster, progress)
    except KeyboardInterrupt:
        print(f"\nStopped with {len(plan.done):,} runs kept. The same command carries on.", file=sys.stderr)
        return 130
    if as_json:
        print_json([{key: value for key, value in each.items() if "curve" not in key} for each in results])
    else:
        print_figure(ranking(results))
        if done := [result for result in results if "error" not in result]:
            best = Path(max(done, key=lambda result: result["mean"])["session"])
            print(f"To open the best run: rlterm {shlex.quote(f'{best.parent.name}/{best.name}')}")
    return int(all("error" in result for result in results))


@click.command()
@click.argument("name", required=False)
@click.option("--seconds", type=click.FloatRange(0.1, 1e9), metavar="T", help="The most that each run may train.")
@click.option("--seed", type=Count(0), default=0, show_default=True, help="Seeds both runs.")
def reproduce(name: str | None, seconds: float | None, seed: int) -> None:
    """List the papers' experiments, or run one. `all` runs every one but Pong."""
    from rlterm.experiments import reproduce as runner
    from rlterm.experiments.papers import EXPERIMENTS

    if name is None:
        print_figure(runner.listing())
        return
    name = find(name, [*EXPERIMENTS, "all"], "experiment")
    for each in [name] if name != "all" else [key for key, entry in EXPERIMENTS.items() if not entry.steps_per_episode]:
        if EXPERIMENTS[each].steps_per_episode:
            print(runner.cost(EXPERIMENTS[each]), flush=True)
            if seconds is None:
                raise Error(f"give {each} a budget for each of its two runs, as in --seconds 600.")
        for figure in runner.reproduce(each, seed, seconds, _bar):
            print_figure(figure)
        print()
