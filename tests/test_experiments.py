"""Sweeps, here and on a cluster, and the papers' experiments."""

import json
import re
import signal
import socket
import subprocess
import sys
from functools import partial

import pytest

from rlterm import Session
from rlterm.experiments import reproduce
from rlterm.experiments.papers import EXPERIMENTS
from rlterm.experiments.sweep import alternatives
from tests.support import RLTERM, assert_same, eventually, example, rlterm, rlterm_json

SLOW = ("        future =", "        __import__('time').sleep(0.001)\n        future =")


def scores(runs):
    return [(run["settings"], run["seed"], run["mean"]) for run in runs]


def finished(sessions):
    return sorted(sessions.glob("sweep-*/*.rlterm"))


def test_alternatives():
    assert alternatives("0.9,1e-2,true,0.9,fourier,[64,64]") == [0.9, 0.01, True, "fourier", [64, 64]]


def test_each_run_is_the_session_that_python_gives():
    words = (
        "sweep",
        "frozenlake",
        "q-learning",
        "gamma=0.5,0.99",
        "env.is_slippery=true,false",
        "--seeds",
        3,
        "--steps",
        "3e5",
    )
    runs = rlterm_json(*words)
    assert len(runs) == 12 and runs[4]["settings"] == {"gamma": 0.5, "env.is_slippery": False}
    expected = Session("frozenlake", "q-learning", 2, gamma=0.99)
    expected.train(steps=300_000)
    assert_same(Session.open(runs[8]["session"]).state(), expected.state())
    assert runs[8]["mean"] == expected.evaluate(1).exact

    done = rlterm(*words)
    assert "12 of 12 runs were already done" in done.stderr and "95% intervals" in done.stdout
    assert re.search(r"\n1 +gamma=\S+ env.is_slippery=False +1 ", done.stdout)
    assert Session.open(re.search(r"rlterm\s+(sweep\S+)", done.stdout)[1]).steps == 300_000


def test_an_interrupted_sweep_carries_on(sessions):
    words = ["sweep", "frozenlake", example("my_agent.py", SLOW), "--seeds", "8", "--steps", "500"]
    in_foreground = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores Ctrl-C
    with subprocess.Popen([*RLTERM, *words], stderr=subprocess.DEVNULL, preexec_fn=in_foreground) as sweep:
        eventually(lambda: len(finished(sessions)) >= 2)
        sweep.send_signal(signal.SIGINT)
    kept = {path: path.stat().st_mtime_ns for path in finished(sessions)}
    assert sweep.returncode == 130 and len(kept) < 8
    assert len(rlterm_json(*words)) == len(finished(sessions)) == 8
    assert sum(path.stat().st_mtime_ns == when for path, when in kept.items()) >= len(kept) - 1


def test_a_failed_or_crashed_run_loses_no_other():
    fault = (
        "        assert self.alpha != 0.2\n        if self.alpha == 0.3: __import__('os')._exit(9)\n        future ="
    )
    runs = rlterm_json(
        "sweep",
        "frozenlake",
        example("my_agent.py", ("        future =", fault)),
        "alpha=0.1,0.2,0.3,0.4",
        "--seeds",
        1,
        "--steps",
        50,
    )
    assert ["error" in run for run in runs] == [False, True, True, False] and "AssertionError" in runs[1]["error"]


def test_a_cluster_gives_the_same_results_and_survives_a_lost_worker(sessions, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, *local, "--nthreads", "1", "--no-nanny"]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    commands = [*dask, "scheduler", "--port", str(port), *local], worker, worker
    processes = [subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL) for command in commands]
    try:
        from distributed import Client

        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        (tmp_path / "lake.txt").write_text("SFF\nFHF\nFFG")
        words = [
            "sweep",
            "frozenlake",
            "my_agent.py",
            "env.map=lake.txt",
            "alpha=0.1,0.5",
            "--seeds",
            "6",
            "--steps",
            "400",
        ]
        example("my_agent.py", SLOW)
        here = rlterm_json(*words)
        monkeypatch.setenv("RLTERM_SESSIONS", str(far := tmp_path / "far"))
        with subprocess.Popen([*RLTERM, *words, "--cluster", address, "--json"], stdout=subprocess.PIPE) as sweep:
            eventually(lambda: finished(far))
            for name in ("lake.txt", "my_agent.py"):  # from here on, the workers share no file with the sweep
                (tmp_path / name).unlink()
            assert len(finished(far)) < 12
            processes[1].kill()
            there = json.loads(sweep.communicate(timeout=120)[0])
        assert scores(there) == scores(here) and None not in [run["mean"] for run in there]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_reproduce_lists_and_runs():
    assert all(name in rlterm("reproduce").stdout for name in ("lake-dp", "pong-dqn-survey"))
    shown = rlterm("reproduce", "lake8x8-dp").stdout
    assert "100.00% with no step limit" in shown and "86.30% within 200" in shown
    assert Session.open("lake8x8-dp-paper-1").settings.gamma == 1


def test_the_thesis_linear_agent_fails_as_published():
    shown = rlterm("reproduce", "cartpole-mc").stdout
    assert re.search(r"paper's settings +9\.\d+ over", shown) and re.search(r"defaults +500 over", shown)
    assert "Figure 4" in shown and "w[bias]" in shown


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_papers_settings_run_and_their_figures_draw(name):
    experiment = EXPERIMENTS[name]
    session = reproduce.as_published(experiment, 0)
    session.train(steps=100)
    assert session.steps == 100
    assert all(reproduce.figure(session, caption, words).title == caption for caption, words in experiment.figures)
    if name == "pong-dqn-thesis":
        assert sum(weights.numel() for weights in session.net.parameters()) == 123_478
