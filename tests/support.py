"""Ways to drive rlterm as a user would, and to compare runs."""

import json
import re
import subprocess
import sys
import time
import unicodedata
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
RLTERM = [sys.executable, "-m", "rlterm"]


def rlterm(*words, script=None, status=0):
    done = subprocess.run([*RLTERM, *map(str, words)], input=script or "", capture_output=True, text=True, timeout=240)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def rlterm_json(*words):
    return json.loads(rlterm(*words, "--json").stdout)


def repl(script, *words, status=0):
    done = rlterm("repl", *words, script=script, status=status)
    return done.stdout + done.stderr


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


def assert_same(one, other):
    """Two states, bit for bit."""
    assert one.keys() == other.keys()
    for name in one:
        assert one[name].dtype == other[name].dtype, name
        assert np.array_equal(one[name], other[name]), name


def evaluate_shown(numbers):
    """The value of an equation as the screen writes it."""
    numbers = re.sub(r"(?<=[\d)])[⁰¹²³⁴-⁹]+", lambda power: f"**{unicodedata.normalize('NFKC', power[0])}", numbers)
    return eval(numbers.translate(str.maketrans("·−[]²", "*-() ")), {"__builtins__": {"max": max, "min": min}})


def assert_shown_equation_holds(record):
    told = record.explanation
    assert told.story
    if told.numbers:
        assert evaluate_shown(told.numbers) == pytest.approx(told.result, rel=2e-3, abs=2e-3), told


def example(name, *edits):
    """A copy, in the current folder, of one of the docs' example files, with (old, new) replacements."""
    text = (ROOT / "docs/examples" / name).read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    Path(name).write_text(text)
    return name
