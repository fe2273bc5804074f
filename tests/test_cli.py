"""The shell commands."""

from pathlib import Path

import pytest

from rlterm import Session
from tests.inprocess import shell, shell_json
from tests.support import assert_same, eventually, rlterm, rlterm_json
from tests.terminal import Terminal


def test_train_eval_ls_rm(sessions):
    first = rlterm_json(
        "train", "frozenlake", "q_learning", "gamma=0.9", "--steps", "50k", "--seed", 4, "--session", "a"
    )
    assert (first["session"], first["steps"]) == ("a", 50_000) and first["episodes"] > 0 and first["seconds"] > 0
    assert shell_json("train", "--session", "a", "--steps", 1000)["steps"] == 51_000
    expected = Session("frozenlake", "q-learning", 4, gamma=0.9)
    expected.train(steps=51_000)
    assert_same(Session.open("a").state(), expected.state())

    result = shell_json("eval", sessions / "a.rlterm", "--episodes", 50)
    assert result["episodes"] == 50 and result["interval"][0] <= result["mean"] <= result["interval"][1]
    assert result["exact"] <= result["exact_unlimited"]
    [entry] = shell_json("ls")
    assert [entry[key] for key in ("name", "env", "algo", "steps", "status")] == [
        "a",
        "frozenlake",
        "q-learning",
        51_000,
        "saved",
    ]
    assert "already a session" in rlterm("train", "taxi", "sarsa", "--session", "a", status=2).stderr
    shell("rm", "a")
    assert not list(sessions.iterdir())


def test_train_by_episodes():
    assert shell_json("train", "frozenlake", "sarsa", "--episodes", 50, "--session", "a")["episodes"] == 50
    assert shell_json("train", "--session", "a", "--episodes", 7)["episodes"] == len(Session.open("a").returns) == 57


def test_detach_then_stop():
    rlterm("train", "frozenlake", "sarsa", "--seconds", 600, "--detach", "--session", "b")
    eventually(lambda: (entry := shell_json("ls")[0])["status"] == "training" and entry["steps"] > 10**6)
    assert shell_json("eval", "b", "--episodes", 5)["exact"] > 0.5
    assert "open in another process" in shell("rm", "b", status=2).stderr
    shell("stop", "b")
    [entry] = shell_json("ls")
    assert entry["status"] == "saved" and Session.open("b").steps == entry["steps"] > 10**6


def test_rm_takes_exact_names_only(sessions):
    run = Session("frozenlake", "sarsa")
    kept = [run.save("Run-A"), run.save("b"), run.save("./target.rlterm")]
    run.save("run_a"), run.save("./b.rlterm"), Path("link.rlterm").symlink_to("target.rlterm")
    shell("rm", "run_a", "run_a", "b.rlterm", "link.rlterm")
    assert "Did you mean Run-A" in shell("rm", "b", "run_a", status=2).stderr
    shell("rm", "b.rlterm", status=2)
    assert sorted(Path.cwd().rglob("*.rlterm")) == sorted(kept)


def test_an_infinite_result_is_still_json():
    Session("cliffwalking", "sarsa").save("c")
    assert shell_json("eval", "c", "--episodes", 1)["exact_unlimited"] is None


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("train frozenlake q-lerning", "Did you mean q-learning"),
        ("train frozenlake sarsa gamma=2 --json", "gamma must be 0 to 1"),
        ("train frozenlake sarsa gamma", "expected name=value"),
        ("train frozenlake sarsa env.map=ragged.txt", "line 2"),
        ("train frozenlake", "an environment and an algorithm"),
        ("train frozenlake sarsa --steps many", "--steps must be a number"),
        ("train frozenlake sarsa --alpha 0.1", "alpha=VALUE"),
        ("train frozenlake sarsa is_slippery=false", "env.is_slippery="),
        ("sweep frozenlake sarsa alpha=0.1 alpha=0.5", "alpha=0.1,0.5"),
        ("eval nothing", "unknown session"),
        ("eval junk.rlterm", "not an rlterm session"),
        ("repl junk.rlterm", "not an rlterm session"),
        ("trian", "Did you mean train"),
        (f"train frozenlake sarsa --session {'強' * 90}", "too long"),
        ("rm example-lake", "not one of your sessions"),
        ("sweep frozenlake sarsa gamma=0.5,7", "gamma must be"),
        ("sweep frozenlake sarsa episodes=500", "--train-episodes"),
        ("reproduce lake-pd", "Did you mean lake-dp"),
        ("", "needs a terminal"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(words, told, sessions):
    Path("ragged.txt").write_text("SFF\nFF\nFFG")
    Path("junk.rlterm").write_text("hello")
    done = shell(*words.split(), status=2)
    assert told in done.stderr and len(done.stderr.splitlines()) == 1 and done.stdout == ""
    assert not list(sessions.glob("*.rlterm"))


def test_train_shows_progress_and_ctrl_c_saves():
    with Terminal("train", "frozenlake", "q-learning", "--seconds", "600", size=(100, 24)) as terminal:
        terminal.expect("left", "success", "% · ").press("\x03").expect("Saved.")
    assert Session.open("frozenlake-1").steps > 0
    with Terminal("train", "--session", "frozenlake-1", "--seconds", "1", size=(100, 24)) as terminal:
        assert [line.split()[0] for line in terminal.expect("Saved.").text.strip().splitlines()] == [
            "Opened",
            "Trained",
            "Saved.",
        ]
