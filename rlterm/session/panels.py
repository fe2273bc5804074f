"""What `show` can show: the panels of every run, beside those that its agent brings."""

import dataclasses
import inspect
from functools import partial
from typing import TYPE_CHECKING

from rlterm.agents.base import Panels
from rlterm.analysis.evaluate import best_possible
from rlterm.core.errors import Error, find
from rlterm.core.figures import Chart, Dashboard, Figure, Note, Series, Sheet, Sparklines
from rlterm.core.words import number

if TYPE_CHECKING:
    from rlterm.session.session import Session

_QUICK = 3 * 10**7  # states times step limit, below which the best possible return is found in a blink


def world(session: "Session") -> Figure:
    """The environment as it is now."""
    return dataclasses.replace(session.agent.scene(), title="world")


def series(session: "Session") -> list[Series]:
    """The agent's curves, with the best possible return marked where that is known."""
    task, curves = session.task, session.agent.curves()
    best = best_possible(task) if task.states * task.limit <= _QUICK else None
    return [dataclasses.replace(each, best=best) if each.name == task.score else each for each in curves]


def marks(session: "Session") -> list[tuple[int, str]]:
    return [(step, ",".join(f"{k}={v}" for k, v in values.items())) for step, values in session.changes]


def curves(session: "Session") -> Figure:
    """A sparkline of each curve."""
    return Sparklines(series(session), marks(session), title="curves")


def chart(session: "Session", name: object = None) -> Figure:
    """One curve, large: `show chart epsilon`."""
    named = {each.name.replace(" ", "-"): each for each in series(session)}
    named |= {key: session.agent.curve(key) for key in ("return", "length") if key not in named and session.agent.acts}
    chosen = next(iter(named)) if name is None else find(str(name), named, "curve")
    return Chart([named[chosen]], marks(session), f"{session.agent.unit}s", title=chosen)


def why(session: "Session") -> Figure:
    """The latest update, with its numbers."""
    if not session.steps:
        return Note([("Each update shows here with its real numbers. Take a step to see one.", "dim")], title="why")
    return dataclasses.replace(session.why().explanation, title=f"why · can undo {session.reach:,}")


def settings(session: "Session") -> Figure:
    """Every setting, its value and its meaning."""
    rules = session.settings.rules()
    rows = [
        [(name, "cool"), (_shown(value), "strong"), rules[name].help + " (fixed)" * rules[name].fixed]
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


def available(session: "Session") -> Panels:
    shared = {panel.__name__: partial(panel, session) for panel in (world, curves, chart, why, settings)}
    return {**shared, **session.agent.panels()}


def summary(panel: object) -> str:
    return (inspect.getdoc(getattr(panel, "func", panel)) or "").partition("\n")[0]


def figure(session: "Session", name: str, *args: object) -> Figure:
    panels = available(session)
    name = find(name, panels, "panel")
    try:
        inspect.signature(panels[name]).bind(*args)
    except TypeError:
        raise Error(f"too many words after `show {name}`. {summary(panels[name])}") from None
    return panels[name](*args)


def dashboard(session: "Session") -> Figure:
    own = [available(session)[name] for name in session.agent.dashboard]
    return Dashboard([world(session), own[0](), curves(session)], why(session), [partial(chart, session), *own[1:]])
