"""What a viewer sees and which keys it has, in each of its modes."""

import time
from pathlib import Path

from rlterm.commands.table import COMMANDS, GROUPS
from rlterm.commands.tour import next_line
from rlterm.commands.viewer import FRAME_SECONDS, Panel, Playing, Scrubbing, Viewer
from rlterm.core.errors import Error
from rlterm.core.figures import Dashboard, Figure, Note, Phrase
from rlterm.core.words import brief, number, plural
from rlterm.session import Session, panels
from rlterm.views import Line, Room, draw, message
from rlterm.views.canvas import DIM, fitted, length, span
from rlterm.views.layout import boxed
from rlterm.views.plots import spark

Key = tuple[str, str, str]  # the key, the text that it submits, and its label in the footer if it has one

_ARROWS = ("up", "down", "left", "right")
_FOOTER = {"step", "back", "episode", "train", "watch", "play", "evaluate", "timeline", "doctor"}
_SESSIONLESS = {"new", "open", "help", "quit", "tour"}
_TRAINING_FRAME = 0.1


def keys(viewer: Viewer) -> list[Key]:
    mode, workspace = viewer.mode, viewer.workspace
    usual = {
        each.key: (each.key, name, name if name in _FOOTER else "")
        for name, each in COMMANDS.items()
        if each.key and (workspace.current or name in _SESSIONLESS)
    }
    touring = [("enter", line, "next")] if (line := next_line(viewer)) else []
    if workspace.current is None:
        return touring + list(usual.values())
    if workspace.job:
        usual["t"] = ("t", "pause", "pause")
    if workspace.current.agent.unit == "simulation":
        usual["m"] = ("m", "move", "move")
    ordered = [usual.pop(key) for key in "smbetwp"] + [("tab", "show next", "panels"), ("c", "show chart", "")]
    ordered += [*usual.values(), *((arrow, f"scroll {arrow}", "") for arrow in _ARROWS)]
    own: list[Key] = []
    if isinstance(mode, Playing):
        task = mode.game.task
        if mode.by_user:
            moves = list(zip(task.keys or "0123456789", task.actions, strict=False))
            own = [(key, f"act {name}", name if key not in _ARROWS else "") for key, name in moves if key]
            own = [("arrows", "", "move")] * any(key in _ARROWS for key, _ in moves) + own
        own.append(("space", "watch", "agent plays") if mode.by_user else ("space", "play", "you play"))
        own += [("+", "speed faster", "faster"), ("=", "speed faster", ""), ("-", "speed slower", "slower")]
    elif isinstance(mode, Scrubbing):
        own = [("arrows", "", "scrub"), ("b", "back", "go back to here")]
        own += [(arrow, f"scrub {count}", "") for arrow, count in zip(_ARROWS, (-1, 1, -1, 1), strict=True)]
        own += [
            ("home", "scrub -1e12", "start"),
            ("end", "scrub 1e12", "end"),
            ("<", "scrub -20", ""),
            (">", "scrub 20", ""),
        ]
    if own:
        ordered = [(key, text, "") for key, text, _ in ordered]
    return touring + [("escape", "show", "main")] * bool(mode) + own + ordered


def palette(viewer: Viewer) -> list[tuple[str, str, bool]]:
    """The commands that apply now: the text, its help, and whether it needs more words."""
    session = viewer.workspace.current
    entries = [
        (name, each.summary, bool(each.usage) and not each.usage.startswith("["))
        for name, each in sorted(COMMANDS.items(), key=lambda entry: GROUPS.index(entry[1].group))
        if (session and name not in ("scrub", "speed", "scroll")) or name in _SESSIONLESS
    ]
    if session:
        entries += [(f"show {name}", panels.summary(panel), False) for name, panel in panels.available(session).items()]
    return entries


def seconds_to_frame(viewer: Viewer, last_frame: float) -> float | None:
    """How soon the screen changes by itself, if it does."""
    due = [last_frame + _TRAINING_FRAME] if viewer.workspace.job or viewer.busy else []
    if isinstance(viewer.mode, Playing) and viewer.mode.moving:
        due.append(max(viewer.mode.due, last_frame + FRAME_SECONDS))
    return min(due) - time.monotonic() if due else None


def header(viewer: Viewer, width: int) -> Line:
    """Names on the left and the run's state on the right. The least needed parts go first when it is tight."""
    workspace, session = viewer.workspace, viewer.workspace.current
    brand: Line = [(" rlterm ", "bold reverse"), (" ", "")]
    if session is None:
        return fitted([*brand, span((viewer.busy or "no session", "dim"))], width)
    job, unit = workspace.job, session.agent.unit
    state: Phrase = ("training", "good") if job else "paused"
    saved: Phrase = (
        ("SAVE FAILED", "bad") if workspace.save_error else ("unsaved" if workspace.unsaved else "saved", "dim")
    )
    steps = brief(session.steps) if job else f"{session.steps:,}"
    left: list[tuple[int, Phrase]] = [
        (0, (workspace.path.stem, "strong")),
        (5, session.task.title),
        (3, Path(session.algo).name),
        (6, (session.task.facts(), "dim")),
    ]
    right: list[tuple[int, Phrase]] = [
        (0, (viewer.busy, "accent") if viewer.busy else state),
        (2, job.progress() if job else ""),
        (1, f"{unit} {steps}"),
        (7, (plural(session.episodes, session.agent.lap), "dim")),
        (2, (plural(len(session.breakpoints), "break") * bool(session.breakpoints), "accent")),
        (0 if workspace.save_error else 8 if job else 4, saved),
    ]

    def joined(parts: list[tuple[int, Phrase]], rank: int) -> Line:
        kept = [span(phrase) for place, phrase in parts if place <= rank and span(phrase)[0]]
        return [piece for each in kept for piece in (span((" · ", "dim")), each)][1:]

    for rank in range(9, -1, -1):
        names, state_line = brand + joined(left, rank), [(" ", ""), *joined(right, rank), (" ", "")]
        if length(names) + length(state_line) < width:
            break
    return fitted(fitted(names, max(width - length(state_line), 12)) + state_line, width)


def progress(viewer: Viewer, width: int) -> Line:
    """One line for a status bar: how far training is, and its main curve."""
    session, job = viewer.session, viewer.workspace.job
    share, size = job.share if job else 1, max(6, width // 8)
    filled = round(size * share)
    line: Line = [
        span((f"{viewer.workspace.path.stem:.16} ", "strong")),
        ("█" * filled, "green"),
        ("░" * (size - filled), DIM),
    ]
    line.append((f" {job.progress() if job else 'paused'} ", ""))
    if (curve := session.agent.curves()[0]).steps.size:
        name, value = span((f"{curve.name} ", "dim")), (f" {number(curve.recent())}", "bold")
        columns = min(40, width - length([*line, name]) - 10)
        line += [name, (spark(curve, columns)[0][0], "green"), value] if columns > 3 else []
    return fitted(line, width - 1)


def _game(playing: Playing) -> Figure:
    game = playing.game
    who = "you" if playing.by_user else game.policy.label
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
    if isinstance(mode, Playing):
        mode.catch_up()
        return _game(mode)
    if isinstance(mode, Scrubbing):
        return mode.timeline.figure(mode.index)
    return (session.show(mode.name, *mode.args) if isinstance(mode, Panel) else session.show()).figure()


def body(viewer: Viewer, room: Room) -> list[Line]:
    if room.height < 3:
        return []
    room = room._replace(pan=viewer.pan, zoomed=viewer.zoomed)
    figure: Figure = Note(["Press o to choose a session, or : and type", ("new frozenlake q-learning", "cool")], True)
    try:
        if viewer.workspace.current:
            figure = _figure(viewer, viewer.workspace.current)
    except Error as error:
        viewer.look_at(None)
        viewer.say(message(str(error), "bad"))
        figure = Note([])
    return draw(figure, room) if isinstance(figure, Dashboard) else boxed(figure, room)
