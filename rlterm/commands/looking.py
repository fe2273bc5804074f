"""Commands that choose what to look at."""

import time

from rlterm.commands import scenes
from rlterm.commands.table import command
from rlterm.commands.viewer import Panel, Playing, Viewer
from rlterm.core.errors import Error, find
from rlterm.core.figures import Note, Stack
from rlterm.core.settings import real
from rlterm.session import panels
from rlterm.session.game import Game
from rlterm.views import Shown, View


@command("look")
def why(viewer: Viewer) -> Shown:
    """Explain the latest update."""
    return viewer.session.why()


@command("look", "[PANEL]")
def show(viewer: Viewer, panel: str | None = None, *args: object) -> Shown | None:
    """Show a panel; `help show` lists them.

    With no name, the main screen.
    `show next` steps through them, and `show none` puts away a panel, a game or the timeline.
    """
    session, names = viewer.session, list(panels.available(viewer.session))
    if panel == "none":
        viewer.look_at(None)
        return None
    if panel == "next":
        following = names.index(viewer.mode.name) + 1 if isinstance(viewer.mode, Panel) else 0
        panel = names[following] if following < len(names) else None
    panel = panel if panel is None else find(str(panel), names, "panel")
    view = session.show(panel, *args)
    viewer.look_at(Panel(panel, args) if panel and viewer.kind == "app" else None)
    return None if viewer.kind == "app" else View(scenes.adjusted(viewer, view.figure()))


def _game(viewer: Viewer, latest: bool) -> Playing:
    """The game on show, so that control can pass back and forth, or else a new one."""
    if not isinstance(viewer.mode, Playing) or latest or viewer.kind == "script":
        seed = viewer.session.seed if viewer.kind == "script" else None
        viewer.look_at(Playing(Game(viewer.session.agent, seed, latest), viewer.session.task.pace, by_user=False))
    assert isinstance(viewer.mode, Playing)
    viewer.mode.due, viewer.mode.pressed = time.monotonic() + 0.2, None
    return viewer.mode


@command("look", "[SPEED] [latest]", key="w")
def watch(viewer: Viewer, speed: float | None = None, latest: object = False) -> Shown | None:
    """Watch the greedy policy play.

    SPEED is in steps a second. Nothing is learned.
    """
    if speed == "latest":  # type: ignore[comparison-overlap]
        speed, latest = None, True
    speed = speed if speed is None else real("the speed", speed, 0.1, 100_000)
    playing = _game(viewer, bool(latest))
    playing.speed = speed or (playing.game.task.pace if playing.by_user else playing.speed)
    playing.by_user, game = False, playing.game
    if viewer.kind != "script":
        return None
    while not game.ending:
        game.move()
    view = View(Stack([game.scene(), Note([f"{game.summary()} ({game.policy.label})"])]))
    viewer.look_at(None)
    return view


@command("look", key="p")
def play(viewer: Viewer) -> Shown | None:
    """Play yourself, beside the agent's values.

    `watch` hands the game to the agent, and `play` takes it back. Nothing is learned.
    """
    playing = _game(viewer, latest=False)
    playing.by_user, playing.speed = True, min(playing.speed, playing.game.task.play_pace)
    return View(playing.game.scene()) if viewer.kind == "script" else None


@command("look", "faster|slower")
def speed(viewer: Viewer, change: str) -> None:
    """Double or halve the speed of a game."""
    if not isinstance(viewer.mode, Playing):
        raise Error("no game is on show. Start one with `watch` or `play`.")
    factor = 2 if find(change, ("faster", "slower"), "change") == "faster" else 0.5
    viewer.mode.speed = min(max(viewer.mode.speed * factor, 0.25), 100_000)
