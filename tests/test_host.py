"""The detached host: what happens when things go wrong around it."""

import asyncio
import concurrent.futures
import errno
import json
import os
import shutil
import signal
import stat
from unittest.mock import Mock

import psutil
import pytest

from rlterm import Error, Session
from rlterm.commands import workspace
from rlterm.link import client, wire
from rlterm.store import archive, places
from tests.support import eventually, example, repl, rlterm, rlterm_json


def test_a_request_made_while_hanging_up_ends_as_a_lost_host():
    async def race():
        link = client.Link("app", print)
        await link.start()
        return await asyncio.gather(link.close(), link.view((80, 24)), return_exceptions=True)

    closed, viewed = asyncio.run(race())
    assert closed is None and isinstance(viewed, client.HostLostError)


def start(name="live"):
    rlterm("train", "frozenlake", "q-learning", "--steps", "1e13", "--detach", "--session", name)
    eventually(lambda: hello(name)["status"]["steps"] > 1000)
    return hello(name)["pid"]


def hello(name="live"):
    return wire.probe(places.path_for(name))


def gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def moves_on():
    steps = hello()["status"]["steps"]
    return eventually(lambda: hello()["status"]["steps"] > steps + 10**6)


def test_inspecting_editing_and_tuning_while_it_trains():
    start()
    shown = repl("tune alpha=0\nq[0, 0] = 0.125\nimport time\ntrain 1e6\nwait\nprint(q[0, 0])\ntrain 1e13", "live")
    assert "0.125" in shown and moves_on()


def test_sigterm_saves_and_ends():
    pid = start()
    os.kill(pid, signal.SIGTERM)
    eventually(lambda: gone(pid))
    assert Session.open("live").steps > 1000


def test_after_a_kill_the_stale_socket_does_no_harm():
    pid = start()
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: gone(pid))
    assert wire.address(places.path_for("live")).exists()
    assert rlterm_json("ls")[0]["status"] == "saved"
    assert rlterm_json("train", "--session", "live", "--steps", 10)["steps"] == 10


def test_a_viewer_that_never_reads_stalls_nothing():
    start()
    with wire.connect(places.path_for("live")) as stalled:
        for number in range(300):
            request = {"op": "execute", "text": "print('x' * 50_000)", "room": [80, 24], "quiet": False}
            stalled.sendall(wire.encode({"id": number, "cwd": ".", "sessions": str(places.folder()), **request}))
        assert "42" in repl("6 * 7", "live") and moves_on()


def test_a_statement_whose_user_has_gone_is_stopped():
    start()
    with wire.connect(places.path_for("live")) as leaving, leaving.makefile("rb") as replies:
        request = {"op": "execute", "text": "print('in')\nwhile True: pass", "room": [80, 24], "quiet": False}
        leaving.sendall(wire.encode({"id": 0, "cwd": ".", "sessions": str(places.folder()), **request}))
        assert "output" in json.loads(replies.readline())
    assert moves_on()


def test_an_agent_that_never_returns_can_be_stopped():
    example("my_agent.py", ("        future =", "        while reward: pass\n        future ="))
    rlterm("train", "frozenlake", "my_agent.py", "--detach", "--session", "stuck")
    eventually(lambda: hello("stuck")["status"]["steps"])
    rlterm("stop", "stuck")
    assert not Session.open("stuck", trust=True).q.any()


def test_only_the_owner_can_reach_the_socket():
    folder = wire.address(places.path_for("live")).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and folder.stat().st_uid == os.getuid()


def test_two_starts_of_one_session_share_one_host():
    Session("frozenlake", "q-learning").save("twice")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: repl("step 10\nimport time; time.sleep(1)", "twice"), range(3)))
    assert Session.open("twice").steps == 30


def test_another_process_cannot_write_a_live_session():
    start()
    with pytest.raises(Error, match="open in another process"):
        Session.open("live").save("live", overwrite=True)


def test_new_and_fork_leave_a_training_run_going():
    start()
    repl("fork twin\ntune gamma=0.5\nnew taxi sarsa name=other\nstep 3\ncompare twin live", "live")
    assert moves_on() and Session.open("twin").settings.gamma == 0.5 and Session.open("other").steps == 3
    assert {entry["name"]: entry["status"] for entry in rlterm_json("ls")} == {
        "live": "training",
        "twin": "saved",
        "other": "saved",
    }


def test_a_vanished_folder_is_made_again(sessions):
    start()
    shutil.rmtree(sessions)
    rlterm("stop", "live")
    assert Session.open("live").steps > 1000


def test_a_run_that_cannot_be_saved_in_place_is_rescued(sessions):
    shown = repl(
        f"new frozenlake sarsa name=a\nstep 9\nimport shutil\nshutil.rmtree({str(sessions)!r})\nopen({str(sessions)!r}, 'w').close()"
    )
    assert "instead" in shown and Session.open(places.data_folder() / "a-1.rlterm").steps == 9


def test_a_frozenlake_host_loads_no_torch():
    assert "False" in repl(
        "new frozenlake q-learning\nstep\nevaluate 2\ndoctor\nimport sys\nprint('torch' in sys.modules)"
    )


def test_a_host_from_another_version_is_named(monkeypatch):

    start()
    monkeypatch.setattr(client, "VERSION", "99")
    with pytest.raises(Error, match="rlterm stop live"):
        asyncio.run(client.Link("script", print).start(wire.connect(places.path_for("live"))))


def test_autosave_is_due_each_minute_and_a_failure_is_announced(monkeypatch):
    desk, heard = workspace.Workspace(), []
    desk.announce = heard.append
    desk.take(Session("frozenlake", "sarsa"), *desk.reserve("a", ""))
    assert desk.seconds_to_autosave() is None
    desk.session.step(5)
    assert 0 < desk.seconds_to_autosave() <= 60
    with monkeypatch.context() as patch:
        patch.setattr(archive, "pack", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
        desk.autosave()
    assert "could not save" in str(heard[0]) and desk.unsaved
    desk.autosave()
    assert Session.open("a").steps == 5 and not desk.save_error
    desk.close()
