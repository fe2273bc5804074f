"""What `compare` returns: a screen in the app, and a page of text elsewhere."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rlterm.analysis import compare
from rlterm.core.figures import Dashboard, Figure, Note, Phrase, Sheet, Stack
from rlterm.session import panels
from rlterm.session.run import Run
from rlterm.views import Shown

_PRINTED = 8  # disagreements


def _written(value: object) -> object:
    """Every digit is kept, since these are what is compared."""
    return f"{value:,}".removesuffix(".0") if type(value) in (int, float) else value


def _description(session: Run) -> dict[str, Any]:
    task = {f"env.{name}": value for name, value in session.task.args.items()}
    run = {"env": session.task.title, "algo": Path(session.algo).name, "seed": session.seed}
    values = {"steps": session.steps, **session.settings.values(), **task}
    return run | {name: _written(value) for name, value in values.items()}


class Comparison(Shown):
    def __init__(self, sessions: Mapping[str, Run]) -> None:
        agents = {name: session.agent for name, session in sessions.items()}
        marks = sorted({mark for session in sessions.values() for mark in panels.marks(session)})
        self._charts, self._policies = compare.curves(agents, marks), compare.disagreement(agents)
        self._differences = compare.differences({name: _description(session) for name, session in sessions.items()})
        rows = [[name, *values] for name, values in self._differences.items()]
        self._settings = Sheet(["differs", *sessions], rows) if rows else Note(["The settings are the same."])

    def figure(self) -> Figure:
        summary, places, maps = self._policies
        parts: list[Figure] = [self._charts[0], self._settings, Note([summary])]
        if maps:
            parts.append(Stack(maps, across=True))
        elif places:
            more = Note([(f"… {len(places.rows) - _PRINTED} more", "dim")] * (len(places.rows) > _PRINTED))
            parts += [replace(places, rows=places.rows[:_PRINTED], title=""), more]
        return Stack(parts)

    def screen(self) -> Figure:
        summary, places, maps = self._policies
        settings = replace(self._settings, title="settings")
        figures = [*maps[:2], self._charts[0], *maps[2:], *self._charts[1:], *filter(None, [places]), settings]
        facts: list[Phrase] = [
            phrase
            for name, values in self._differences.items()
            for phrase in ((f"{name} ", "dim"), f"{' | '.join(values)}   ")
        ]
        more: list[Callable[[], Figure]] = [partial(replace, each) for each in figures[2:]]
        why = Note([summary, facts or "The settings are the same."], title="compare")
        return Dashboard(figures[:2], why, more, paired=True)
