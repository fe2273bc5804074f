"""A frame: all that a front end paints, and how soon the next is due."""

import time
from typing import Any

from rlterm.commands import keymap, scenes, status
from rlterm.commands.tour import tour_banner
from rlterm.commands.viewer import FRAME_SECONDS, Playing, Viewer
from rlterm.core.errors import Error
from rlterm.core.usercode import user_traceback
from rlterm.views import Line, Room, message
from rlterm.views.layout import boxed
from rlterm.views.panes import compose

_TRAINING_FRAME = 0.1
_TRAINING_PICTURE = 0.2  # learning from pixels leaves no core free to draw on
_DRAWING_SHARE = 0.05  # of the time, while training
_LONGEST_GAP = 1.0


def frame(viewer: Viewer, room: Room, with_palette: bool) -> dict[str, Any]:
    start, banner = time.thread_time(), tour_banner(viewer, room)
    parts: dict[str, Any] = {"body": _body(viewer, room.sized(room.width, room.height - len(banner))) + banner}
    parts |= {"header": status.header(viewer, room.width), "keys": keymap.keys(viewer), "mouse": viewer.mouse}
    if with_palette:
        parts["palette"] = keymap.palette(viewer)
    if viewer.kind != "app" and viewer.workspace.current:
        parts["progress"] = status.progress(viewer, room.width)
    viewer.frame_cost = min(time.thread_time() - start, 2 * viewer.frame_cost + 0.005)  # a first drawing may compile
    return parts


def seconds_to_frame(viewer: Viewer, last_frame: float) -> float | None:
    """How soon the screen changes by itself, if it does."""
    session = viewer.workspace.current
    gap = _TRAINING_PICTURE if session and session.task.gives_pixels else _TRAINING_FRAME
    gap = min(max(gap, viewer.frame_cost / _DRAWING_SHARE), _LONGEST_GAP)
    due = [last_frame + gap] if viewer.workspace.job or viewer.busy else []
    if isinstance(viewer.mode, Playing) and viewer.mode.moving:
        due.append(max(viewer.mode.due, last_frame + FRAME_SECONDS))
    return min(due) - time.monotonic() if due else None


def _body(viewer: Viewer, room: Room) -> list[Line]:
    if room.height < 3:
        return []
    viewer.screen = room
    try:
        if isinstance(viewer.mode, Playing) and viewer.mode.game.agent is viewer.session.agent:
            viewer.mode.catch_up()
        panes, focus = scenes.panes(viewer)
        return compose(panes, viewer.viewport, focus)
    except Exception as error:  # a panel that cannot be drawn must not cost the session
        viewer.look_at(None)
        return boxed(message(str(error) if isinstance(error, Error) else user_traceback(error), "bad").figure(), room)
