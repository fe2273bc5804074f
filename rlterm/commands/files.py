"""Commands that start, open, copy and save sessions."""

import os
import shlex
from pathlib import Path
from typing import Any

from rlterm.commands.table import command
from rlterm.commands.viewer import Redirect, Viewer
from rlterm.core.errors import Error, find, spelling
from rlterm.core.figures import Note
from rlterm.session import Session
from rlterm.session.setup import split_env_args
from rlterm.store import lock, places
from rlterm.views import Shown, View, message


def make_room(viewer: Viewer, *words: object, may_end_script: bool = False) -> None:
    """A session that is training, holds a waiting script or has other viewers keeps this host. The viewer moves on."""
    workspace = viewer.workspace
    if workspace.job or workspace.shared() or (workspace.must_stay and not may_end_script):
        if not viewer.may_leave:
            raise Error(f"{workspace.path.stem} is in use. `wait` or `pause` first, or give this as a line of its own.")
        if workspace.must_stay and not workspace.job:
            name = shlex.quote(workspace.path.stem)
            viewer.say(message(f"{name} keeps its script waiting, until `rlterm stop {name}`.", "dim"))
        raise Redirect(text=shlex.join(map(str, words)))


def require_unused(name: str | None) -> None:
    if name is not None and os.path.exists(places.path_for(name)):  # noqa: PTH110
        raise Error(f"there is already a session named {name}. Open it, or choose another name.")


def _flag(given: object, word: str) -> bool:
    return bool(find(given, [word], "word")) if isinstance(given, str) else bool(given)


@command("sessions", "ENV ALGO [name=value ...]")
def new(viewer: Viewer, env: str, algo: str, /, **settings: Any) -> Shown:
    """Start a run.

    Settings go to the agent, or with `env.` before them to the environment.
    `seed=3` seeds it and `name=mine` names it. ENV and ALGO may be your own, as `file.py:Class`.
    """
    given = settings.pop("env_args", None) or {}
    settings |= {f"env.{key}": value for key, value in given.items()}
    make_room(viewer, "new", env, algo, *(f"{key}={value}" for key, value in settings.items()))
    name, seed = settings.pop("name", None), settings.pop("seed", 0)
    require_unused(name)
    env_args, settings = split_env_args(settings)
    session, workspace = Session(env, algo, seed, env_args, **settings), viewer.workspace
    workspace.take(session, *workspace.reserve(name, session.task.name.rpartition(":")[2].rpartition("/")[2]))
    gamma = f", gamma {session.settings.gamma:g}" if hasattr(session.settings, "gamma") else ""
    facts = session.task.facts().replace(" · ", ", ")
    told = f"{workspace.path.stem}: {Path(session.algo).name} on {session.task.title}{facts and ', '}{facts}{gamma}"
    return View(Note([told, *((notice, "dim") for notice in session.notices)]))


@command("sessions", "NAME [trust]")
def open_(viewer: Viewer, name: str, trust: object = False) -> Shown:
    """Open a session, or attach if it is live.

    Give its name or path. An example opens as a copy.
    A session made with someone's own agent or env runs their file, so it opens only with `trust`.
    """
    workspace, trusted = viewer.workspace, _flag(trust, "trust")
    path = places.path_for(name)
    if not (path == workspace.path or lock.is_held(path)):  # a live session's file may have been deleted
        path = places.existing(name)
    if workspace.current and path == workspace.path:
        stopped = f"\nTraining paused: {workspace.job_error}" * bool(workspace.job_error)
        return message(f"{path.stem} is the open session.{stopped}")
    make_room(viewer, "open", path, *["trust"] * trusted)
    if places.is_example(path) or path.suffix != places.SUFFIX or not os.access(path.parent, os.W_OK):
        workspace.have_saved(path)
        session = Session.open(path, trusted)
        workspace.take(session, *workspace.reserve(None, path.name.partition(".")[0]))
        workspace.treat_as("copy")
        told = f"Opened a copy of {path.stem} as {workspace.path.stem} (kept if you change or save it)"
    else:
        try:
            held = lock.acquire(path, patience=0)
        except lock.BusyError as busy:
            if viewer.may_leave and not busy.elsewhere:
                raise Redirect(str(path), shlex.join(["open", str(path), *["trust"] * trusted])) from None
            raise
        try:
            session = Session.open(path, trusted)
        except BaseException:
            held.release()
            raise
        workspace.take(session, path, held, save=False)
        told = f"Opened {path.stem}"
    return message(f"{told}, at {session.unit} {session.steps:,}. {session.on_resuming()}".rstrip())


@command("sessions", "[NAME] [overwrite]")
def save(viewer: Viewer, name: str | None = None, overwrite: object = False) -> Shown:
    """Save now, or under a new name.

    With a name, the run carries on under that name.
    Sessions also save themselves each minute, on pausing and on closing.
    """
    if isinstance(name, str) and spelling(name) in ("overwrite", "overwrite=true"):
        name, overwrite = str(overwrite) if overwrite else None, True
    workspace, replace = viewer.workspace, _flag(overwrite, "overwrite")
    if name is None or places.path_for(name) == workspace.path:
        workspace.save(replace)
    else:
        workspace.autosave()
        workspace.take(viewer.session, *workspace.reserve(name, ""), overwrite=replace)
    return message(f"Saved {workspace.path}")


@command("sessions")
def ls(viewer: Viewer) -> Shown | None:
    """List your sessions."""
    return viewer.workspace.listing()


@command("debug", "[NAME]")
def fork(viewer: Viewer, name: str | None = None) -> Shown:
    """Copy the whole run, and move to the copy.

    The original stays as it is, training if it was.
    """
    require_unused(name)
    workspace, original = viewer.workspace, viewer.workspace.path.stem
    if workspace.is_still("copy"):
        workspace.save()
    twin = viewer.session.fork()
    path, held = workspace.reserve(name, original)
    try:
        make_room(viewer, "open", path, "trust")
    except BaseException as leaving:
        try:
            if isinstance(leaving, Redirect):
                twin.save(path)
        finally:
            twin.close()
            held.release()
        raise
    workspace.take(twin, path, held)
    return message(f"Now in {path.stem}, a copy of {original} at {twin.unit} {twin.steps:,}.")


@command("sessions", "FILE [WHAT] [overwrite]")
def export(viewer: Viewer, file: str, *words: str, overwrite: bool = False) -> Shown:
    """Write a file, as its ending says.

    .csv and .json hold the curves, or the table WHAT (q, v, visits, w). .npz holds every array, .safetensors the
    weights, .gif an episode, .svg the screen or the panel WHAT, .tensorboard a log folder, .rlterm the run
    without its replay.
    """
    what = next((word for word in words if word != "overwrite"), "")
    return message(f"Wrote {viewer.session.export(file, what, overwrite or 'overwrite' in words)}")
