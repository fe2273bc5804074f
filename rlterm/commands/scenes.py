"""The figures that a viewer has on show, in each of its modes, and where each one is."""

from dataclasses import replace

from rlterm.commands.viewer import Comparing, Panel, Playing, Scrubbing, Viewer
from rlterm.core.figures import Chart, Dashboard, Figure, Note, Phrase
from rlterm.core.words import number
from rlterm.session import Session
from rlterm.views.panes import Area, Pane, arrange
from rlterm.views.pointing import moved, reading

_WELCOME = Note(["Press o to choose a session, or : and type", ("new frozenlake q-learning", "cool")], True)
_READING = 5  # rows


def _game(playing: Playing) -> Figure:
    game = playing.game
    who = "your turn" if playing.by_user else game.policy.label
    facts: list[Phrase] = [(who, "strong"), f"   {number(playing.speed)} steps/s" * playing.moving]
    lines: list[Phrase | list[Phrase]] = [facts, (game.summary(), "accent" if game.ending else "")]
    if playing.by_user and not playing.moving and (game.ending or not game.t):
        lines.append(("Press a key to start.", "dim"))
    elif game.returns:
        lines.append((f"Mean of {len(game.returns)}: {number(sum(game.returns) / len(game.returns))}", "dim"))
    note = Note(lines, title="play" if playing.by_user else "watch")
    if values := game.values():
        return Dashboard([game.scene(), values, game.bars()], note)
    return Dashboard([game.scene(), game.bars(), game.curve()], note)


def _figure(viewer: Viewer, session: Session) -> Figure:
    match mode := viewer.mode:
        case Playing() if mode.game.agent is session.agent:
            return _game(mode)
        case Scrubbing() if mode.revision == session.revision and mode.timeline.agent is session.agent:
            return mode.timeline.figure(mode.index)
        case Comparing() if mode.agent is session.agent:
            return mode.figure
        case Panel() if viewer.task is session.task:
            return session.show(mode.name, *mode.args).figure()
    if mode or viewer.task is not session.task:
        viewer.look_at(None)
    return session.show().figure()


def adjusted(viewer: Viewer, figure: Figure) -> Figure:
    return replace(figure, **viewer.axes.get(figure.title, {})) if isinstance(figure, Chart) else figure


def panes(viewer: Viewer) -> tuple[list[Pane], int | None]:
    """Also which of them is in focus. What the cursor is on is told in the last."""
    room, session = viewer.screen, viewer.workspace.current
    figure = _figure(viewer, session) if session else _WELCOME
    shown = [Pane(adjusted(viewer, each), area) for each, area in arrange(figure, room)]
    if viewer.focus is None:
        return shown, None
    focus, whole = min(viewer.focus, len(shown) - 1), Area(0, 0, room.width, room.height)
    target = shown[focus].figure
    if viewer.maximised:
        shown, focus = [Pane(target, whole)], 0
    viewer.cursor = viewer.cursor and moved(target, viewer.cursor)  # the figure may have shrunk
    if viewer.cursor is None:
        return shown, focus
    told = reading(target, viewer.cursor)
    if len(shown) == 1:
        above, below = whole.cut_down(room.height - _READING - (room.height > 24), 3)
        return [Pane(target, above), Pane(told, below)] if above.height > 3 and below.height else shown, focus
    place = -2 if focus == len(shown) - 1 else -1
    shown[place] = Pane(told, shown[place].area)
    return shown, focus
