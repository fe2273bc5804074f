"""`rlterm reproduce`."""

import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from rlterm.cli.common import Count, export_target, print_figure
from rlterm.core.errors import Error, find
from rlterm.experiments import book

if TYPE_CHECKING:
    from rlterm.core.figures import Figure


@click.command()
@click.argument("words", nargs=-1, metavar="[NAME]")
@click.option("--seconds", type=click.FloatRange(0.1, 1e9), metavar="T", help="The most that a paper's run may train.")
@click.option("--seed", type=Count(0), default=0, show_default=True, help="Seeds the runs.")
@click.option("--export", metavar="FILE", help="Draw the figures in a .png or .pdf file too.")
@click.option("--overwrite", is_flag=True, help="Let the export replace a file.")
def reproduce(words: tuple[str, ...], seconds: float | None, seed: int, export: str | None, overwrite: bool) -> None:
    """List the book's figures and the papers' experiments, or run one.

    `book` makes all the book's figures, and `all` runs every paper's experiment but Pong.
    """
    from rlterm.core.figures import Note, Sheet
    from rlterm.experiments import reproduce as papers
    from rlterm.views import paper

    if not words:
        print_figure(Sheet(["name", "Sutton and Barto"], [[(k, "cool"), v.summary] for k, v in book.FIGURES.items()]))
        print()
        print_figure(papers.listing())
        return
    names = _names("-".join(words))
    if export and len(names) > 1:
        raise Error("--export takes one figure or experiment at a time.")
    if seconds is not None and names[0] in book.FIGURES:
        raise Error("--seconds is for the papers' experiments. The book's figures take a few seconds in full.")
    path, drawn = export and export_target(export, paper.ENDINGS, overwrite), []
    for name in names:
        for figure in book.reproduce(name, seed) if name in book.FIGURES else _experiment(name, seed, seconds):
            print_figure(figure)
            drawn += [figure] * (not isinstance(figure, Note) and bool(figure.title or not isinstance(figure, Sheet)))
        print()
    if path:
        paper.write(paper.page_of(drawn), path)
        print(f"Wrote {path}", file=sys.stderr)


def _names(given: str) -> list[str]:
    """`Fig. 2.2` and `2.2` mean figure-2.2."""
    from rlterm.experiments.papers import EXPERIMENTS

    if parts := re.fullmatch(r"(fig(?:ure)?|ex(?:ample)?)?[-_. ]*(\d+)[-_.](\d+)", given.strip().lower()):
        fitting = [name for name in book.FIGURES if re.fullmatch(rf"{parts[1] or ''}\D+{parts[2]}\.{parts[3]}", name)]
        if len(fitting) > 1:
            raise Error(f"{given} could mean {' or '.join(fitting)}.")
        given = fitting[0] if fitting else given
    groups = {
        "book": list(book.FIGURES),
        "all": [key for key, each in EXPERIMENTS.items() if not each.steps_per_episode],
    }
    name = find(given, [*book.FIGURES, *EXPERIMENTS, *groups], "experiment")
    return groups.get(name, [name])


def _experiment(name: str, seed: int, seconds: float | None) -> "Iterator[Figure]":
    from rlterm.experiments import progress
    from rlterm.experiments import reproduce as papers
    from rlterm.experiments.papers import EXPERIMENTS
    from rlterm.link import terminal

    if EXPERIMENTS[name].steps_per_episode:
        print(papers.cost(EXPERIMENTS[name]), flush=True)
        if seconds is None:
            raise Error(f"give {name} a budget for each of its two runs, as in --seconds 600.")
    with progress.bar(terminal.unicode()) as bar:
        yield from papers.reproduce(name, seed, seconds, bar)
