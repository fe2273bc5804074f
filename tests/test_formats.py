"""Sessions saved by each release, one for every kind of agent. These files are never written again."""

import io
import zipfile

import numpy as np
import pytest

from rlterm import Session, catalog
from rlterm.store.manifest import FORMAT, read_manifest
from tests.support import ROOT, assert_same

FILES = sorted((ROOT / "tests/formats").glob("*/*.rlterm"))


def test_todays_format_has_a_session_of_every_algorithm():
    saved = {read_manifest(path)["algo"] for path in FILES if path.parent.name == str(FORMAT)}
    assert saved >= set(catalog.ALGORITHMS)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_it_opens_whole_and_trains_on(path, monkeypatch):
    monkeypatch.chdir(ROOT / "docs/examples")  # where the file of the user's own agent lies
    manifest, session = read_manifest(path), Session.open(path, trust=True)
    assert session.steps == manifest["steps"] > 0 and session.settings.values().items() >= manifest["settings"].items()
    with zipfile.ZipFile(path) as file:
        saved = {name[:-4]: np.load(io.BytesIO(file.read(name))) for name in file.namelist() if name.endswith(".npy")}
    assert_same({name: np.asarray(array) for name, array in session.agent.state().items()}, saved)
    assert str(session.why())
    session.train(steps=40)
    assert session.steps >= manifest["steps"] + 40
