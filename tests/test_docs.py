"""The docs' examples run: `rlterm` blocks as one script, `bash` blocks in a shell, `python` blocks in Python."""

import itertools
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, repl

PAGES = [
    "student",
    "teacher",
    "researcher",
    "app",
    "debugging",
    "own-code",
    "python",
    "dqn",
    "ppo",
    "search",
    "experiments",
    "envs",
    "course",
]


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, monkeypatch):
    shutil.copytree(ROOT / "docs/examples", ".", dirs_exist_ok=True)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    blocks = re.findall(r"^```(rlterm|bash|python)\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text(), re.S | re.M)
    assert blocks
    printed = ""
    for kind, group in itertools.groupby(blocks, lambda block: block[0]):
        text = "".join(code for _, code in group)
        if kind == "rlterm":
            printed += repl(text)
        else:
            program = ["bash", "-e"] if kind == "bash" else [sys.executable]
            done = subprocess.run([*program, "-c", text], capture_output=True, text=True, stdin=subprocess.DEVNULL)
            assert done.returncode == 0, done.stdout + done.stderr
    for update in re.findall(r"^In \d+ chose .*", (ROOT / f"docs/{page}.md").read_text(), re.M):
        assert update in printed


def test_the_reference_is_up_to_date():
    generate = runpy.run_path(str(ROOT / "docs/generate.py"))
    assert (ROOT / "docs/reference.md").read_text() == generate["reference"](), "run: python docs/generate.py"
