"""The same features through the app, the REPL and the shell: seconds from the key press to the answer."""

import time

from benchmarks._timing import timed
from benchmarks.app import drain, until
from rlterm import Session
from tests.support import rlterm
from tests.terminal import Terminal

INPUTS = {
    "taxi": ("taxi", "sarsa", {"is_rainy": True}, 2_000_000),
    "1000x1000-lake": ("frozenlake", "q-learning", {"size": 1000}, 20_000_000),
    "pendulum": ("pendulum", "ppo", {}, 100_000),
    "seaquest": ("ALE/Seaquest-v5", "dqn", {}, 8000),
}
COMMANDS = "step", "show chart", "back", "doctor", "save", "evaluate 2", "fork"
NEXT_PROMPT = "\x1b[?2004h"


def in_app(name):
    with Terminal(name) as terminal:
        terminal.expect("paused").press(":step\r").expect("can undo", "unsaved")
        for number, command in enumerate(COMMANDS, 100):
            drain(terminal, 0.5)
            yield until(terminal.press(f"{command}\r{number}**3\r"), str(number**3))
        terminal.press("quit\r").expect("To return")


def in_repl(name):
    with Terminal("repl", name) as terminal:
        terminal.expect("paused").at_prompt().press("step\r").expect("reward").at_prompt()
        for command in COMMANDS:
            terminal.press(command).listen(0.5)
            yield until(terminal.press("\r"), NEXT_PROMPT)
            terminal.at_prompt()


def main():
    print("| Input | Through |", " | ".join(COMMANDS), "|")
    for name, (env, algo, env_args, steps) in INPUTS.items():
        session = Session(env, algo, 100, env_args)
        session.train(steps)
        session.doctor(), session.evaluate(1), session.back(), session.close()  # compiles
        for interface in (in_app, in_repl):
            copy = session.save(f"{name}-{interface.__name__}").stem
            print(f"| {name} | {interface.__name__} |", " | ".join(f"{each:.2f}" for each in interface(copy)), "|")
            time.sleep(2)
        session.save(name)
        for words in (["ls"], ["eval", name, "--episodes", 2], ["train", "--session", name, "--steps", 1]):
            print(f"  rlterm {words[0]}: {timed(lambda words=words: rlterm(*words), repeats=1)[0]:.2f}", flush=True)
