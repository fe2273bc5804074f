"""Sessions saved by each release, one for every kind of agent. These files are never written again."""

import io
import json
import zipfile

import numpy as np
import pytest

from rlterm import Error, Session
from rlterm.agents.tabular import q_learning
from rlterm.agents.tabular.q_learning import QLearning
from rlterm.core.recording import Layout
from rlterm.session.format1 import deep, linear, search, tabular
from rlterm.store.manifest import read_manifest
from tests.support import ROOT, assert_same, assert_shown_equation_holds

FILES = sorted((ROOT / "tests/formats").glob("*/*.rlterm"))


def test_each_algorithm_of_format_1_has_a_session():
    saved = {read_manifest(path)["algo"] for path in FILES if path.parent.name == "1"}
    assert saved >= {name for family in (tabular, linear, deep, search) for name in family.ALGORITHMS}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_it_opens_whole_and_trains_on(path, monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT / "docs/examples")  # where the file of the user's own agent lies
    manifest, session = read_manifest(path), Session.open(path, trust=True)
    assert session.steps == manifest["steps"] > 0 and session.episodes == manifest["episodes"]
    assert session.settings.values().items() >= manifest["settings"].items()
    assert json.loads(json.dumps(session.changes)) == manifest["changes"]
    assert list(session.breakpoints) == manifest["breakpoints"]

    saved, state = arrays_of(path), session.state()
    for name in saved.keys() & {"q", "v", "w", "visits", "pi"} & state.keys():
        assert np.array_equal(state[name], saved[name]), name
    if path.parent.name != "1":
        assert all(np.array_equal(state[name], array, equal_nan=True) for name, array in saved.items())
    else:
        sums, counts = saved["tape.curves"][:, 0].T
        assert np.array_equal(session.agent.recording.curve("return").values, sums[counts > 0] / counts[counts > 0])
    assert_shown_equation_holds(session.why())

    again = Session.open(session.save(tmp_path / "again.rlterm"), trust=True)
    for run in (session, again):
        run.unbreak()
        run.train(steps=40)
    assert session.steps >= manifest["steps"] + 40
    assert_same(again.state(), session.state())


def test_a_setting_that_is_newer_than_a_file_changes_nothing():
    old = Session.open(ROOT / "tests/formats/2/rocksample-neural-pomcp.rlterm")
    assert old.settings.even_share == 0.05 < old.agent.defaults(old.task)["even_share"]
    means = Session.open(ROOT / "tests/formats/1/frozenlake-mc-prediction.rlterm").settings
    assert means.alpha == means.alpha_visits == 1


def arrays_of(path):
    with zipfile.ZipFile(path) as file:
        return {name[:-4]: np.load(io.BytesIO(file.read(name))) for name in file.namelist() if name.endswith(".npy")}


def test_a_later_release_can_add_arrays_and_columns(monkeypatch):
    session = Session("frozenlake", "q-learning")
    session.train(steps=3000)
    path, earlier = session.save("before"), session.why()

    class Later(QLearning):
        layout = Layout(columns=("surprise",), curves=("surprise",))

        def __init__(self, *args):
            super().__init__(*args)
            self.bonus = self.keep("bonus", np.ones(3))

    monkeypatch.setattr(q_learning, "QLearning", Later)
    later = Session.open(path)
    assert later.agent.bonus.tolist() == [1, 1, 1] and later.why().surprise == 0
    assert str(later.why()) == str(earlier) and np.array_equal(later.returns, session.returns)
    for run in (session, later):
        run.train(steps=3000)
    assert np.array_equal(later.q, session.q)


def test_an_array_that_is_lost_from_a_file_is_damage():
    with (
        zipfile.ZipFile(Session("frozenlake", "sarsa").save("whole")) as whole,
        zipfile.ZipFile("cut.rlterm", "w") as cut,
    ):
        for name in set(whole.namelist()) - {"q.npy"}:
            cut.writestr(name, whole.read(name))
    with pytest.raises(Error, match="the array q is missing"):
        Session.open("cut.rlterm")
