"""The app, on a real pseudo-terminal."""

import os
import re
import signal
import subprocess
import sys

import pytest

from rlterm import Session
from rlterm.commands.tour import STOPS
from rlterm.link import wire
from rlterm.store import places
from tests.support import eventually, rlterm
from tests.terminal import DOWN, ENTER, ESCAPE, LEFT, RIGHT, WHOLE_ESCAPE, Terminal
from tests.test_host import gone


def opened(name="a", size=(80, 24), env_args=None, **env):
    Session("frozenlake", "q-learning", env_args=env_args).save(name)
    return Terminal(name, size=size, **env).expect("paused", "s step")


def test_train_hang_up_and_come_back():
    with Terminal() as terminal:
        terminal.expect("guided tour").press("n").expect("expected-sarsa").press(ENTER).expect("frozenlake-1", "paused")
        terminal.press("s").expect("Q(0,", "step 1 ").command("train 1e13").expect("training", "left")
        terminal.hang_up()
        eventually(lambda: gone(terminal.child.pid))
    path = places.path_for("frozenlake-1")
    steps = wire.probe(path)["status"]["steps"]
    eventually(lambda: wire.probe(path)["status"]["steps"] > steps + 10**6)

    with Terminal("frozenlake-1") as first, Terminal("frozenlake-1", size=(160, 50)) as second:
        first.expect("training")
        second.expect("training").press("t").expect("paused", "saved")
        shown = re.search(r"step ([\d,]+) ", first.expect("paused", "saved").text)[1]
        assert int(shown.replace(",", "")) == Session.open(path).steps > steps
        first.press("q").expect("To return: rlterm frozenlake-1")
        second.press("q").expect("To return")
    eventually(lambda: wire.probe(path) is None)


def test_keys_step_go_back_and_play():
    with opened(env_args={"is_slippery": False}) as terminal:
        terminal.press("sssb").expect("step 2 ", "can undo 2").command("act right").expect("your move")
        terminal.press("l").expect("timeline", "go back to here").press(LEFT).expect("step 2 of 3").press("b").expect(
            "step 1 "
        )
        terminal.press("p" + DOWN + DOWN + RIGHT + RIGHT + DOWN + RIGHT).expect("with return 1", "step 1 ")
        terminal.press(" ").expect("greedy policy").press(ESCAPE).expect("curves")
        terminal.press("?").expect("the agent", "more lines").press(ESCAPE).expect("curves")
        terminal.press("\x10").expect("Search").press(f"show sett{ENTER}").expect("epsilon_steps")


def test_the_mouse_picks_points_scrolls_and_can_be_turned_off():
    with Terminal() as terminal:
        terminal.expect("guided tour").click("new run").expect("cross slippery ice").press("cliff sars")
        terminal.expect(": cliff sars").click("cliffwalking sarsa").expect("cliffwalking-1", "paused")
        terminal.click("s step").expect("step 1 ", "In 36").click("25").expect("state 25", "true value")
        terminal.click("maximise").expect("put back").press(ESCAPE).expect("esc main")
        terminal.command("show settings").resize(80, 16).expect("more ↓").wheel_down(9).expect("seed", "more ↑")
        assert 1000 << 5 in terminal.screen.mode
        terminal.command("mouse off")
        eventually(lambda: terminal.read(0.1) >= 0 and 1000 << 5 not in terminal.screen.mode)
        terminal.command("mouse on").press("q").expect("To return")
        assert 1000 << 5 not in terminal.screen.mode


def test_the_screen_follows_what_the_console_does():
    with opened(env_args={"is_slippery": False}) as terminal:
        terminal.press(f":show settings{ENTER}").expect("epsilon_steps")
        terminal.press(f":break reward > 0{ENTER}train{ENTER}").expect("stopped at", "reward 1, the end")
        terminal.press(f"show settings{ENTER}").expect("epsilon_steps")
        terminal.press(f"new frozenlake sarsa{ENTER}").expect("sarsa", "curves")
        terminal.press(f"play{ENTER}").expect("agent plays").press(DOWN).expect("Step 1: ↓")


def test_the_console_keeps_text_as_text_and_survives_anything():
    with opened() as terminal:
        terminal.press(":").press(f"print('q[s] x[/] \\x1b[2J'){ENTER}").expect("q[s] x[/] \\x1b[2J", "world")
        terminal.press(f"print('y\\n' * 10**7){ENTER}").expect("left out")
        terminal.press(f"np.zeros((3000, 3000)){ENTER}").expect("shape=(3000, 3000)")
        terminal.press(f"while True: pass{ENTER}{ENTER}").expect("ctrl+c").press("\x03").expect("interrupted")
        terminal.press("\x1b[200~for i in (8, 9):\r    print(i * 111)\rstep 4\x1b[201~").expect("Steps 1 to 4")
        terminal.expect("888", "999")  # still in view after the statement that followed them
        terminal.press(f"q[0] = np.nan{ENTER}train{ENTER}").expect("is nan")
        terminal.press("session.break_wh\t").expect("session.break_when")
        terminal.press(f"\x15exit(){ENTER}").expect("To return")


STRAY_BYTES = [
    b"\x1b[M \x900",  # a mouse report
    b"\xff\xfe\xc3",
    b"\x1b[1;2:3u\x1b[99999999u\x1b[55296u\x1b[;;99999999999999999999u",
    b"\x1b[48;0;0;0;0t\x1b[<0;5;5M\x1b[48;99999;99999;1;1t",
    b"\x1b[200~\xe9\x00\x1b[201~",
    b"\x1b[O",  # the focus has left, and no word of its return
]
PALETTE, PAGE_UP = "\x10", "\x1b[5~"


def test_no_input_ends_the_app():
    Session("frozenlake", "q-learning").save("a")
    with Terminal() as terminal:
        terminal.child.expect_exact("\x1b[?2004h")  # keys are being read, and nothing is laid out yet
        terminal.press(PAGE_UP + ENTER + 3 * (PALETTE + DOWN + WHOLE_ESCAPE + PAGE_UP + WHOLE_ESCAPE * 2))
        terminal.expect("paused").press(b"".join(STRAY_BYTES)).press(":").press(b"".join(STRAY_BYTES))
        terminal.press(f"\x15print(6 * 7 * 101){ENTER}").expect("4242").press(f"exit(3){ENTER}").expect("To return")
        assert terminal.child.wait() == 3


@pytest.mark.parametrize("broken", ["keyboard.TolerantDriver.process_message", "picker.Picker.press"])
def test_a_crash_exits_with_1(broken):
    code = f"from rlterm.app import keyboard, picker; from rlterm.cli import main; {broken} = None; main()"
    with Terminal(command=[sys.executable, "-c", code]) as terminal:
        terminal.expect("guided tour").press("x").expect("TypeError")
        eventually(lambda: not terminal.read(0.1) and not terminal.child.isalive())
        assert terminal.child.exitstatus == 1


def test_an_idle_app_sends_nothing_and_resizing_refills_the_screen():
    with opened(COLUMNS="80", LINES="24") as terminal:
        terminal.press("s").expect("step 1 ").listen(1)
        assert terminal.listen(1) == 0
        for size in ((30, 8), (5, 3), (160, 50)):
            terminal.resize(*size).listen(0.3)
        lines = terminal.expect("latest steps", "? help").text.splitlines()
        assert lines[1].endswith("╮") and "help" in lines[-1]


@pytest.mark.parametrize("env", [{"LC_ALL": "C", "TERM": "xterm"}, {"NO_COLOR": "1"}])
def test_plain_terminals(env):
    with opened(**env) as terminal:
        terminal.press("t").expect("Trained", "success").press("c").expect("best")
        assert not re.search(rb"[34]8;[25];", terminal.received)
        assert terminal.received.isascii() == ("LC_ALL" in env)


def test_a_killed_host_is_reported_and_the_last_save_opens():
    with opened() as terminal:
        terminal.press("sss").expect("step 3 ").press(f":save{ENTER}").expect("Saved").press(ESCAPE)
        os.kill(wire.probe(places.path_for("a"))["pid"], signal.SIGKILL)
        terminal.expect("last save is intact").press("o").expect("Your sessions").press(ENTER).expect("step 3 ")


def test_a_new_run_leaves_the_training_one():
    rlterm("train", "taxi", "sarsa", "--steps", "1e13", "--detach", "--session", "busy")
    with Terminal("busy") as terminal:
        terminal.expect("training").command("new cliffwalking sarsa").expect("cliffwalking-1", "paused")
        terminal.press("s").expect("step 1 ").command("open busy").expect("training")


def test_the_tour_runs_to_its_end():
    with Terminal() as terminal:
        terminal.expect("guided tour").press(ENTER)
        for number in range(1, len(STOPS) + 1):
            terminal.expect(f"tour {number}/{len(STOPS)}")
            eventually(lambda: terminal.listen(0.2) >= 0 and "training" not in terminal.text.splitlines()[0])
            terminal.press(ENTER)
        terminal.expect("That is the tour", "env.step")


def test_the_front_ends_load_nothing_heavy():
    check = "import sys, rlterm.cli, rlterm.app.app, rlterm.repl.prompt; assert not {'numpy', 'numba', 'torch'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", check], check=True)
