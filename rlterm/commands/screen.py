"""What a viewer sees, in each of its modes."""

import time
from typing import Any

from rlterm.commands import keymap, status
from rlterm.commands.tour import tour_banner
from rlterm.commands.viewer import FRAME_SECONDS, Panel, Playing, Scrubbing, Viewer
from rlterm.core.errors import Error
from rlterm.core.figures import Dashboard, Figure, Note, Phrase
from rlterm.core.usercode import user_traceback
from rlterm.core.words import number
from rlterm.session import Session
from rlterm.views import Line, Room, draw, message
from rlterm.views.layout import boxed

_TRAINING_FRAME = 0.1
_TRAINING_PICTURE = 0.2  # learning from pixels leaves no core free to draw on


def frame(viewer: Viewer, room: Room, with_palette: bool) -> dict[str, Any]:
    """All that a front end paints."""
    banner = tour_banner(viewer, room)
    parts: dict[str, Any] = {"body": _body(viewer, room.sized(room.width, room.height - len(banner))) + banner}
    parts |= {"header": status.header(viewer, room.width), "keys": keymap.keys(viewer)}
    if with_palette:
        parts["palette"] = keymap.palette(viewer)
    if viewer.kind != "app" and viewer.workspace.current:
        parts["progress"] = status.progress(viewer, room.width)
    return parts


def seconds_to_frame(viewer: Viewer, last_frame: float) -> float | None:
    """How soon the screen changes by itself, if it does."""
    session = viewer.workspace.current
    gap = _TRAINING_PICTURE if session and session.task.gives_pixels else _TRAINING_FRAME
    due = [last_frame + gap] if viewer.workspace.job or viewer.busy else []
    if isinstance(viewer.mode, Playing) and viewer.mode.moving:
        due.append(max(viewer.mode.due, last_frame + FRAME_SECONDS))
    return min(due) - time.monotonic() if due else None


def _game(playing: Playing) -> Figure:
    game = playing.game
    who = "your turn" if playing.by_user else game.policy.label
    lines: list[Phrase] = [(who, "strong"), f"{number(playing.speed)} steps/s" * playing.moving, ""]
    lines.append((game.summary(), "accent" if game.ending else ""))
    if playing.by_user and not playing.moving and (game.ending or not game.t):
        lines.append(("Press a key to start.", "dim"))
    if game.returns:
        lines.append((f"Mean of {len(game.returns)}: {number(sum(game.returns) / len(game.returns))}", "dim"))
    return Dashboard([game.scene(), game.bars(), Note(lines, title="play" if playing.by_user else "watch")])


def _figure(viewer: Viewer, session: Session) -> Figure:
    mode = viewer.mode
    if isinstance(mode, Scrubbing) and (mode.revision != session.revision or mode.timeline.agent is not session.agent):
        viewer.look_at(mode := None)
    if isinstance(mode, Playing) and mode.game.agent is not session.agent:
        viewer.look_at(mode := None)
    if isinstance(mode, Panel) and mode.task is not session.task:
        viewer.look_at(mode := None)
    if isinstance(mode, Playing):
        mode.catch_up()
        return _game(mode)
    if isinstance(mode, Scrubbing):
        return mode.timeline.figure(mode.index)
    return (session.show(mode.name, *mode.args) if isinstance(mode, Panel) else session.show()).figure()


def _body(viewer: Viewer, room: Room) -> list[Line]:
    if room.height < 3:
        return []
    room = room._replace(pan=viewer.pan, zoomed=viewer.zoomed)
    figure: Figure = Note(["Press o to choose a session, or : and type", ("new frozenlake q-learning", "cool")], True)
    try:
        if viewer.workspace.current:
            figure = _figure(viewer, viewer.workspace.current)
        return draw(figure, room) if isinstance(figure, Dashboard) else boxed(figure, room)
    except Exception as error:  # a panel that cannot be drawn must not cost the session
        viewer.look_at(None)
        return boxed(message(str(error) if isinstance(error, Error) else user_traceback(error), "bad").figure(), room)
