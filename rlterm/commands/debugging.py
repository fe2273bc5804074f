"""Commands that go back, stop, and ask why."""

from pathlib import Path

from rlterm.commands.table import command
from rlterm.commands.viewer import Comparing, Scrubbing, Viewer
from rlterm.core.errors import Error
from rlterm.core.figures import Note
from rlterm.core.settings import NO_END, whole
from rlterm.core.words import plural
from rlterm.session import Session
from rlterm.session.comparison import Comparison
from rlterm.store import places
from rlterm.store.manifest import read_manifest
from rlterm.views import Shown, View, message


@command("debug", "[N]", key="b")
def back(viewer: Viewer, count: int | None = None) -> Shown | None:
    """Undo N steps and their learning.

    In the timeline, `back` alone goes to the moment on show.
    """
    if count is None:
        mode = viewer.mode
        count = mode.timeline.steps_back(mode.index) if isinstance(mode, Scrubbing) else 1
    session = viewer.take_over()
    session.back(count)
    unit = session.unit
    return (
        None
        if viewer.kind == "app"
        else message(f"At {unit} {session.steps:,}; {plural(session.reach, unit)} more can be undone.")
    )


@command("debug", "[T]", key="l")
def timeline(viewer: Viewer, t: int | None = None) -> Shown | None:
    """Scrub through the latest episode.

    Each moment has its world, values, action and reward. T picks a step.
    """
    session = viewer.take_over()
    moments = session.timeline()
    last = int(session.agent.tape.now.t)
    index = len(moments) - 1 - last + whole("the step", last if t is None else t, last - len(moments) + 1, last)
    if viewer.kind == "script":
        return View(moments.figure(index))
    viewer.look_at(Scrubbing(moments, index, session.revision))
    return None


@command("debug", "N")
def scrub(viewer: Viewer, count: int) -> None:
    """Move N steps along the timeline, or -N."""
    if not isinstance(mode := viewer.mode, Scrubbing):
        raise Error("the timeline is not on show. Open it with `timeline`.")
    mode.move(whole("the number of steps", count, -NO_END))


def _breakpoints(viewer: Viewer) -> Shown:
    listed = [f"{number}  {text}" for number, text in enumerate(viewer.session.breakpoints, 1)]
    return View(Note(["Breakpoints:", *listed] if listed else ["No breakpoints."]))


@command("debug", "[CONDITION]")
def break_(viewer: Viewer, condition: str = "") -> Shown:
    """Stop on the step where a condition holds.

    As in `break reward > 0`. Alone, it lists the conditions.
    """
    if condition:
        viewer.session.break_when(condition)
    return _breakpoints(viewer)


@command("debug", "[N]")
def unbreak(viewer: Viewer, number: int | None = None) -> Shown:
    """Remove breakpoint N, or all of them."""
    viewer.session.unbreak(number)
    return _breakpoints(viewer)


@command("debug", key="d")
def doctor(viewer: Viewer) -> Shown:
    """Say what is wrong, and how to fix it."""
    return viewer.session.doctor()


@command("debug", "[RULE]")
def check(viewer: Viewer, rule: str = "q-learning") -> Shown:
    """Test your own agent's update rule.

    RULE is q-learning, sarsa, expected-sarsa, n-step-sarsa, double-q-learning, dyna-q or dqn. A fresh copy of the
    agent learns from made-up transitions, and the first update that differs is shown.
    A script then ends with status 1.
    """
    result = viewer.session.check(rule)
    if not result:
        viewer.say(result)
        raise Error(f"{result.name} is not {result.rule}.")
    return result


@command("debug", "A [B ...]")
def compare(viewer: Viewer, first: str, *others: str) -> Shown | None:
    """Compare curves, settings and policies.

    With one name, the other run is this one. Add `trust` for runs of another agent file than this run's.
    """
    workspace, names = viewer.workspace, [str(name) for name in (first, *others) if name != "trust"]
    paths = [places.existing(name) for name in names]
    if len(paths) == 1:
        paths.insert(0, workspace.path if viewer.session else Path())
    runs: dict[str, Session] = {}
    for path in dict.fromkeys(paths):
        if workspace.current and path == workspace.path:
            runs[path.stem] = workspace.current
            continue
        workspace.have_saved(path)
        saved, ours = read_manifest(path), workspace.current
        known = ours is not None and (saved["env"], saved["algo"]) == (ours.task.name, ours.algo)
        runs[str(path) if path.stem in runs else path.stem] = Session.open(path, known or "trust" in others)
    if len(runs) < 2:
        raise Error("give two different runs to compare.")
    if viewer.kind != "app" or workspace.current is None:
        return Comparison(runs)
    viewer.look_at(Comparing(Comparison(runs).screen(), workspace.current.agent))
    return None
