"""What there is to show, as plain data. Agents and environments make figures; views draw them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from rlterm.core.arrays import Array

# "state" and "next" are the colours of s and s′, on maps and in equations alike.
Tone: TypeAlias = Literal[
    "", "strong", "dim", "accent", "good", "warn", "bad", "cool", "violet", "marked", "state", "next"
]
Phrase: TypeAlias = str | tuple[str, Tone]
Cell: TypeAlias = tuple[int, int]
Rows: TypeAlias = list[list[Phrase | int | float]]  # of a `Sheet`

CHANGED, PLANNED, DIFFERS = "●", "○", "≠"


@dataclass(frozen=True)
class Figure:
    title: str = field(default="", kw_only=True)
    # What to tell of the cell under the cursor, where there is more to it than the figure's own numbers.
    about: "Callable[[Cell], Figure | None] | None" = field(default=None, kw_only=True, compare=False)


@dataclass(frozen=True)
class Note(Figure):
    """Lines of text, each one phrase or a list of them. Long lines wrap."""

    lines: Sequence[Phrase | list[Phrase]]
    centred: bool = False


@dataclass(frozen=True)
class Sheet(Figure):
    """A table. Floats are heat-coloured, and the view keeps the `focus` row in sight."""

    headers: Sequence[str]
    rows: Sequence[Sequence[Phrase | int | float]]
    focus: int | None = None


@dataclass(frozen=True)
class Bars(Figure):
    labels: Sequence[str]
    values: Sequence[float] | Array
    marked: int | None = None
    truth: Array | None = None  # marked on each bar
    counts: Array | None = None
    bounds: Sequence[float] = ()  # that the scale must reach


@dataclass(frozen=True)
class Move:
    """A step on a board, to where the agent now stands."""

    origin: Cell
    chosen: str
    slip: str = ""  # the way that it went instead
    trail: Sequence[Cell] = ()  # where it had been before


@dataclass(frozen=True)
class Board(Figure):
    """A grid world. `tiles` holds one character a cell, which `legend` may restyle."""

    tiles: Array
    agent: Cell | None = None
    legend: dict[str, tuple[str, Tone]] = field(default_factory=dict)
    caption: str = ""
    names: Callable[[Cell], str] | None = None  # of the state in each cell
    move: Move | None = None
    fences: Array | None = None  # whether each cell has one on its right
    token: str = "@"  # the agent's sign


@dataclass(frozen=True)
class Field(Figure):
    """Heat-coloured numbers on a grid.

    `values` is [row, column], or [row, column, action] with one of the `glyphs` per action: the view then
    shows the best value and action, ties, and every action's value where there is room. An action that is not
    offered has -inf or NaN.
    """

    values: Array
    glyphs: Sequence[str] = ""
    blocked: Array | None = None  # a character where a cell has no value, else ""
    counts: Array | None = None  # visits, shaped like `values`
    marked: Cell | None = None
    policy: Array | None = None  # an action for each cell, where `values` has none
    row_labels: Sequence[str] = ()
    column_labels: Sequence[str] = ()
    caption: str = ""
    names: Callable[[Cell], str] | None = None  # of the state in each cell
    reached: Cell | None = None  # s′, where `marked` is s
    signs: Mapping[Cell, str] = field(default_factory=dict)  # in a cell's corner: CHANGED, PLANNED or DIFFERS
    bounds: Sequence[float] = ()  # that the colours' scale must reach


@dataclass(frozen=True)
class Picture(Figure):
    """Pixels, [row, column, rgb]. `aspect` is its width over its height on screen, if not the array's."""

    pixels: Array
    caption: str = ""
    aspect: float | None = None


@dataclass(frozen=True)
class HeatMap(Figure):
    """A matrix as colours, stretched to the room there is, with an optional character on each entry."""

    values: Array
    glyphs: Array | None = None
    caption: str = ""


@dataclass(frozen=True)
class Sketch(Figure):
    """Strokes through (x, y) points, within (left, right, bottom, top)."""

    bounds: tuple[float, float, float, float]
    strokes: Sequence[tuple[Sequence[tuple[float, float]] | Array, Tone]]
    caption: str = ""


@dataclass(frozen=True)
class Series:
    """A curve over a run: `weights[i]` samples with mean `values[i]` fell at step `steps[i]`."""

    name: str
    steps: Array
    values: Array
    weights: Array
    best: float | None = None
    spread: Array | None = None  # half the width of an interval around each value

    def recent(self, share: float = 0.05) -> float:
        """The mean over the last part of the run."""
        late = self.steps >= self.steps[-1] * (1 - share)
        return float(np.average(self.values[late], weights=self.weights[late]))


@dataclass(frozen=True)
class Sparklines(Figure):
    series: Sequence[Series]
    marks: Sequence[tuple[int, str]] = ()  # the steps at which settings changed


@dataclass(frozen=True)
class Chart(Figure):
    """Curves overlaid on shared axes."""

    series: Sequence[Series]
    marks: Sequence[tuple[int, str]] = ()
    unit: str = "steps"
    y_label: str = ""
    y_range: tuple[float, float] | None = None
    log_x: bool = False
    log_y: bool = False
    levels: Mapping[str, float] = field(default_factory=dict)  # scores to measure the curves against
    smoothing: float = 0.0  # the share of the x axis that each point is averaged over


@dataclass(frozen=True)
class Plot(Chart):
    """Curves whose x need not count steps from 0: each series' `steps` are any rising numbers, which `unit` names."""


@dataclass(frozen=True)
class Stack(Figure):
    """Figures one under another, or side by side."""

    parts: Sequence[Figure]
    across: bool = False


@dataclass(frozen=True)
class Explanation(Figure):
    """One update: what happened, the rule, the rule with its numbers, and the value it stored."""

    story: str
    rule: str = ""
    numbers: str = ""  # arithmetic that evaluates to `result`, written with · − [ ]
    result: float = 0.0
    error: float | None = None
    notes: Sequence[str] = ()
    states: Sequence[tuple[str, Tone]] = ()  # names to colour wherever the story and the rule have them


@dataclass(frozen=True)
class Dashboard(Figure):
    """A whole screen. `top` is the world, what the agent makes of it, and a third figure for the smallest screen."""

    top: Sequence[Figure]
    why: Figure | None = None
    more: Sequence[Callable[[], Figure]] = ()  # for the room that is left, in order of size
    aside: Callable[[int], Figure] | None = None  # with so many rows, beside `why` on a wide screen
    paired: bool = False  # whether the first two are alike, and must be as large as each other
