"""What `show` can show: the panels of every run, beside those that its agent brings."""

import dataclasses
import inspect
from functools import partial
from typing import Any

import numpy as np

from rlterm.core.errors import Error, find
from rlterm.core.figures import Board, Chart, Dashboard, Figure, Note, Phrase, Series, Sheet, Sparklines
from rlterm.core.tape import BINS
from rlterm.core.words import number
from rlterm.envs.truth import best_possible
from rlterm.panels import Panels, curves_of, featured, panels_of
from rlterm.panels import marks as step_marks
from rlterm.session.run import Run

_QUICK = 3 * 10**7  # states times step limit, below which the best possible return is found in a blink


def world(session: Run) -> Figure:
    """The environment, as the latest step left it."""
    scene, tables = step_marks.world(session.agent), session.agent.parts().tables
    if isinstance(scene, Board) and scene.names and tables:
        ending = step_marks.ending(session.agent)
        grid: Any = session.task_now.grid(tables().here if ending is None else int(ending.next_state))
        about = lambda cell: named(session, "state", step_marks.state_at(grid, cell))  # noqa: E731
        scene = dataclasses.replace(scene, about=about)
    scene = dataclasses.replace(scene, centred=True) if isinstance(scene, Note) else scene
    return dataclasses.replace(scene, title="world")


def series(session: Run) -> list[Series]:
    """The agent's curves, with the best possible return marked where that is known."""
    task, curves = session.task_now, curves_of(session.agent)
    best = best_possible(task) if task.states * task.limit <= _QUICK else None
    return [
        dataclasses.replace(each, best=best) if each.name.removeprefix("greedy ") == task.score else each
        for each in curves
    ]


def marks(session: Run) -> list[tuple[int, str]]:
    return [(step, ",".join(f"{k}={v}" for k, v in values.items())) for step, values in session.changes]


def curves(session: Run) -> Figure:
    """A sparkline of each curve."""
    return Sparklines(series(session), marks(session), title="curves")


def chart(session: Run, name: object = None, by: object = "steps") -> Figure:
    """One curve, large: `show chart epsilon`. Returns and lengths also go by episode: `show chart return episodes`."""
    recording = session.agent.recording
    known = {each.name.replace(" ", "-"): each for each in series(session)}
    hidden = {"error", "greedy", *(() if session.agent.parts().acts else ("return", "length"))}
    known |= {
        key: recording.curve(key) for key in recording.curve_names if key.replace(" ", "-") not in {*known, *hidden}
    }
    first = next(iter(known))
    if (
        "length" in known
        and len(values := known[first].values)
        and (abs(values - (known[first].best or np.inf)) < 1e-6).all()
    ):
        first = "length"  # as in a maze, where every episode earns the same
    chosen = first if name is None else find(str(name), known, "curve")
    if find(str(by), ("steps", "episodes"), "axis") == "episodes":
        if chosen not in ("return", "length", session.task.score):
            raise Error("only return and length are kept for each episode.")
        return Chart(
            [dataclasses.replace(by_episode(session, chosen), best=known[chosen].best)], (), "episodes", title=chosen
        )
    beside = [known[session.task.score]] if chosen.startswith("greedy") and session.task.score in known else []
    levels = session.task.baselines if known[chosen].name.removeprefix("greedy ") == session.task.score else {}
    return Chart([known[chosen], *beside], marks(session), f"{session.unit}s", levels=levels, title=known[chosen].name)


def by_episode(session: Run, name: str) -> Series:
    """Each episode's length or return, or of very many, the means of neighbours."""
    values = session.lengths if name == "length" else session.returns
    edges = np.unique(np.linspace(0, len(values), BINS + 1).astype(int))
    sums, counts = np.diff(np.cumulative_sum(values, include_initial=True)[edges]), np.diff(edges)
    return Series(name, edges[1:] + session.episodes - len(values), sums / counts, counts)


def why(session: Run) -> Figure:
    """The latest update, with its numbers."""
    if not session.steps:
        return Note([("Each update shows here with its real numbers. Take a step to see one.", "dim")], title="why")
    undo = f"can undo {reach:,}" if (reach := session.reach) else "cannot go back"
    record = session.why()
    return dataclasses.replace(step_marks.with_states(record.explanation, session.agent, record), title=f"why · {undo}")


def latest_steps(session: Run, count: int) -> Figure:
    """The newest first."""
    task, discrete = session.task, session.task.states > 1
    rows: list[list[Phrase | int | float]] = [
        [
            each.step,
            *([task.describe(each.state)] if discrete else []),
            task.actions.label(each.action),
            f"{number(each.reward):>6}",
            *([task.describe(each.next_state)] if discrete else []),
            number(each.episode_return),
            ("the end" if each.terminated else "out of time" if each.truncated else "", "dim"),
        ]
        for each in session.records(count)
    ]
    headers = ["step", *["s"] * discrete, "action", "reward", *["s′"] * discrete, "return", ""]
    return Sheet(headers, rows[::-1], title="latest steps")


def settings(session: Run) -> Figure:
    """Every setting, its value and its meaning."""
    declared = session.settings.declarations()
    rows = [
        [(name, "cool"), (_shown(value), "strong"), declared[name].help + " (fixed)" * declared[name].fixed]
        for name, value in session.settings.values().items()
    ]
    rows += [[(f"env.{name}", "cool"), (_shown(value), "strong"), ""] for name, value in session.task.args.items()]
    rows.append([("seed", "cool"), (str(session.seed), "strong"), ""])
    return Sheet([], rows, title="settings")  # type: ignore[arg-type]


def _shown(value: object) -> str:
    if isinstance(value, float):
        return number(value, 6)
    text = f"{value:,}" if type(value) is int else str(value)
    return text if len(text) <= 16 else f"{text[:15]}…"


def available(session: Run) -> Panels:
    shared = {panel.__name__: partial(panel, session) for panel in (world, curves, chart, why, settings)}
    return {**shared, **panels_of(session.agent)}


def summary(panel: object) -> str:
    return (inspect.getdoc(getattr(panel, "func", panel)) or "").partition("\n")[0]


def named(session: Run, name: str | None = None, *args: object) -> Figure:
    """A panel, or with no name the main screen."""
    if name is None:
        return dashboard(session)
    panels = available(session)
    name = find(name, panels, "panel")
    try:
        inspect.signature(panels[name]).bind(*args)
    except TypeError:
        raise Error(f"too many words after `show {name}`. {summary(panels[name])}") from None
    return panels[name](*args)


def dashboard(session: Run) -> Figure:
    panels, parts = available(session), session.agent.parts()
    first, *others = featured(session.agent)
    third, *more = (panels[name] for name in (others if "curves" in others else ["curves", "chart", *others]))
    aside = partial(latest_steps, session) if parts.acts and session.unit == "step" else None
    return Dashboard([world(session), panels[first](), third()], why(session), more, aside)
