"""Sweeps on two cores beside one, and many tiny runs."""

import os
import tempfile

import numpy as np

from benchmarks._timing import timed
from tests.support import rlterm


def sweep(*words):
    def fresh():
        with tempfile.TemporaryDirectory() as os.environ["RLTERM_SESSIONS"]:
            rlterm("sweep", "frozenlake", "q-learning", *words, "--json")

    return timed(fresh, repeats=1)[0]


def main():
    sweep("--seeds", 1, "--steps", 1)
    start = sweep("--seeds", 1, "--steps", 1)
    turns = [[sweep("--seeds", 8, "--steps", "1e8", "--jobs", jobs) for jobs in (1, 2)] for _ in range(5)]
    one, two = np.median(turns, axis=0)
    print(f"8 runs of 100M steps: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f}x")
    tiny = sweep("--seeds", 1000, "--steps", 10_000)
    print(f"1,000 runs of 10,000 steps: {tiny:.1f} s, of which start-up is {start:.1f} s")
    tiny = sweep("--seeds", 10_000, "--steps", 1000)
    print(f"10,000 runs of 1,000 steps: {tiny:.1f} s, or {(tiny - start) / 10:.2f} ms a run")
