"""The cursor: where it can go in a figure, which spot a click is on, and what is there."""

import math

import numpy as np
from rich.cells import cell_len

from rlterm.core.figures import Bars, Board, Cell, Chart, Field, Figure, HeatMap, Note, Phrase, Plot, Sheet, Sparklines
from rlterm.core.words import brief, number
from rlterm.views.axes import STATIONS
from rlterm.views.canvas import TAG, Room, Spot
from rlterm.views.charts import drawn, span_of
from rlterm.views.layout import boxed, leaves

Facts = list[tuple[str, Phrase | float]]


def _shape(leaf: Figure) -> Cell:
    """The rows and columns that the cursor can be in. Text has none."""
    match leaf:
        case Board():
            return leaf.tiles.shape[0], leaf.tiles.shape[1]
        case Field() | HeatMap():
            return leaf.values.shape[0], leaf.values.shape[1]
        case Bars():
            return len(leaf.values), 1
        case Sheet() if leaf.headers:
            return len(leaf.rows), 1
        case Chart():
            return min(1, len(drawn(leaf))), STATIONS
        case Sparklines():
            return len(drawn(leaf)), STATIONS
    return 0, 0


def _home(leaf: Figure) -> Cell:
    match leaf:
        case Board():
            return leaf.agent or (0, 0)
        case Field():
            return leaf.marked or (0, 0)
        case Bars():
            return leaf.marked or 0, 0
        case Sheet():
            return leaf.focus or 0, 0
        case HeatMap():
            return leaf.values.shape[0] // 2, leaf.values.shape[1] // 2
    return 0, STATIONS - 1


def moved(figure: Figure, spot: Spot | None, down: int = 0, right: int = 0) -> Spot | None:
    """The cursor after a move, which may take it to the next part of a stack. With no `spot`, where it begins."""
    parts = {i: leaf for i, leaf in enumerate(leaves(figure)) if all(_shape(leaf))}
    if spot is None or spot.part not in parts:
        return next((Spot(i, *_home(leaf)) for i, leaf in parts.items()), None)
    part, row, column = spot.part, spot.row + down, spot.column + right
    rows, columns = _shape(parts[part])
    if (down or right) and not (0 <= row < rows and 0 <= column < columns):
        onward = down + right > 0
        if others := [i for i in parts if i != part and (i > part) == onward]:
            part, edge = (others[0], 0) if onward else (others[-1], 10**9)
            row, column, (rows, columns) = edge if down else row, edge if right else column, _shape(parts[part])
    return Spot(part, min(max(row, 0), rows - 1), min(max(column, 0), columns - 1))


def spot_at(figure: Figure, room: Room, x: int, y: int) -> Spot | None:
    """What a framed figure shows in this column and row."""
    for text, style in boxed(figure, room._replace(probing=True))[y]:
        if (x := x - cell_len(text)) < 0:
            return Spot(*map(int, style.partition(TAG)[2].split())) if TAG in style else None
    return None


def reading(figure: Figure, spot: Spot) -> Figure:
    """All that is known of what the cursor is on."""
    leaf, cell = leaves(figure)[spot.part], spot[1:]
    if leaf.about and (told := leaf.about(cell)):
        return told
    if isinstance(leaf, Chart | Sparklines):
        place, lines = _on_curves(leaf, cell)
    else:
        place, facts = _facts(leaf, cell)
        lines = [facts]
    phrases = [[phrase for name, value in line for phrase in _fact(name, value)] for line in lines]
    return Note(phrases, title=f"{leaf.title or figure.title} · {place}".removeprefix(" · "))


def _fact(name: str, value: Phrase | float) -> list[Phrase]:
    text = value if isinstance(value, str) else value[0] if isinstance(value, tuple) else number(value, 5)
    return [(f"{name} ".lstrip(), "dim"), (text, "strong"), "   "] if text else []


def _facts(leaf: Figure, cell: Cell) -> tuple[str, Facts]:
    row, where = cell[0], f"row {cell[0]}, column {cell[1]}"
    match leaf:
        case Board():
            return where, [("", leaf.legend.get(tile := str(leaf.tiles[cell]), tile))]
        case Field() if leaf.blocked is not None and leaf.blocked[cell]:
            return where, [("", str(leaf.blocked[cell]))]
        case Field() if leaf.values.ndim == 3:
            pairs = zip(leaf.glyphs, leaf.values[cell].tolist(), strict=False)
            return where, [(glyph, value) for glyph, value in pairs if value > -math.inf]
        case Field():
            return where, [("value", float(leaf.values[cell]))]
        case HeatMap():
            return where, [("value", float(leaf.values[cell])), ("", "" if leaf.glyphs is None else leaf.glyphs[cell])]
        case Bars():
            known = {"value": leaf.values, "true value": leaf.truth, "tried": leaf.counts}
            return leaf.labels[row], [(name, float(each[row])) for name, each in known.items() if each is not None]
    assert isinstance(leaf, Sheet)
    return f"row {row + 1}", list(zip(leaf.headers, leaf.rows[row], strict=True))


def _on_curves(leaf: Chart | Sparklines, cell: Cell) -> tuple[str, list[Facts]]:
    """A line for each curve, beginning with the one that the cursor is on."""
    series, station = drawn(leaf)[cell[0] :] + drawn(leaf)[: cell[0]], cell[1]
    lines: list[Facts] = []
    if isinstance(leaf, Plot) or (isinstance(leaf, Chart) and leaf.log_x):
        x = np.interp(station + 0.5, (0, STATIONS), span_of(leaf))
        places = [int(np.abs(each.steps - (10**x if leaf.log_x else x)).argmin()) for each in series]
        lines = [[(each.name, float(each.values[place]))] for each, place in zip(series, places, strict=True)]
        return f"{leaf.unit} {number(series[0].steps[places[0]], 4)}", lines
    last = span_of(leaf)[1] if isinstance(leaf, Chart) else float(series[0].steps[-1])
    first, end = (math.floor(last * edge / STATIONS) for edge in (station, station + 1))
    for each in series:
        if (inside := (first < each.steps) & (each.steps <= end)).any():
            mean, count = np.average(each.values[inside], weights=each.weights[inside]), each.weights[inside].sum()
            lines.append([(each.name, float(mean)), ("as the mean of", brief(count) if count > 1 else "")])
        elif earlier := int(np.searchsorted(each.steps, end, "right")):
            lines.append([(each.name, float(each.values[earlier - 1])), ("at", f"{each.steps[earlier - 1]:,.0f}")])
    return f"{leaf.unit if isinstance(leaf, Chart) else 'steps'} {min(first + 1, end):,} to {end:,}", lines
