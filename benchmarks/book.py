"""Each figure of Sutton and Barto's book from the shell, start-up included, with its kernels already compiled."""

from functools import partial

from benchmarks._timing import timed
from rlterm.experiments.book import FIGURES
from tests.support import rlterm


def main():
    rlterm("reproduce", "book")
    for name in FIGURES:
        print(f"{name}: {timed(partial(rlterm, 'reproduce', name), repeats=1)[0]:.1f} s", flush=True)
