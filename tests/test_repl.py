"""The REPL: piped scripts, and the prompt on a real terminal."""

import re
import subprocess

import pexpect
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlterm import Error, Session
from rlterm.commands.interpreter import Interpreter
from rlterm.commands.table import COMMANDS, recognise
from rlterm.commands.viewer import Viewer
from rlterm.commands.workspace import Workspace
from rlterm.link import statements
from rlterm.store import places
from tests.inprocess import run
from tests.support import RLTERM, assert_same, repl
from tests.terminal import ENTER, UP, Terminal

NEW = "new frozenlake q-learning\n"


def test_a_script_mixes_commands_and_python():
    shown = repl(
        """\ufeff# a lab
new frozenlake q-learning gamma = 0.9, alpha=0.1 name=lab   # as people type it
step 2\r
step(3)
n = 5
step n
for _ in range(2):
    train 100

    wait
total = sum([
    session.steps,
])
q[14, 2] = 0.5
print("total", total, "[red]x[/]")
q[14]
with open("note.txt", "w") as file:
    file.write("kept")
print(open("note.txt").read())
"""
    )
    assert "total 210 [red]x[/]" in shown and "0.5" in shown and "kept" in shown and "\x1b" not in shown
    expected = Session("frozenlake", "q-learning", gamma=0.9, alpha=0.1)
    expected.train(steps=210)
    expected.q[14, 2] = 0.5
    assert_same(Session.open("lab").state(), expected.state())


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("stpe 5", "Did you mean step"),
        ("step -1", "number of steps must be"),
        ("show nothing", "unknown panel"),
        ("act jump", "left, down, right, up"),
        ("tune gamma", "usage: tune"),
        ("agent.gamma = 0.5", "tune(gamma=0.5)"),
        ("session.alpha = 1", "tune(alpha=1)"),
        ("input()", "no keyboard"),
        ("v[0] = 1", "read-only"),
    ],
)
def test_a_mistake_is_named_and_costs_no_work(line, told):
    with pytest.raises(Error if line != "v[0] = 1" else ValueError, match=re.escape(told)):
        run(NEW.strip(), "step 7", line)
    assert Session.open("frozenlake-1").steps == 7


@pytest.mark.parametrize(("line", "told"), [("1/0", "ZeroDivisionError"), ("stpe 5", "Did you mean step")])
def test_a_script_stops_at_its_first_error_and_keeps_its_work(line, told):
    shown = repl(f"{NEW}step 7\n{line}\nprint('after')", status=1)
    assert told in shown and "after" not in shown and "rlterm/" not in shown
    assert Session.open("frozenlake-1").steps == 7


def test_exit_ends_a_script_with_its_status():
    assert "after" not in repl("exit(3)\nprint('after')", status=3)


def test_fork_tune_and_compare():
    shown = repl(
        f"{NEW}train 2000\nwait\nfork b\ntune gamma=0.5\ntrain 2000\nwait\ncompare frozenlake-1 b\ntimeline\nwatch\nplay\nact left"
    )
    assert "gamma" in shown and "disagree" in shown and "timeline" in shown and "The episode" in shown
    assert (Session.open("frozenlake-1").steps, Session.open("b").steps) == (2000, 4000)


def test_an_example_opens_as_a_copy_that_is_kept_only_if_changed(sessions):
    assert "0.7402" in run("open example-lake", "evaluate 5")
    assert not list(sessions.glob("*.rlterm"))
    repl("step", "example-lake")
    assert Session.open("lake-1").steps == Session.open("example-lake").steps + 1


@pytest.mark.parametrize("line", ["save", "save lake-1", "save overwrite", "session.save('lake-1')", "fork b"])
def test_a_copy_that_is_called_saved_stays(line):
    run("open example-lake", line)
    assert Session.open("lake-1").steps == Session.open("example-lake").steps and "overwrite" not in places.saved()


def test_a_backup_that_is_opened_and_saved_stays():
    run("new frozenlake sarsa name=a", "step 2", "save", "step", "save")
    run(f"open {places.path_for('a')}.bak", "save")
    assert Session.open("a-1").steps == 2


def test_overwrite_may_come_before_the_name():
    run("new taxi sarsa name=a", "new frozenlake sarsa name=b", "save overwrite a")
    assert Session.open("a").task.name == "frozenlake" and places.saved().keys() == {"a", "b"}


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("utf-16-le", 1), ("cp1252", 2)])
def test_a_script_in_another_encoding_is_named(encoding, line):
    done = subprocess.run([*RLTERM, "repl"], input="1\r\nprint('café')".encode(encoding), capture_output=True)
    assert done.returncode == 1 and done.stderr.decode().startswith(f"line {line} of the script is in another encoding")


@pytest.mark.parametrize(
    ("line", "name"),
    [("step", "step"), ("step 5", "step"), ("back -1", "back"), ("act [1, 0]", "act"), ("break (a > 1) and b", "break")]
    + [(line, None) for line in ("step(5)", "step = 3", "step += 1", "steps", "step.x", "step[0]", "step, x = 1, 2")],
)
def test_commands_are_told_from_python(line, name):
    found = recognise(line)
    assert (found and found[0].name) == name


@given(
    st.sampled_from(sorted(COMMANDS.keys() - {"quit", "export", "save", "open", "new", "fork", "evaluate", "train"})),
    st.text("abq01 -=.,'\"\\#[e", max_size=8),
)
def test_any_words_after_a_command_work_or_are_refused(name, words):
    workspace = Workspace()
    workspace.current = Session("frozenlake", "q-learning")
    if found := recognise(f"{name} {words}"):
        try:
            args, kwargs = found[0].arguments(found[1], {})
            found[0](Viewer(workspace), *args, **kwargs)
        except Error as error:
            assert str(error)
        assert workspace.session.state()


def test_rebinding_q_leaves_the_run_alone():
    workspace, said = Workspace(), []
    workspace.current = Session("frozenlake", "q-learning")
    interpreter, viewer = Interpreter(), Viewer(workspace, "repl", say=said.append)
    for line in ("q += 1", "q = 5", "del q", "q[0] += 1"):
        interpreter.run(viewer, line)
    assert workspace.session.q[:2, 0].tolist() == [2, 1] and len(said) == 1 and "q[:] =" in str(said[0])


def test_a_pasted_block_splits_into_statements():
    text = "    >>> if x:\n    ...     step\n    ... else:\n    ...     back\n    >>> why"
    assert statements.pasted(text) == ["if x:\n    step\nelse:\n    back", "why"]


def test_the_prompt():
    with Terminal("repl", size=(100, 30)) as terminal:
        terminal.at_prompt().press("new frozenlake q-lea\t").expect("q-learning").press(ENTER).expect("paused")
        terminal.at_prompt().press("tune gam\t").expect("tune gamma=").press(f"0.9{ENTER}").expect("0.99 → 0.9")
        terminal.at_prompt().press("session.break_wh\t").expect("session.break_when").press(ENTER)
        terminal.at_prompt().press(f"for i in (6, 7):{ENTER}print(i * 111){ENTER}{ENTER}").expect("666", "777")
        terminal.at_prompt().press(f"train 1e13{ENTER}").expect("% · ", "left", "success")
        terminal.press(f"while True: pass{ENTER}{ENTER}").listen(1)
        terminal.press("\x03").expect("interrupted")
        terminal.press(f"print(40 + 2, 'alive'){ENTER}").expect("42 alive", "left")
        terminal.press(f"watch 50{ENTER}").expect("greedy policy", "back to the prompt").press("q").listen(1)
        terminal.press(f"pause{ENTER}").expect("Paused at", "paused").listen(0.5)
        terminal.press("\x04").child.expect_exact(pexpect.EOF)
    with Terminal("repl") as terminal:
        terminal.expect(">>>").listen(0.5)
        terminal.press(UP).expect(">>> pause")
