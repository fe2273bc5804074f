"""Sweeps, here and on a cluster."""

import contextlib
import csv
import json
import re
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from rlterm import Error, Session, sweep
from rlterm.cli.sweeps import alternatives
from rlterm.core.machine import cores
from rlterm.experiments.sweeps import curves, executors, grid, run
from rlterm.experiments.sweeps.backlog import Backlog
from rlterm.experiments.sweeps.results import Results
from tests.support import RLTERM, ROOT, assert_same, eventually, example, rlterm, rlterm_json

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


def table(name):
    with Path(name).open() as file:
        return list(csv.DictReader(file))


def test_algorithms_are_compared_by_episode_and_exported():
    words = ["sweep", "frozenlake", "sarsa,q-learning", "alpha=0.5", "--train-episodes", 60, "--seeds", 3]
    words += ["--curve", "length", "--export", "curves.csv", "--export", "curves.pdf", "--export-runs", "runs.csv"]
    shown = rlterm(*words).stdout
    assert re.search(r"\n[12] +sarsa ", shown) and re.search(r"\n[12] +q-learning ", shown) and " episodes " in shown
    sessions = [Session("frozenlake", "q-learning", seed, alpha=0.5) for seed in range(3)]
    for session in sessions:
        session.train(episodes=60)
    lengths = np.array([session.lengths for session in sessions])
    points = [row for row in table("curves.csv") if row["algo"] == "q-learning"]
    assert [int(row["episode"]) for row in points] == [*range(1, 61)]
    assert [float(row["mean"]) for row in points] == pytest.approx(lengths.mean(axis=0))
    half = 4.302653 * lengths.std(axis=0, ddof=1) / 3**0.5
    assert [float(row["high"]) for row in points] == pytest.approx(lengths.mean(axis=0) + half, rel=1e-5)
    runs = [(row["algo"], row["alpha"], int(row["seed"]), int(row["steps"])) for row in table("runs.csv")]
    assert runs[3:] == [("q-learning", "0.5", seed, each.steps) for seed, each in enumerate(sessions)]
    assert Path("curves.pdf").read_bytes().startswith(b"%PDF")
    assert "--overwrite" in rlterm(*words, status=2).stderr


def test_many_small_runs_are_each_what_a_session_gives_and_only_the_best_is_saved(sessions):
    results = sweep("frozenlake", "q-learning", alpha=np.array([0.1, 0.5]), seeds=150, steps=3000)
    for each in (results[1], results[149], results[299], results.best):
        expected = Session("frozenlake", "q-learning", each["seed"], **each["settings"])
        expected.train(3000)
        assert (each["mean"], each["episodes"]) == (expected.evaluate(1).exact, expected.episodes)
    assert_same(Session.open(results.best["session"]).state(), expected.state())
    assert len(results) == 300 > 10 * len(finished(sessions))
    assert [each.steps[-2:].tolist() for each in results.curves()] == [[2970, 3000]] * 2


def test_prediction_is_ranked_by_its_distance_from_the_truth():
    results = sweep("random-walk", "td-prediction", alpha=[0.9, 0.05], seeds=2, steps=3000, jobs=1)
    values = Session.open(results.best["session"]).v[1:6]
    assert results.best["settings"] == {"alpha": 0.05} and "less is better" in str(results)
    assert results.best["distance"] == pytest.approx(np.sqrt(np.mean((values - np.arange(1, 6) / 6) ** 2)))


def test_the_best_run_is_one_of_the_winners():
    scored = {"lucky": (9, 0), "sound": (6, 7)}.items()
    groups = {label: [{"mean": mean, "curves": {}} for mean in means] for label, means in scored}
    assert Results(groups, "step").best == {"mean": 7}


def test_curves_of_runs_of_different_lengths_share_an_axis():
    def ramp(episodes):
        points = curves._means(np.arange(1.0, episodes + 1), curves._width(episodes))
        return {"episodes": episodes, "curves": {"return by episode": curves._encoded(points)}}

    smooth = curves.across_seeds("", [ramp(5)], curves.Curve("return", "episode", 3))
    assert smooth.values.tolist() == [1, 1.5, 2, 3, 4]
    mean = curves.across_seeds("", [ramp(1001), ramp(3000)], curves.Curve("return", "episode", 1))
    assert mean.steps.tolist() == [*range(4, 1001, 4)] and (mean.values == mean.steps - 1.5).all()


def points(env, algos, **values):
    return grid.points(env, algos, values, 1, grid.Lengths(1, None, None))


def test_a_setting_goes_to_the_algorithms_that_have_it():
    found = points("frozenlake", ["sarsa", "value-iteration"], alpha=[0.1, 0.5], gamma=[0.9])
    assert [(each.algo, *each.chosen.values()) for each in found] == [
        ("sarsa", 0.1, 0.9),
        ("sarsa", 0.5, 0.9),
        ("value-iteration", 0.9),
    ]
    with pytest.raises(Error, match="Did you mean alpha"):
        points("frozenlake", ["sarsa", "q-learning"], alpah=[0.1])
    with pytest.raises(Error, match=r"hidden=\[\[64, 64\]\]"):
        sweep("cartpole", "dqn", hidden=[64, 64])


def test_a_runs_own_workers_count_against_the_cores(monkeypatch):
    found = points("montezuma", ["go-explore"]) + points("montezuma", ["go-explore"], workers=[3, 0])
    assert [each.combination.cores for each in found] == [1, 3, cores()]

    class Line(list):
        send = list.append

        def recv(self):
            return run.Done([{}] * len(self[-1].seeds), [], {})

    def wait(busy):
        used.append(sum(batch.combination.cores for batch in busy.values()))
        return list(busy)[:1]

    Line.__hash__, used = object.__hash__, []
    monkeypatch.setattr(executors.connection, "wait", wait)
    backlog = Backlog(run.Batch(each.combination, [*range(9)], True) for each in found[1::-1])
    done = executors.on_this_machine(backlog, type("Pool", (), {"idle": [Line() for _ in range(8)]}), 8)
    assert sum(len(batch.seeds) for batch, _ in done) == 18 and used[0] == 6 and max(used) == 8


BANDIT = """
import gymnasium as gym
class Slot(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)
    def reset(self, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, float(prize()), True, False, {}
"""
SCRIPT = f"""{BANDIT}
import rlterm
print("once")
gym.register("Slot-v0", entry_point=Slot)
for amount in (3, 4):
    prize = lambda: amount
    print(*{{run["mean"] for run in rlterm.sweep("Slot-v0", "sarsa", seeds=2, steps=5, eval_episodes=1, jobs=1)}})
"""


def test_a_script_with_no_main_guard_sweeps_an_env_of_its_own():
    Path("script.py").write_text(SCRIPT)
    assert subprocess.check_output([sys.executable, "script.py"], text=True).split() == ["once", "3.0", "4.0"]


def test_an_edit_to_anything_that_a_run_reads_is_noticed():
    Path("casino").mkdir()
    Path("casino/__init__.py").write_text("import gymnasium\ngymnasium.register('Slot-v0', 'casino.slot:Slot')")
    Path("casino/slot.py").write_text(f"from casino.prizes import prize\nprint('noise'){BANDIT}")
    prize = (
        "import importlib\ndef prize(): return importlib.import_module('bonus').EXTRA + int(open('stake').read()) + "
    )
    for name, text in {"casino/prizes.py": f"{prize}1", "bonus.py": "EXTRA = 10", "stake": "100"}.items():
        Path(name).write_text(text)

    def swept():
        done = rlterm("sweep", "casino:Slot-v0", "sarsa", "--seeds", 1, "--steps", 5, "--episodes", 1, "--json")
        return json.loads(done.stdout)[0]["mean"], "already done" in done.stderr

    assert [swept(), swept()] == [(111, False), (111, True)]
    for name, text, mean in (
        ("casino/prizes.py", f"{prize}+2", 112),
        ("bonus.py", "EXTRA = +20", 122),
        ("stake", "200", 222),
    ):
        Path(name).write_text(text)
        assert swept() == (mean, False)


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


@contextlib.contextmanager
def started(*command, **options):
    with subprocess.Popen(command, **{"stderr": subprocess.DEVNULL, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_cluster_over_tls(tmp_path, monkeypatch):
    """It gives the same results, waits for workers, survives a lost one, and refuses strangers and other versions."""
    from distributed import Client, Security

    [recipe] = re.findall(r"(?s)\n(\(umask 77.*?\))\n", (ROOT / "docs/experiments.md").read_text())
    for name in ("ours.pem", "theirs.pem"):
        subprocess.run(recipe.replace("~/dask.pem", name), shell=True, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, dask, pem = f"tls://127.0.0.1:{port}", [sys.executable, "-m", "dask"], str(tmp_path / "ours.pem")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--protocol", "tls"]
    local += ["--tls-ca-file", pem, "--tls-cert", pem, "--tls-key", pem]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    worker = partial(started, *dask, "worker", address, *local, "--nthreads", "1", "--no-nanny", cwd=elsewhere)

    own = {"lake.txt": "SFF\nFHF\nFFG", "pace.py": "import time\ndef rest(): time.sleep(0.001)"}
    for name, text in own.items():
        Path(name).write_text(text)
    agent = example("my_agent.py", ("        future =", "        import pace; pace.rest()\n        future ="))
    words = ["sweep", "frozenlake", agent, "env.map=lake.txt", "alpha=0.1,0.5", "--seeds", "4", "--steps", "300"]
    here, remote = rlterm_json(*words), ["--cluster", address, "--tls", pem, "--json"]
    monkeypatch.setenv("RLTERM_SESSIONS", str(far := tmp_path / "far"))
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def security(own):
        return Security(require_encryption=True, tls_ca_file=pem, tls_client_cert=own, tls_client_key=own)

    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(started(*dask, "scheduler", "--port", str(port), *local, cwd=elsewhere))
        client = stack.enter_context(Client(address, timeout=60, security=security(pem), set_as_default=False))
        with pytest.raises(OSError):
            Client(address, timeout=1, security=security("theirs.pem"), set_as_default=False)

        sweeping = stack.enter_context(started(*RLTERM, *words, *remote, **piped))
        assert "has no workers" in sweeping.stderr.readline()
        for name in (*own, agent):  # from here on, the workers share no file with the sweep
            Path(name).unlink()
        lost, _ = stack.enter_context(worker()), stack.enter_context(worker())
        eventually(lambda: finished(far))
        assert len(finished(far)) < 8
        lost.kill()
        there = json.loads(sweeping.communicate(timeout=120)[0])
        assert scores(there) == scores(here) and None not in [each["mean"] for each in there]

        again = partial(sweep, "frozenlake", "sarsa", steps=10, cluster=address, tls=pem)
        client.run(exec, "import rlterm; rlterm.__version__ = '0.0.1'", {})
        with pytest.raises(Error, match=r"has rlterm 0\.0\.1"):
            again()
        client.run(exec, "import rlterm as r; r.__version__ = r.VERSION", {})
        client.run(exec, "import rlterm.experiments.sweeps.run as r; r.sources_digest = lambda: 'edited'", {})
        with pytest.raises(Error, match="sources edited"):
            again()

        client.retire_workers(close_workers=True)
        client.close()
        monkeypatch.setattr("rlterm.experiments.sweeps.sweep._say", lambda text: scheduler.kill())
        with pytest.raises(Error, match="lost the Dask scheduler"):
            again()
