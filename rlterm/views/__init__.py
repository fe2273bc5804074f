"""Pure functions from figures and a size to styled lines, for the app, the REPL and notebooks."""

from rlterm.views import bars, charts, grids, layout, panes, pixels, text  # noqa: F401  (each registers its figures)
from rlterm.views.canvas import Line, Room, draw
from rlterm.views.view import Shown, View, message

__all__ = ["Line", "Room", "Shown", "View", "draw", "message"]
