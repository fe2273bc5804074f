"""Session files: never overwritten unasked, never half written, and never trusted."""

import errno
import io
import json
import os
import pickle
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest

from rlterm import Error, Session
from rlterm.core.tape import TRANSITION
from rlterm.session import files
from rlterm.session.stepping import restore, state_of
from rlterm.store import archive, places
from rlterm.store.manifest import FORMAT
from tests.cases import CASES
from tests.support import assert_same


@pytest.fixture
def saved():
    session = Session("frozenlake", "sarsa")
    session.step(200)
    return session.save("./run.rlterm")


def rewrite(path, **members):
    with zipfile.ZipFile(path) as old:
        kept = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in (kept | members).items():
            if data is not None:
                new.writestr(name, data)


def npy(array):
    data = io.BytesIO()
    np.save(data, array, allow_pickle=True)
    return data.getvalue()


def with_manifest(path, **changes):
    with zipfile.ZipFile(path) as file:
        manifest = json.loads(file.read("manifest.json"))
    rewrite(path, **{"manifest.json": json.dumps(manifest | changes)})


def test_another_session_is_not_overwritten(saved):
    other = Session("taxi", "sarsa")
    with pytest.raises(Error, match="holds another session"):
        other.save(saved)
    assert Session.open(saved).steps == 200
    other.save(saved, overwrite=True)
    assert Session.open(saved).task.name == "taxi"
    assert Session.open(f"{saved}.bak").steps == 200


def test_a_newer_save_of_the_same_run_is_not_overwritten(saved):
    first, second = Session.open(saved), Session.open(saved)
    second.step()
    second.save(saved)
    with pytest.raises(Error, match="holds another session"):
        first.save(saved)


def test_a_full_disk_leaves_the_last_good_file(saved, monkeypatch):
    def full(file, *_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    session = Session.open(saved)
    session.step()
    monkeypatch.setattr(archive, "pack", full)
    with pytest.raises(Error, match="No space left"):
        session.save(saved)
    assert Session.open(saved).steps == 200 and not list(saved.parent.glob("*draft"))


def test_only_the_owner_can_read_a_session(saved):
    assert saved.stat().st_mode & 0o077 == 0


def test_a_session_holds_its_map():
    Path("lake.txt").write_text("SFH\nFFG")
    Session("frozenlake", "sarsa", env_args={"map": "lake.txt"}).save("mapped")
    Path("lake.txt").unlink()
    assert Session.open("mapped").q.shape == (6, 4)


HUGE = (
    b"\x93NUMPY\x01\x00\x76\x00"
    + b"{'descr': '<f8', 'fortran_order': False, 'shape': (1000000000000000,), }".ljust(117)
    + b"\n"
)


@pytest.mark.parametrize(
    ("members", "told"),
    [
        ({"q.npy": None}, "q is missing"),
        ({"q.npy": npy(np.zeros((3, 4)))}, r"not float64\[16, 4\]"),
        ({"q.npy": npy(np.array([{}], object))}, "not numbers"),
        ({"q.npy": pickle.dumps([1])}, "damaged"),
        ({"q.npy": HUGE}, "not the size that it claims"),
        ({"world.body.npy": npy(np.array([16]))}, "state is out of range"),
        ({"tape.clock.npy": npy(np.array([[200, 0, 200, 1, -3, 200, 0]]))}, "clock is out of range"),
        ({"tape.now.npy": npy(np.full((1, len(TRANSITION)), 99.0))}, "action is out of range"),
        ({"manifest.json": None}, "no manifest"),
        ({"manifest.json": "[" * 100_000}, "damaged"),
    ],
)
def test_a_damaged_file_is_refused(saved, members, told):
    rewrite(saved, **members)
    with pytest.raises(Error, match=told):
        Session.open(saved)


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"format": FORMAT + 1}, "newer rlterm"),
        ({"seed": "x"}, "proper 'seed'"),
        ({"env": "antigravity:Env-v0"}, "needs the code"),
        ({"settings": {"gamma": 7}}, "gamma must be"),
        ({"env_args": {"size": 10**9}}, "size must be"),
        ({"env_args": {"map": "/etc/passwd"}}, "damaged"),
        ({"breakpoints": ["__import__('os')"]}, "cannot use"),
        ({"changes": [1]}, "damaged"),
    ],
)
def test_a_false_manifest_is_refused(saved, changes, told):
    with_manifest(saved, **changes)
    with pytest.raises(Error, match=told):
        Session.open(saved)


def test_cuts_and_flipped_bits_are_refused_or_harmless(saved):
    good, expected, rng = saved.read_bytes(), Session.open(saved).state(), np.random.default_rng(0)
    for trial in range(400):
        data, place = bytearray(good), int(rng.integers(len(good)))
        data[place] ^= 1 << int(rng.integers(8))
        saved.write_bytes(good[:place] if trial % 4 == 0 else data)
        try:
            opened = Session.open(saved)
        except Error:
            continue
        assert_same(opened.state(), expected)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_wrong_numbers_in_any_array_never_crash(case):
    session, rng = case.start(), np.random.default_rng(0)
    session.train(steps=case.steps // 4)
    good = {name: np.array(array) for name, array in state_of(session.agent).items()}
    for name, array in good.items():
        if array.size and array.dtype != bool and array.dtype != np.uint8:
            wrong = array.copy()
            wrong[...] = np.array(rng.choice([10**9, -(10**9)])).astype(array.dtype)
            try:
                restore(session.agent, good | {name: wrong})
                session.agent.advance(3)
                str(session.show())
            except Error:
                pass
    restore(session.agent, good)
    assert_same({name: np.array(array) for name, array in state_of(session.agent).items()}, good)


def test_examples_open_and_cannot_be_overwritten():
    assert "example-lake" in places.examples()
    session = Session.open("example-lake")
    assert session.evaluate(1).exact == pytest.approx(0.7402, abs=1e-4)
    with pytest.raises(Error, match="examples"):
        session.save(places.examples()["example-lake"])


def test_a_large_save_deflates_only_what_shrinks(monkeypatch):
    monkeypatch.setattr(archive, "_LARGE", 10**5)
    arrays = {"noise": np.random.default_rng(0).integers(2**16, size=10**5, dtype=np.uint16), "zeros": np.zeros(10**5)}
    archive.write(path := Path("large.rlterm"), files.manifest(Session("frozenlake", "sarsa")), arrays)
    assert_same(archive.read(path)[1], arrays)
    with zipfile.ZipFile(path) as file:
        assert [member.compress_type for member in file.infolist()[1:]] == [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]


def test_saving_needs_neither_chmod_nor_utime(monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

    for name in ("chmod", "fchmod", "utime", "link"):
        monkeypatch.setattr(os, name, refuse)
    session = Session("frozenlake", "sarsa")
    for _ in range(3):
        session.step()
        path = session.save("a")
    assert (Session.open(path).steps, Session.open(f"{path}.bak").steps) == (3, 2)
    assert Path(f"{path}.bak").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", ["हिन्दी", "ทดลอง-น้ำ", "می\u200cخواهم", "強" * 79, "cafe\u0301"])
def test_a_name_in_any_script_works(name):
    session = Session("frozenlake", "sarsa")
    session.save(name), session.save(name)
    assert list(places.saved()) == [name] and Session.open(unicodedata.normalize("NFC", name)).steps == 0
    assert session.save(next(places.unused(name))).stem.startswith(name[:70])


def test_a_loose_name_that_fits_two_sessions_is_refused():
    for name in ("run-a", "Run_A"):
        Session("frozenlake", "sarsa").save(name)
    with pytest.raises(Error, match="could mean Run_A or run-a"):
        Session.open("run_a")


@pytest.mark.parametrize(
    "name", ["", "..", "a\x1b[2Jb", "x" * 300, "強" * 90, f"./{'強' * 90}.rlterm", "x" * 300 + "/a"]
)
def test_a_bad_name_is_refused(name):
    with pytest.raises(Error, match="cannot name a session"):
        Session("frozenlake", "sarsa").save(name)
