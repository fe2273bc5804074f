"""What the picker offers. Which algorithms fit which tasks is told here, because making a task takes NumPy."""

import importlib.util
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlterm import catalog
from rlterm.app.menu import Choice
from rlterm.core.words import brief
from rlterm.link.listing import describe
from rlterm.store import places

_LISTED_FIRST, _MOST_LISTED = 4, 100

# Each kind of task, with a line on each task of that kind.
ENVS = {
    "model": {
        "frozenlake": "cross slippery ice",
        "frozenlake8x8": "a larger lake",
        "cliffwalking": "walk beside a cliff",
        "taxi": "fetch and deliver a rider",
        "gridworld": "5x5 with two jumps, or your map",
        "small-gridworld": "4x4, and each step costs 1",
        "windy": "a grid with a crosswind",
        "maze": "Dyna's maze",
        "bandit": "ten arms of unknown worth",
        "gambler": "bet on a coin to reach $100",
        "car-rental": "move cars between two lots",
        "random-walk": "a line with an end on each side",
        "max-bias": "noise that fools a maximum",
        "baird": "where off-policy TD diverges",
        "short-corridor": "where a random policy is best",
    },
    "states": {
        "blackjack": "hit or stick",
        "tiger": "listen, then open a door",
        "rocksample": "sense rocks, and take the good",
        "foggy-lake": "a lake that is hard to see",
    },
    "vectors": {
        "cartpole": "balance a pole",
        "mountaincar": "rock a car up a hill",
        "acrobot": "swing two links up",
        "lunarlander": "land between the flags",
    },
    "continuous": {"pendulum": "swing up, with any torque"},
    "pixels": {
        "pong-classic": "Pong as in the DQN papers",
        "pong": "Pong with sticky actions",
        "flickering-pong": "Pong with half its frames blank",
        "montezuma": "Atari, with rare rewards",
    },
}

# The kinds that algorithms fit beyond their own tasks, by how their sources begin. The last match counts.
_FITS = {
    "": "",
    "planning.": "model",
    "tabular.": "model states",
    "linear.": "model states vectors",
    "linear.semi_gradient_dp": "model",
    "deep.": "model states vectors pixels",
    "deep.ppo": "model states vectors pixels continuous",
    "search.go_explore": "pixels",
}


def _games() -> dict[str, str]:
    """ALE's, by the names of its files."""
    spec = importlib.util.find_spec("ale_py")
    roms = sorted(Path(spec.origin).parent.glob("roms/*.bin")) if spec and spec.origin else []
    left_out = ("pong", "montezuma_revenge", "combat", "joust", "maze_craze", "warlords")  # or for two players only
    return {rom.stem.replace("_", "-"): "an Atari game" for rom in roms if rom.stem not in left_out}


def runs() -> Iterator[tuple[str, str, str]]:
    """Each task with its line and each algorithm that fits it, those at home there first."""
    fits = {
        name: [kinds for start, kinds in _FITS.items() if entry.source.startswith(start)][-1].split()
        for name, entry in catalog.ALGORITHMS.items()
    }
    tasks = [(kind, *task) for kind, each in ENVS.items() for task in each.items()]
    known = {env for _, env, _ in tasks}
    for kind, env, line in tasks + [("pixels", *game) for game in _games().items() if game[0] not in known]:
        at_home = [name for name, entry in catalog.ALGORITHMS.items() if env in entry.envs]
        yield from (
            (env, line, name) for name in dict.fromkeys(at_home + [name for name in fits if kind in fits[name]])
        )


def _run(heading: str, env: str, algo: str) -> Choice:
    return Choice(heading, f"{env} {algo}", catalog.ALGORITHMS[algo].summary, f"new {env} {algo}")


def _session(heading: str, name: str, entry: dict[str, Any], then: str = "") -> Choice:
    detail = entry.get("error") or f"{entry['status']:<9}{entry['env']}  {entry['algo']}  {brief(entry['steps'])} steps"
    return Choice(heading, name, str(detail), shlex.join(["open", name]) + then)


def choices(everything: bool) -> list[Choice]:
    if everything:
        return [_run(f"{env}: {line}", env, algo) for env, line, algo in runs()]
    paths = list(places.saved().items())[:_MOST_LISTED]
    saved = [_session("Your sessions", name, describe(path)) for name, path in paths]
    saved.sort(key=lambda choice: choice.detail.startswith("saved"))
    tour = Choice("Start", "the guided tour", "five minutes, from a first step to Pong", "tour")
    examples = [
        _session("Trained examples", name, describe(path) | {"status": "example"}, "\nwatch")
        for name, path in places.examples().items()
    ]
    older = [choice._replace(heading="More of your sessions") for choice in saved[_LISTED_FIRST:]]
    return [*saved[:_LISTED_FIRST], tour, *(_run("Start", *pair) for pair in catalog.SHOWCASE), *examples, *older]
