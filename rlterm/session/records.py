"""What stepping and evaluating return. Each prints as it shows in the app."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rlterm.analysis.evaluate import Scores
from rlterm.core import tape
from rlterm.core.figures import Explanation, Figure, Note, Phrase, Stack
from rlterm.core.words import number, plural
from rlterm.views import Shown

_WHOLE = {"step", "episode", "t", "state", "action", "choice", "next_state"}
_MOST_PRINTED = 20


class Record(Shown):
    """One step and its update. Every column of the tape is an attribute: `reward`, `td_error`, and so on."""

    __slots__ = ("_explain", "_operands", "_row")

    def __init__(self, row: tape.Row, operands: tuple[str, ...], explain: Callable[[tape.Row], Explanation]) -> None:
        self._row, self._operands, self._explain = row, operands, explain

    def __getattr__(self, name: str) -> Any:
        if name in tape.COLUMNS:
            kind = int if name in _WHOLE else bool if name in ("terminated", "truncated") else float
            return kind(self._row.step[name])
        if not name.startswith("_") and name in self._operands:
            return float(self._row.extra[self._operands.index(name)])
        raise AttributeError(f"a record has no {name!r}")

    def __dir__(self) -> list[str]:
        return [*tape.COLUMNS, *self._operands, "explanation"]

    @property
    def explanation(self) -> Explanation:
        return self._explain(self._row)

    def figure(self) -> Figure:
        return self.explanation


class Records(Shown, list[Record]):
    ending = ""  # why there are fewer than were asked for

    def figure(self) -> Figure:
        parts: list[Figure] = [record.figure() for record in self[-_MOST_PRINTED:]]
        if len(self) > _MOST_PRINTED:
            parts.insert(0, Note([(f"... {plural(len(self) - _MOST_PRINTED, 'earlier step')}", "dim")]))
        return Stack([*parts, Note([(self.ending, "accent")])] if self.ending else parts)

    def brief(self) -> Figure:
        lines: list[Phrase] = []
        if len(self) > 1:
            rewards = [record.reward for record in self]
            earned = f": rewards of {number(sum(rewards))} in all" * any(rewards)
            lines.append(f"Steps {self[0].step:,} to {self[-1].step:,}{earned}.")
        return Note([*lines, (self.ending, "accent")] if self.ending else lines)


@dataclass(repr=False)
class Evaluation(Shown, Scores):
    def figure(self) -> Figure:
        def shown(value: float | None) -> str:
            return "unknown" if value is None else f"{value:.4f}" if abs(value) < 100 else f"{value:.1f}"

        low, high = self.interval
        lines: list[list[Phrase]] = [
            [
                f"{self.score} ",
                (shown(self.mean), "strong"),
                f" (95%: {shown(low)} to {shown(high)})" * (self.episodes > 1),
                f" over {plural(self.episodes, 'episode')}, {self.policy}",
            ]
        ]
        if self.exact_unlimited is not None:
            for label, value, best in (
                (f"within {self.limit:,} steps", self.exact, self.best),
                ("with no step limit", self.exact_unlimited, self.best_unlimited),
            ):
                lines.append([f"exact, {label}: ", (shown(value), "strong"), (f"  best possible {shown(best)}", "dim")])
        return Note(lines)
