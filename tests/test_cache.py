"""The cache of compiled code never runs the wrong kernel, and is never needed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT

PROGRAM = """
from rlterm.core.compiled import kernel

@kernel
def twice(x):
    return 2 * x

print(twice(3), twice(0.25), sum(twice.stats.cache_hits.values()))
"""


def run(cache, program=PROGRAM, source=ROOT):
    env = {**os.environ, "XDG_CACHE_HOME": str(Path(cache).resolve()), "PYTHONPATH": str(source)}
    return subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True, check=True).stdout


def test_swapped_and_cut_files_are_compiled_again():
    assert run("cache") == "6 0.5 0\n"
    assert run("cache") == "6 0.5 2\n"
    one, other = Path("cache").rglob("twice-*")
    code = one.read_bytes()
    one.write_bytes(other.read_bytes())
    other.write_bytes(code)
    assert run("cache") == "6 0.5 0\n"
    one.write_bytes(code[:100])
    assert run("cache") == "6 0.5 1\n"


def test_a_cache_that_cannot_be_written_costs_only_time():
    Path("file").touch()
    assert run("file/cache") == "6 0.5 0\n"


def test_an_edit_to_any_source_changes_the_key():
    shutil.copytree(ROOT / "rlterm", "copy/rlterm", ignore=shutil.ignore_patterns("__pycache__"))
    program = "from rlterm.core.cache import sources_digest; print(sources_digest())"
    before = run("cache", program, Path("copy").resolve())
    with Path("copy/rlterm/core/words.py").open("a") as file:
        file.write("#")
    assert run("cache", program, Path("copy").resolve()) != before
