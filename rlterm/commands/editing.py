"""Changing the map under an agent that keeps what it has learned, and seeing its values follow."""

import time
from typing import Any

import numpy as np

from rlterm.commands import scenes
from rlterm.commands.table import command
from rlterm.commands.viewer import Viewer
from rlterm.core.errors import Error
from rlterm.core.figures import Board, Cell, Field
from rlterm.core.settings import real, whole
from rlterm.core.words import brief
from rlterm.envs.truth import live_states
from rlterm.session import Script, Session
from rlterm.session.training import Training
from rlterm.views import Shown, message

CELLS = {"#": "wall", ".": "floor", "G": "goal", "H": "hole", "C": "cliff", "S": "start"}
_QUICKENING = 0.15  # of the pace of `flow`, for each sweep or episode
_MOST_AT_ONCE = 2000  # steps


def can_edit(viewer: Viewer) -> bool:
    return hasattr(viewer.session.task, "edited") and not isinstance(viewer.session, Script)


def _pointed_at(viewer: Viewer, shape: Cell) -> Cell:
    panes, focus = scenes.panes(viewer)
    figure = panes[focus or 0].figure
    cells = figure.tiles if isinstance(figure, Board) else figure.values if isinstance(figure, Field) else np.zeros(0)
    if viewer.cursor and cells.shape[:2] == shape:
        return viewer.cursor[1:]
    raise Error("put the cursor on a cell of the map, or give the state's number, as in `edit wall 7`.")


@command("debug", "CELL [STATE]")
def edit(viewer: Viewer, cell: str, state: int | None = None) -> Shown:
    """Change a cell of the map, and keep the values.

    CELL is wall, floor, goal, hole, cliff, start, or a number for an exit that pays it. It goes under the cursor, or
    at STATE. The run is saved as it was, and a new one begins on the new map with the same settings and values.
    """
    workspace, old = viewer.workspace, viewer.session
    task: Any = old.task_now
    if not can_edit(viewer):
        raise Error(f"{old.task.title} has no map to edit. Lakes have, and gridworlds such as `maze` and `windy`.")
    if workspace.shared():
        raise Error("another terminal is looking at this session. `fork` it, and edit the copy.")
    shape = task.grid(0).shape
    place = _pointed_at(viewer, shape) if state is None else divmod(whole("STATE", state, 0, task.states - 1), shape[1])
    text = next((sign for sign, word in CELLS.items() if word == str(cell).lower()), str(cell))
    new = Session(old.task.name, old.algo, old.seed, task.edited(place, text).args, **old.settings.values())
    kept = "with the values so far" if _carry_over(old, new) else "afresh, since this agent's values cannot be copied"
    workspace.pause()
    workspace.take_draft(new, f"{workspace.path.stem.partition('-edited')[0]}-edited")
    viewer.task = new.task
    return message(f"Now in {workspace.path.stem}, {kept}. `flow` (f) trains slowly enough to watch.")


class Flow(Training):
    """Training by one sweep or episode at a time, at a pace that slowly rises."""

    def __init__(self, session: Session, pace: float) -> None:
        super().__init__(session)
        self._run, self._pace, self._due = session, pace, time.monotonic()

    def run(self, seconds: float) -> None:
        if (wait := self._due - time.monotonic()) > 0:
            time.sleep(min(wait, seconds))
            return
        run, start = self._run, time.monotonic()
        steps, laps = run.steps, run.episodes
        most = min(self.goal - steps, _MOST_AT_ONCE)
        self.ending = run.advance(most, episodes=laps + max(1, int(self._pace * seconds)))
        self.steps, self.seconds = self.steps + run.steps - steps, self.seconds + time.monotonic() - start
        self._due = start + (run.episodes - laps) / self._pace
        self._pace += (run.episodes - laps) * _QUICKENING

    def progress(self) -> str:
        return f"{brief(self._pace, 2)} {self._run.agent.layout.lap}s/s"


@command("learn", "[SPEED]", key="f")
def flow(viewer: Viewer, speed: float = 4) -> None:
    """Train slowly enough to see values spread.

    It begins at SPEED sweeps or episodes a second, and gathers pace. `pause` stops it.
    """
    if not viewer.session.task.states:
        raise Error("`flow` is for tasks with a table of states. Use `train`.")
    job = Flow(viewer.take_over(), real("the speed", speed, 0.1, 10_000))
    viewer.session.require_sound()
    viewer.workspace.job, viewer.workspace.job_error = job, ""


def _carry_over(old: Session, new: Session) -> bool:
    """Whether there was anything to copy. States that either map closes keep their first values."""
    learned, fresh = old.agent.parts().parameters(), new.agent.parts().parameters()
    shared = [name for name, array in fresh.items() if name in learned and learned[name].shape == array.shape]
    live = np.intersect1d(live_states(old.task_now), live_states(new.task))
    for name in shared:
        rows = live if fresh[name].shape[:1] == (new.task.states,) and new.net is None else ...
        fresh[name][rows] = learned[name][rows]
    new.notice_edits()
    return bool(shared)
