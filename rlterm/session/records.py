"""What stepping and evaluating return. Each prints as it shows in the app."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rlterm.agents.base import Agent
from rlterm.analysis.evaluate import Scores
from rlterm.core import tape
from rlterm.core.arrays import Array
from rlterm.core.figures import Explanation, Figure, Note, Phrase, Stack
from rlterm.core.recording import MOST_VARIABLES, Row
from rlterm.core.words import number, plural
from rlterm.views import Shown

_WHOLE = {"step", "episode", "t", "state", "action", "choice", "next_state", "next_action", "next_choice", "updates"}
_WHOLE |= {"updated_state", "updated_action", "bootstrap_state", "table"}
_MOST_PRINTED = 20


class Record(Shown):
    """One step. Each column of its transition and of its first update is an attribute: `reward`, `td_error`, ..."""

    __slots__ = ("_agent", "_row")

    def __init__(self, row: Row, agent: Agent) -> None:
        self._row, self._agent = row, agent

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self.__dir__():
            raise AttributeError(f"a record has no {name!r}")
        step, variables = self._row.step, self._agent.task.variables
        if name == "action" and self._agent.task.actions.size:
            return np.array([step[column] for column in step.dtype.names if column.startswith("action[")])
        source = self._row.update if name in tape.UPDATE else step
        column = name if name in source.dtype.names else f"state[{variables.index(name)}]"
        return (int if name in _WHOLE else bool if name in ("terminated", "truncated") else float)(source[column])

    def __dir__(self) -> list[str]:
        variables = self._agent.task.variables[:MOST_VARIABLES]
        return [*tape.TRANSITION, *tape.UPDATE, *self._agent.layout.columns, *variables, "changes", "explanation"]

    @property
    def changes(self) -> Array:
        """Each of the step's updates, with the same columns. Of very many, the first 128."""
        return self._row.updates

    @property
    def explanation(self) -> Explanation:
        return self._agent.explain(self._row)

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
        if self.baselines:
            published = ", ".join(f"a {who} player {number(score, 4)}" for who, score in self.baselines.items())
            lines.append([(f"published: {published}", "dim")])
        if self.exact_unlimited is not None:
            for label, value, best in (
                (f"within {self.limit:,} steps", self.exact, self.best),
                ("with no step limit", self.exact_unlimited, self.best_unlimited),
            ):
                lines.append(
                    [
                        f"exact, {label}: ",
                        (shown(value), "strong"),
                        (f"  best possible {shown(best)}" * (best is not None), "dim"),
                    ]
                )
        return Note(lines)
