"""The state of a run in one line."""

from pathlib import Path

from rlterm.commands.viewer import Viewer
from rlterm.core.figures import Phrase
from rlterm.core.words import brief, number, plural
from rlterm.panels import curves_of
from rlterm.views import Line
from rlterm.views.canvas import DIM, fitted, length, span
from rlterm.views.charts import spark


def header(viewer: Viewer, width: int) -> Line:
    """Names on the left and the run's state on the right. The least needed parts go first when it is tight."""
    workspace, session = viewer.workspace, viewer.workspace.current
    brand: Line = [(" rlterm ", "bold reverse"), (" ", "")]
    if session is None:
        return fitted([*brand, span((viewer.busy or "no session", "dim"))], width)
    job, unit = workspace.job, session.unit
    state: Phrase = ("training", "good") if job else "paused"
    saved: Phrase = (
        ("SAVE FAILED", "bad") if workspace.save_error else ("unsaved" if workspace.unsaved else "saved", "dim")
    )
    steps = brief(session.steps) if job else f"{session.steps:,}"
    left: list[tuple[int, Phrase]] = [
        (0, (workspace.path.stem, "strong")),
        (5, session.task.title.removeprefix("rlterm/")),
        (3, Path(session.algo).name),
        (6, (session.task.facts(), "dim")),
    ]
    right: list[tuple[int, Phrase]] = [
        (0, (viewer.busy, "accent") if viewer.busy else state),
        (2, job.progress() if job else ""),
        (1, f"{unit} {steps}"),
        (7, (plural(session.episodes, session.agent.layout.lap), "dim")),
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
    if (curve := curves_of(session.agent)[0]).steps.size:
        name, value = span((f"{curve.name} ", "dim")), (f" {number(curve.recent())}", "bold")
        columns = min(40, width - length([*line, name, value]) - 2)
        line += [name, (spark(curve, columns), "green"), value] if columns > 3 else [name, value]
    return fitted(line, width - 1)
