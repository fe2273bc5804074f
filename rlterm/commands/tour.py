"""The guided tour: real commands, one after another, each with a word on what to look for."""

from typing import NamedTuple

from rlterm.commands.table import command, recognise
from rlterm.commands.viewer import Viewer
from rlterm.core.figures import Note, Phrase
from rlterm.views import Line, Room, Shown, View, draw


class Stop(NamedTuple):
    sight: str
    line: str  # the command that moves on


STOPS = (
    Stop("First, a frozen lake and an agent that knows nothing.", "new frozenlake q-learning"),
    Stop("The agent (@) seeks G. Holes end the episode, and the ice is slippery.", "step"),
    Stop(
        "That was a real update, and with no reward yet it was all zeros. Set a trap for the first.", "break reward > 0"
    ),
    Stop("Training will stop on exactly that step.", "train"),
    Stop("The goal, and the first value in the table. Nothing here is final: undo it.", "back"),
    Stop("The value is gone. The same step will bring the same luck.", "step"),
    Stop("Now take the trap away.", "unbreak"),
    Stop("Let it learn for millions of steps.", "train"),
    Stop("Value has spread back from the goal, and the arrows are the policy. How good is it?", "evaluate"),
    Stop("No policy does much better on this ice. See it walk.", "watch"),
    Stop("It leans into walls to stay clear of holes. Everything is also Python.", "q[14]"),
    Stop(
        "Those are the four values beside the goal. Pixels take a network: here is a trained one.", "open example-pong"
    ),
    Stop("It learned from the screen and the score alone. It has the right paddle.", "watch"),
)
_FAREWELL = "That is the tour. `play` takes the paddle, `new pong-classic dqn` grows your own, `help` has the rest."


def _note(viewer: Viewer) -> Note:
    assert viewer.tour is not None
    sight, line = STOPS[viewer.tour]
    how: list[Phrase] = [" Enter runs " if viewer.kind == "app" else " Type ", (line, "warn")]
    return Note([[(f" tour {viewer.tour + 1}/{len(STOPS)} ", "marked"), f" {sight}", *how]])


@command("help", "[off]")
def tour(viewer: Viewer, off: str = "") -> Shown | None:
    """Five minutes, from the lake to Pong."""
    viewer.tour = None if off else 0
    return None if off or viewer.kind == "app" else View(_note(viewer))


def next_line(viewer: Viewer) -> str:
    return "" if viewer.tour is None else STOPS[viewer.tour].line


def follow_tour(viewer: Viewer, text: str) -> None:
    """Move on if the user did what the tour suggested, in any form."""
    if viewer.tour is None:
        return
    given, wanted = recognise(text), recognise(next_line(viewer))
    if (given and given[0]) is not (wanted and wanted[0]):
        return
    viewer.tour += 1
    if viewer.tour == len(STOPS):
        viewer.tour = None
        viewer.say(View(Note([(_FAREWELL, "accent")])))
    elif viewer.kind != "app":
        viewer.say(View(_note(viewer)))


def tour_banner(viewer: Viewer, room: Room) -> list[Line]:
    if viewer.tour is None or viewer.kind != "app":
        return []
    return [[(" ", ""), *line] for line in draw(_note(viewer), room.sized(room.width - 2, 2))]
