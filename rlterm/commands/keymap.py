"""What a viewer can do now: its keys and its palette."""

from rlterm.commands import editing
from rlterm.commands.table import COMMANDS, GROUPS
from rlterm.commands.tour import next_line
from rlterm.commands.viewer import Playing, Scrubbing, Viewer
from rlterm.session import Script, panels

Key = tuple[str, str, str]  # the key, the text that it submits, and its label in the footer if it has one

_ARROWS = ("up", "down", "left", "right")
_FOOTER = {"step", "back", "episode", "train", "watch", "play", "evaluate", "timeline", "doctor"}
_SESSIONLESS = {"new", "open", "help", "quit", "tour", "legend", "ls", "mouse"}
_TIMELINE_KEYS = [
    ("arrows", "", "scrub"),
    ("b", "back", "go back to here"),
    *((arrow, f"scrub {count}", "") for arrow, count in zip(_ARROWS, (-1, 1, -1, 1), strict=True)),
    ("home", "scrub -1e12", "start"),
    ("end", "scrub 1e12", "end"),
    ("<", "scrub -20", ""),
    (">", "scrub 20", ""),
]


def keys(viewer: Viewer) -> list[Key]:
    """In the footer's order. Where a key stands twice, the first counts."""
    mode, workspace = viewer.mode, viewer.workspace
    touring = [("enter", line, "next")] if (line := next_line(viewer)) else []
    usual = {
        each.key: (each.key, name, name if name in _FOOTER else "")
        for name, each in COMMANDS.items()
        if each.key and (workspace.current or name in _SESSIONLESS)
    }
    if workspace.current is None:
        return touring + list(usual.values())
    if workspace.job:
        usual["t"] = ("t", "pause", "pause")
    if isinstance(workspace.current, Script):  # it cannot go back
        usual["b"] = ("b", "back", "")
    if workspace.current.unit == "simulation":
        usual["m"] = ("m", "move", "move")
    else:  # with no search, a move is a step
        del usual["m"]
    main = [usual.pop(key) for key in "smbetwp" if key in usual] + [
        ("tab", "show next", "panels"),
        ("c", "show chart", ""),
    ]
    main.insert(-2, ("arrows", "", "inspect"))
    main += [*usual.values(), ("n", "cursor next", ""), *((arrow, f"cursor {arrow}", "") for arrow in _ARROWS)]
    own = _game_keys(mode) if isinstance(mode, Playing) else _TIMELINE_KEYS if isinstance(mode, Scrubbing) else []
    if own:
        main = [(key, text, "") for key, text, _ in main]
    if viewer.cursor or (viewer.focus is not None and not viewer.maximised):
        main = [key for key in main if key[0] != "arrows"]
        return touring + [("escape", "cursor off", "done")] + (own or _cursor_keys(viewer)) + main
    return touring + [("escape", "show", "main")] * bool(mode or viewer.maximised) + own + main


def _cursor_keys(viewer: Viewer) -> list[Key]:
    keys = [("n", "cursor next", "next panel"), ("x", "maximise", "put back" if viewer.maximised else "maximise")]
    if viewer.cursor and editing.can_edit(viewer):
        signs = "#.GHCS" if hasattr(viewer.session.task, "map") else ".GHS"
        keys += [(signs, "help edit", "edit"), *((sign, f"edit {editing.CELLS[sign]}", "") for sign in signs)]
        keys += [("f", "flow", "flow")] * (not viewer.workspace.job)
    return keys


def _game_keys(playing: Playing) -> list[Key]:
    speed = [("+", "speed faster", "faster"), ("=", "speed faster", ""), ("-", "speed slower", "slower")]
    if not playing.by_user:
        return [("space", "play", "you play"), *speed]
    moves = [(key, f"act {name}", "" if key in _ARROWS else name) for key, name in playing.game.task.actions.moves()]
    arrows = [("arrows", "", "move")] * any(key in _ARROWS for key, *_ in moves)
    return [*arrows, *moves, ("space", "watch", "agent plays"), *speed]


def palette(viewer: Viewer) -> list[tuple[str, str, bool]]:
    """The commands that apply now: the text, its help, and whether it needs more words."""
    session = viewer.workspace.current
    entries = [
        (name, each.summary, bool(each.usage) and not each.usage.startswith("["))
        for name, each in sorted(COMMANDS.items(), key=lambda entry: GROUPS.index(entry[1].group))
        if (session and name not in ("scrub", "speed", "scroll", "cursor")) or name in _SESSIONLESS
    ]
    if session:
        entries += [(f"show {name}", panels.summary(panel), False) for name, panel in panels.available(session).items()]
    return entries
