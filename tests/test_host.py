"""The detached host: what happens when things go wrong around it."""

import asyncio
import concurrent.futures
import errno
import json
import os
import shutil
import signal
import stat
import subprocess
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest

from rlterm import Error, Session
from rlterm.commands import workspace
from rlterm.link import client, listing, wire
from rlterm.store import archive, lock, places
from tests.inprocess import shell, shell_json
from tests.support import RLTERM, eventually, example, repl, rlterm


def test_a_request_made_while_hanging_up_ends_as_a_lost_host():
    async def race():
        link = client.Link("app", print)
        await link.start()
        return await asyncio.gather(link.close(), link.view((80, 24)), return_exceptions=True)

    closed, viewed = asyncio.run(race())
    assert closed is None and isinstance(viewed, client.HostLostError)


def in_foreground():
    """A shell's background job ignores Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start(name="live"):
    shell("train", "frozenlake", "q-learning", "--steps", "1e13", "--detach", "--session", name)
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
    assert shell_json("ls")[0]["status"] == "saved"
    assert shell_json("train", "--session", "live", "--steps", 10)["steps"] == 10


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
    impatient = "import rlterm.host.switchboard as board; board._STUCK_SECONDS = 0.5"
    example("my_agent.py", ("        future =", f"        while reward: {impatient}\n        future ="))
    shell("train", "frozenlake", "my_agent.py", "--detach", "--session", "stuck")
    eventually(lambda: hello("stuck")["status"]["steps"])
    shell("stop", "stuck")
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
    assert {entry["name"]: entry["status"] for entry in shell_json("ls")} == {
        "live": "training",
        "twin": "saved",
        "other": "saved",
    }


def test_a_vanished_folder_is_made_again(sessions):
    start()
    shutil.rmtree(sessions)
    assert "42" in repl("6 * 7", "live")
    shell("stop", "live")
    assert Session.open("live").steps > 1000


def test_a_run_that_cannot_be_saved_in_place_is_rescued(sessions):
    shown = repl(
        f"new frozenlake sarsa name=a\nstep 9\nimport shutil\nshutil.rmtree({str(sessions)!r})\nopen({str(sessions)!r}, 'w').close()"
    )
    assert "instead" in shown and Session.open(places.data_folder() / "a-1.rlterm").steps == 9


def test_stop_fails_while_the_run_can_be_saved_nowhere(sessions, tmp_path):
    pid = start()
    shutil.rmtree(sessions)
    sessions.touch(), (tmp_path / "data").touch()
    assert "stays open" in shell("stop", "live", status=2).stderr.splitlines()[-1] and not gone(pid)
    sessions.unlink()
    eventually(lambda: "live" in shell("ls").stdout)  # the host makes its folder again
    shell("stop", "live")
    assert Session.open("live").steps > 1000


def test_a_live_run_stays_reachable_and_fresh_whatever_happens_to_its_files(sessions):
    start()
    (path := places.path_for("live")).touch()
    wire.address(path).unlink()
    assert shell_json("ls")[0]["status"] == "training"
    steps = hello()["status"]["steps"]
    assert listing.refresh(path) == "" and Session.open("live").steps >= steps

    shutil.copy(Session("taxi", "sarsa").save("./other.rlterm"), path)
    assert "holds another session" in listing.refresh(path)
    assert f"saved as {sessions / 'live-1.rlterm'} instead" in shell("stop", "live").stderr
    assert Session.open("live-1").steps > steps and Session.open("live").task.name == "taxi"


def test_a_session_live_on_another_machine_is_never_taken_for_saved():
    path = Session("frozenlake", "sarsa").save("far")
    held = lock.acquire(path)
    places.companion(path, "machine").write_text("node7")
    assert "open on node7" in shell("stop", "far", status=2).stderr
    assert "open on node7" in shell("ls").stdout
    done = shell("eval", "far", "--episodes", 1, "--json")
    assert "may have moved on" in done.stderr and json.loads(done.stdout)["stale"]
    shown = repl("new frozenlake sarsa\nls\ncompare far\nopen far", status=1)
    assert "idle" in shown and "may have moved on" in shown and "`rlterm stop far` there" in shown
    held.release()


@pytest.mark.parametrize(
    "statement", ["step(100); q[0, 0] = 7; time.sleep(1000)", "q[0, 0] = 7; tune(alpha=0); session.train(10**13)"]
)
def test_a_long_statement_saves_as_it_goes(statement):
    Path("long.txt").write_text(
        f"new frozenlake sarsa name=a\nimport time, rlterm.host.server as s; s.AUTOSAVE_SECONDS = 0.1\n{statement}"
    )
    with (
        Path("long.txt").open() as text,
        subprocess.Popen([*RLTERM, "repl"], stdin=text, stdout=subprocess.DEVNULL) as p,
    ):
        try:
            eventually(lambda: places.saved() and (saved := Session.open("a")).steps and saved.q[0, 0] == 7)
            assert listing.refresh(places.path_for("a")) == ""
        finally:
            p.kill()


def test_opening_a_session_as_its_host_closes():
    path = Session("frozenlake", "sarsa").save("a")

    async def race():
        first, second = client.Link("script", print), client.Link("script", print)
        await first.start()
        slow_close = "import time; close = session.close; session.close = lambda: (time.sleep(0.5), close())"
        for line in ("open a", "step 3", slow_close):
            await first.execute(line, (80, 24))
        early, closing = wire.connect(path), asyncio.create_task(first.close())
        await asyncio.to_thread(eventually, lambda: not wire.address(path).exists())
        await second.start(early)
        reply = await second.execute("open a", (80, 24))
        await closing
        await asyncio.to_thread(rlterm, "stop", "a")
        with pytest.raises(Error, match="has been stopped, and is saved"):
            await second.execute("step", (80, 24))
        await second.close()
        return reply

    assert asyncio.run(race())["status"]["steps"] == 3


SLOW_TO_COMPILE = """
import numba.extending, os, time
def slow(): pass
@numba.extending.overload(slow)
def _():
    open("compiling", "w").close()
    while os.path.exists("compiling"): time.sleep(0.02)
    return lambda: None
compiled = numba.njit(lambda: slow())
"""


def test_ctrl_c_is_answered_during_a_compile_and_the_run_stops_whole():
    example("my_agent.py", ("        future =", "        if reward: compiled()\n        future ="))
    Path("my_agent.py").write_text(Path("my_agent.py").read_text() + SLOW_TO_COMPILE)
    command = [*RLTERM, "train", "frozenlake", "my_agent.py", "--steps", "1e13", "--session", "a"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=in_foreground) as train:
        eventually(Path("compiling").exists)
        train.send_signal(signal.SIGINT)
        assert train.wait(60) == 130
    Path("compiling").unlink()
    eventually(lambda: not hello("a") and not lock.is_held(places.path_for("a")))
    stopped = Session.open("a", trust=True)
    Path("my_agent.py").write_text(Path("my_agent.py").read_text().replace("if reward: compiled()", "pass"))
    straight = Session("frozenlake", "my_agent.py")
    straight.train(stopped.steps)
    assert stopped.q.any() and (stopped.q == straight.q).all()


def test_an_interrupt_reaches_a_statement_that_has_not_begun():
    async def early():
        link = client.Link("script", print)
        await link.start()
        running = asyncio.create_task(link.execute("while True: pass", (80, 24)))
        await asyncio.sleep(0)
        link.interrupt()
        replies = await running, await link.execute("1", (80, 24))
        await link.close()
        return [reply.get("error") for reply in replies]

    assert asyncio.run(early()) == ["interrupted", None]


def test_loaded_code_is_exempt_from_garbage_collection_but_an_old_session_is_freed():
    script = "new frozenlake sarsa\nstep\nimport gc, weakref\nsession.itself = session\nold = weakref.ref(session)\n"
    assert "True True" in repl(f"{script}new frozenlake sarsa\nprint(gc.get_freeze_count() > 10**4, old() is None)")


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
