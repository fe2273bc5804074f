"""Compiling ahead."""

import os
import sys

import pytest

from rlterm.host import compile_ahead
from rlterm.store import lock


@pytest.fixture(autouse=True)
def marker(tmp_path, monkeypatch):
    monkeypatch.setattr(compile_ahead, "_marker", lambda: tmp_path / "done")
    return tmp_path / "done"


def test_it_starts_at_the_lowest_priority_and_only_when_needed(marker, tmp_path, monkeypatch):
    (python := tmp_path / "python").write_text("#!/bin/sh\nsleep 0.5; nice >> started")
    python.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv("RLTERM_COMPILE_AHEAD", "0")
    compile_ahead.start()
    monkeypatch.delenv("RLTERM_COMPILE_AHEAD")
    compile_ahead.start()
    held = lock.acquire(marker)
    compile_ahead.start()
    held.release()
    marker.touch()
    compile_ahead.start()
    assert (tmp_path / "started").read_text() == "19\n"


def test_it_rehearses_commands_and_leaves_no_session(marker, sessions, monkeypatch):
    steps, frame = [], compile_ahead.screen.frame
    monkeypatch.setattr(compile_ahead, "STOPS", [])
    monkeypatch.setattr(compile_ahead.catalog, "SHOWCASE", [("frozenlake", "q-learning")])
    monkeypatch.setattr(
        compile_ahead.screen, "frame", lambda v, *a, **k: steps.append(v.session.steps) or frame(v, *a, **k)
    )
    compile_ahead.main()
    assert steps[:2] == [0, 1] and steps[3] == steps[2] - 1 > 1 and marker.exists()
    assert not sessions.exists() and not os.path.exists(os.environ["RLTERM_SESSIONS"])  # noqa: PTH110
