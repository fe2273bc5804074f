"""Commands that make the agent learn."""

import time
from typing import Any

from rlterm.commands.table import command
from rlterm.commands.viewer import Playing, Viewer
from rlterm.core.errors import Error
from rlterm.core.figures import Note, Stack
from rlterm.core.words import duration, plural
from rlterm.session.training import Training
from rlterm.views import Shown, View, message


@command("learn", "[N]", key="s")
def step(viewer: Viewer, count: int = 1) -> Shown:
    """Take N steps and explain each update."""
    return viewer.take_over().step(count)


@command("learn", key="m")
def move(viewer: Viewer) -> Shown:
    """Finish a search, and make its move."""
    return viewer.take_over().move()


@command("learn", key="e")
def episode(viewer: Viewer) -> Shown:
    """Step to the end of the episode or sweep."""
    return viewer.take_over().episode()


@command("learn", "ACTION")
def act(viewer: Viewer, action: str, *more: str) -> Shown | None:
    """Take a step with your own action.

    Give its name or number, or the numbers of a continuous one. The agent learns from it.
    During `play` it moves in that game instead, and nothing is learned.
    """
    playing, action = viewer.mode, " ".join((action, *more))
    if not isinstance(playing, Playing):
        return viewer.take_over().act(action)
    if not playing.moving:
        playing.due = time.monotonic()
    playing.by_user, playing.pressed, playing.pressed_at = (
        True,
        playing.game.task.actions.parse(action),
        time.monotonic(),
    )
    if viewer.kind == "script" or not playing.moving:
        playing.game.move(playing.pressed)
    game = playing.game
    return View(Stack([game.scene(), Note([game.summary()])])) if viewer.kind == "script" else None


@command("learn", "[STEPS] [episodes=N] [seconds=T]", key="t")
def train(
    viewer: Viewer, steps: int | None = None, *, episodes: int | None = None, seconds: float | None = None
) -> Shown | None:
    """Train in the background.

    It takes the default budget, or STEPS more, or N episodes, or T seconds.
    Training goes on when you leave or the connection drops.
    """
    workspace, session = viewer.workspace, viewer.session
    job = Training(session, steps, seconds, episodes)
    session.require_sound()  # refuse now, rather than later, a table that holds a NaN
    workspace.job, workspace.job_error = job, ""
    if viewer.kind == "app":
        return None
    amount = plural(job.goal - session.steps, session.unit) if seconds is None else duration(seconds)
    if episodes is not None:
        amount = plural(episodes, session.agent.layout.lap)
    if job.is_open_ended:
        return message("Training to the end.")
    return message(
        "Training until it converges."
        if session.agent.parts().settles and not (steps or seconds or episodes)
        else f"Training for {amount}."
    )


@command("learn")
def pause(viewer: Viewer) -> Shown:
    """Stop training, and save."""
    viewer.workspace.pause()
    return message(f"Paused at {viewer.session.unit} {viewer.session.steps:,}.")


@command("learn")
def wait(viewer: Viewer) -> Shown | None:
    """Wait until training is over."""
    workspace, viewer.waiting = viewer.workspace, True
    try:
        while workspace.job:
            workspace.serve(train=True)
    finally:
        viewer.waiting = False
        viewer.session.expect_edits()
    if workspace.job_error:
        raise Error(workspace.job_error)
    return workspace.last_job


@command("learn", "name=value ...")
def tune(viewer: Viewer, /, **settings: Any) -> Shown:
    """Change settings from this step on.

    The curves mark the change.
    """
    session, before = viewer.session, viewer.session.settings.values()
    if not settings:
        return session.show("settings")
    if any(name.startswith("env.") for name in settings) and "env" not in session.variables:
        raise Error("the environment cannot change during a run. Start a `new` one.")
    made = len(session.changes)
    session.tune(**settings)
    changes = [
        f"{name} {f'{before.get(name)} ' * (new != before.get(name, new))}→ {new}"
        for _, values in session.changes[made:]
        for name, new in values.items()
    ]
    return message(", ".join(changes) or "Nothing changed.")


@command("learn", "[N] [latest]", key="v")
def evaluate(viewer: Viewer, episodes: int | None = None, latest: object = False) -> Shown:
    """Score the policy in the real env.

    It plays N episodes in Gymnasium, and learns nothing.
    An agent that keeps its best weights plays those, unless you add `latest`.
    """
    if episodes == "latest":  # type: ignore[comparison-overlap]
        episodes, latest = None, True
    total = episodes or viewer.session.task.episodes

    def progress(done: int) -> None:
        viewer.busy = f"evaluating {done}/{total}"
        viewer.workspace.serve(train=False)

    return viewer.session.evaluate(episodes, bool(latest), progress=progress)
