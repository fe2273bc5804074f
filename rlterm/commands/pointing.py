"""Commands for exploring the screen: the cursor, scrolling, maximising, and a chart's axes."""

from typing import Any

from rlterm.commands import scenes
from rlterm.commands.table import command
from rlterm.commands.viewer import Panel, Scrubbing, Viewer
from rlterm.core.errors import Error, find
from rlterm.core.figures import Chart, Field
from rlterm.core.settings import real, whole
from rlterm.views import Room, Shown, View
from rlterm.views.layout import boxed, leaves
from rlterm.views.panes import Pane
from rlterm.views.pointing import moved, spot_at

_DIRECTIONS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
_SCROLLED = 3  # rows or columns at a time


def _in_focus(viewer: Viewer) -> Pane:
    """At first the values, if they are on a map, and else the first pane that has anything to point at."""
    panes, focus = scenes.panes(viewer)
    if focus is None:
        ranks = [(isinstance(leaves(each)[0], Field), moved(each, None) is not None) for each, _ in panes]
        viewer.focus = focus = ranks.index(max(ranks))
    return panes[focus]


def _under(viewer: Viewer, x: object, y: object) -> tuple[Pane, int, int] | None:
    """Bring the pane at a place on the screen into focus. Returns it, and the place within it."""
    column, row = whole("the column", x, 0), whole("the row", y, 0)
    panes, focus = scenes.panes(viewer)
    index = next((i for i, pane in enumerate(panes) if pane.area.holds(column, row)), None)
    if index is None or (viewer.cursor and index == len(panes) - 1 and index != focus):  # the cursor's own reading
        return None
    if index != focus:
        viewer.focus, viewer.cursor, viewer.pan = index, None, viewer.pan if focus is None else (0, 0)
    return panes[index], column - panes[index].area.x, row - panes[index].area.y


def _room(viewer: Viewer, pane: Pane) -> Room:
    return viewer.viewport.sized(pane.area.width, pane.area.height)


@command("look", "DIRECTION|next|off")
def cursor(viewer: Viewer, where: str, y: int | None = None) -> None:
    """Inspect a cell, a bar or a point of a curve.

    The arrow keys move it, and `n` takes it to the next panel. `cursor COLUMN ROW` is a click at that place.
    """
    if y is not None:
        if found := _under(viewer, int(where) if str(where).isdecimal() else where, y):
            pane, x, y = found
            viewer.maximised ^= y == 0
            viewer.cursor = spot_at(pane.figure, _room(viewer, pane), x, y)
    elif (where := find(str(where), [*_DIRECTIONS, "next", "off"], "direction")) == "off":
        viewer.cursor, viewer.focus = None, viewer.focus if viewer.maximised else None
    elif where == "next":
        viewer.cursor, viewer.pan, maximised, viewer.maximised = None, (0, 0), viewer.maximised, False
        panes, focus = scenes.panes(viewer)
        viewer.focus, viewer.maximised = 0 if focus is None else (focus + 1) % len(panes), maximised
        viewer.cursor = None if maximised else moved(panes[viewer.focus].figure, None)
    else:
        viewer.cursor = moved(_in_focus(viewer).figure, viewer.cursor, *_DIRECTIONS[where])
        if viewer.cursor is None:
            scroll(viewer, where)


@command("look", "DIRECTION")
def scroll(viewer: Viewer, direction: str, x: int | None = None, y: int | None = None) -> None:
    """Move around a large map, table or text."""
    down, right = _DIRECTIONS[find(direction, _DIRECTIONS, "direction")]
    if isinstance(mode := viewer.mode, Scrubbing):
        mode.move(down + right)
        return
    if x is not None and not _under(viewer, x, y):
        return
    pane, before = _in_focus(viewer), viewer.pan
    if viewer.cursor:  # the view follows it
        viewer.cursor = moved(pane.figure, viewer.cursor, down, right)
        return
    # A view that is centred on something may need a long push before it moves. At its end it stays put.
    shown = boxed(pane.figure, _room(viewer, pane))
    for push in (1, 2, 4, 8):
        viewer.pan = before[0] + push * _SCROLLED * down, before[1] + push * _SCROLLED * right
        if boxed(pane.figure, _room(viewer, pane)) != shown:
            return
    viewer.pan = before


@command("look", key="x")
def maximise(viewer: Viewer) -> None:
    """Give a panel the whole screen, or put it back.

    It is the panel with the cursor. A click on a panel's title does the same.
    """
    _in_focus(viewer)
    viewer.maximised = not viewer.maximised


@command("look", key="z")
def zoom(viewer: Viewer) -> None:
    """See a large map whole, or close up."""
    viewer.zoomed, viewer.cursor = not viewer.zoomed, None


@command("look", "on|off")
def mouse(viewer: Viewer, state: str) -> None:
    """Use the mouse, or leave it to the terminal.

    With it off, the terminal selects text as usual. RLTERM_MOUSE=off starts the app that way.
    """
    viewer.mouse = find(str(state), ("on", "off"), "word") == "on"


def _set_axes(viewer: Viewer, **axes: Any) -> Shown | None:
    """Of the chart in focus, or else the first on show, or else the main one."""
    panes, focus = scenes.panes(viewer)
    figures = [panes[focus or 0].figure, *(figure for figure, _ in panes)]
    shown = next((figure for figure in figures if isinstance(figure, Chart)), None)
    chart = shown or viewer.session.show("chart").figure()
    viewer.axes[chart.title] = viewer.axes.get(chart.title, {}) | axes
    if viewer.kind != "app":
        return View(scenes.adjusted(viewer, chart))
    if shown is None:
        viewer.look_at(Panel("chart", ()))
    return None


@command("look", "[LOW HIGH]")
def ylim(viewer: Viewer, low: float | None = None, high: float | None = None) -> Shown | None:
    """Set a chart's range, or with no numbers let it choose."""
    if low is None:
        return _set_axes(viewer, y_range=None)
    if high is None or real("LOW", low, -1e300, 1e300) >= real("HIGH", high, -1e300, 1e300):
        raise Error("give the least value and then the greatest, as in `ylim -100 0`.")
    return _set_axes(viewer, y_range=(float(low), float(high)))


@command("look", "[SHARE]")
def smooth(viewer: Viewer, share: float = 0.1) -> Shown | None:
    """Average a chart's curves over a share of the run.

    `smooth 0.2` is a fifth of it, and `smooth 0` turns smoothing off.
    """
    return _set_axes(viewer, smoothing=real("the share", share, 0, 1))
