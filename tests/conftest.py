import contextlib
import os
import signal

import pytest
from hypothesis import settings

from rlterm.link import wire

os.environ["OMP_NUM_THREADS"] = "1"  # with a test on every core, torch's threads would only wait for each other
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with Ctrl-C ignored


@pytest.fixture(autouse=True)
def sessions(tmp_path, monkeypatch):
    """Each test has its own folders, and leaves no host behind."""
    folder = tmp_path / "sessions"
    monkeypatch.setenv("RLTERM_SESSIONS", str(folder))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("RLTERM_COMPILE_AHEAD", "0")
    monkeypatch.chdir(tmp_path)
    yield folder
    for path in tmp_path.rglob("*.rlterm"):
        if hello := wire.probe(path.resolve()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(hello["pid"], signal.SIGKILL)
            wire.address(path.resolve()).unlink(missing_ok=True)
