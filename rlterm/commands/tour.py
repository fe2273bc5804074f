"""The guided tour: real commands, one after another, each with a word on what to look for."""

from collections.abc import Callable
from typing import NamedTuple

from rlterm.commands.table import command, recognise
from rlterm.commands.viewer import Playing, Viewer
from rlterm.core.figures import Note, Phrase
from rlterm.session import Script, Session
from rlterm.views import Line, Room, Shown, View, draw

_LAKE, _PONG, _SCRIPT = "new frozenlake q-learning", "open example-pong", "run example"

# The lines that begin a part of the tour, and how to know the run that each one starts.
_STARTS: dict[str, Callable[[Session], bool]] = {
    _LAKE: lambda run: (run.task.name, run.algo, run.task.states) == ("frozenlake", "q-learning", 16),
    _PONG: lambda run: run.task.name.startswith("pong") and run.steps > 100_000,
    _SCRIPT: lambda run: isinstance(run, Script),
}


class Stop(NamedTuple):
    sight: str
    line: str  # the command that moves on
    holds: Callable[[Session], object] | None = None  # whether the run is as the words say
    watching: bool = False  # whether they are of a game, and not of the main screen


def _blank(run: Session) -> bool:
    return not run.q.any()


def _first_value(run: Session) -> bool:
    return bool((run.q != 0).sum() == 1 and run.why().reward)


def _trained(run: Session) -> bool:
    return bool(run.steps >= run.settings.budget and run.v[0] > 0)


STOPS = (
    Stop("First, a frozen lake and an agent that knows nothing.", _LAKE),
    Stop(
        "The agent (@) seeks the goal on slippery ice. Q(s,a) is the reward it expects from action a in state s. "
        "All are 0.",
        "step",
        lambda run: not run.steps and _blank(run),
    ),
    Stop(
        "A real update. α, the step size, is how far Q moves toward its target. With no reward yet, it is all zeros.",
        "break reward > 0",
        lambda run: run.steps and _blank(run),
    ),
    Stop(
        "Training will stop on the first reward. ε (epsilon) is the chance of a random move: it explores until then.",
        "train",
        lambda run: _blank(run) and run.breakpoints == ("reward > 0",),
    ),
    Stop(
        "The goal, and the first value. δ is the error, the target minus the old Q. Nothing here is final: undo it.",
        "back",
        _first_value,
    ),
    Stop("The value is gone. The same step will bring the same luck.", "step", _blank),
    Stop("There it is again. Now take the breakpoint away.", "unbreak", _first_value),
    Stop("Let it learn for millions of steps.", "train", lambda run: not run.breakpoints),
    Stop(
        "Value has spread back from the goal, less γ, the discount, for each step away. The arrows are the policy. "
        "How good is it?",
        "evaluate",
        _trained,
    ),
    Stop("Compare its score with the best possible on this ice. Then see it walk.", "watch", _trained),
    Stop("It leans into walls to stay clear of holes. Everything is also Python.", "q[14]", _trained, watching=True),
    Stop("Those are the four values of state 14. Pixels take a network: here is a trained one.", _PONG),
    Stop("It learned from the screen and the score alone. It has the right paddle.", "watch", lambda run: True),
    Stop(
        "Your own training script can be stepped too, unchanged: `rlterm run train.py`. Here is a small one.", _SCRIPT
    ),
    Stop(
        "It waits at its first env step. A step shows its own line, and what that changed.",
        "step",
        lambda run: not run.steps,
    ),
)
_FAREWELL = "That is the tour. `new` starts a run, `run FILE` debugs your script, and `help` has the rest."
_ASTRAY = "This is no longer the run that the tour was showing. Explore as you like, or pick the tour up again."


def _stop(viewer: Viewer) -> Stop:
    """The present stop, or if the screen is not the one that it describes, the way back to one that is."""
    assert viewer.tour is not None
    stop, run, in_app = STOPS[viewer.tour], viewer.workspace.current, viewer.kind == "app"
    if stop.holds is None:
        return stop
    start = [each.line for each in STOPS[: viewer.tour] if each.line in _STARTS][-1]
    ours = run and _STARTS[start](run)
    if ours and viewer.workspace.job:
        return Stop("It is training.", "wait")
    if not (run and ours and stop.holds(run)):
        return Stop(_ASTRAY, start)
    is_new = viewer.task is not run.task  # what was on show went with the last run
    if in_app and stop.watching and not isinstance(viewer.mode, Playing):
        return Stop("The tour goes on with the agent's walk.", "watch")
    if in_app and not (stop.watching or is_new) and (viewer.mode or viewer.maximised or viewer.cursor):
        return Stop("The tour goes on at the main screen.", "show")
    return stop


def _note(viewer: Viewer, stop: Stop) -> Note:
    assert viewer.tour is not None
    how: list[Phrase] = [" Enter: " if viewer.kind == "app" else " Type ", (stop.line, "warn")]
    return Note([[(f" tour {viewer.tour + 1}/{len(STOPS)} ", "marked"), f" {stop.sight}", *how]])


@command("help", "[off]")
def tour(viewer: Viewer, off: str = "") -> Shown | None:
    """Five minutes, from the lake to Pong."""
    viewer.tour, viewer.tour_line = None if off else 0, ""
    return None if off or viewer.kind == "app" else View(_note(viewer, STOPS[0]))


def next_line(viewer: Viewer) -> str:
    return "" if viewer.tour is None else _stop(viewer).line


def follow_tour(viewer: Viewer, text: str) -> None:
    """Move on if the user did what the tour suggested, in any form."""
    if viewer.tour is None:
        return
    suggested, given = viewer.tour_line or STOPS[viewer.tour].line, recognise(text)
    wanted = recognise(suggested)
    followed = (given and given[0]) is (wanted and wanted[0])
    if followed and suggested in _STARTS:
        viewer.tour = [stop.line for stop in STOPS].index(suggested) + 1
    elif followed and suggested == STOPS[viewer.tour].line:
        viewer.tour += 1
    if viewer.tour == len(STOPS):
        viewer.tour = None
        viewer.say(View(Note([(_FAREWELL, "accent")])))
        return
    viewer.tour_line = (stop := _stop(viewer)).line
    if viewer.kind != "app" and (followed or stop.line != suggested):
        viewer.say(View(_note(viewer, stop)))


def tour_banner(viewer: Viewer, room: Room) -> list[Line]:
    if viewer.tour is None or viewer.kind != "app":
        return []
    viewer.tour_line = (stop := _stop(viewer)).line
    return [[(" ", ""), *line] for line in draw(_note(viewer, stop), room.sized(room.width - 2, 2))]
