"""Bars from zero, so that their lengths compare as their values do."""

import math

import numpy as np

from rlterm.core.figures import Bars, Cell
from rlterm.core.words import brief, compact, printable
from rlterm.views.axes import extent
from rlterm.views.canvas import DIM, Line, Room, draw, fitted, measure, merged, window

_MOST_PITCH = 4
_EIGHTHS = " ▏▎▍▌▋▊▉█"


@measure.register
def _size(bars: Bars, room: Room) -> Cell:
    return min(room.width, 64 if bars.truth is not None else 40), min(room.height, max(1, len(bars.values)))


@draw.register
def _bars(bars: Bars, room: Room) -> list[Line]:
    values, pointed = np.asarray(bars.values, float), room.pointed
    if not len(values):
        return [[("none to show", DIM)]]
    cut = len(values) > room.height
    shown = window(len(values), room.height - cut, pointed[0] if pointed else (bars.marked or 0) + room.pan[0])
    margin = min(max(len(printable(bars.labels[i])) for i in shown), room.width // 3)
    notes = _notes(bars, shown, room.width - margin - 24)
    width = max(3, room.width - margin - 9 - len(notes[0]))
    low, high = extent([values, [0.0, *bars.bounds], [] if bars.truth is None else bars.truth])
    zero = round(width * -low / (high - low)) if low else 0
    scale = width / (high - low or 1)
    pitch = min((room.height + 1) // len(shown), _MOST_PITCH)  # rows for a bar and the gap under it
    lines: list[Line] = []
    for i, note in zip(shown, notes, strict=True):
        chosen = i == bars.marked
        size = values[i] * scale  # with no gap between bars, lower blocks part them, and those come only whole
        size = np.round(size) if pitch == 1 and abs(size) > 0.5 else size
        bar, color = _bar(size, zero, width), "yellow" if chosen else "bright_blue"
        cells = [(letter, color) for letter in (bar if pitch > 1 else bar.replace("█", "▇"))]
        if bars.truth is not None and math.isfinite(bars.truth[i]):
            cells[min(max(math.floor(zero + bars.truth[i] * scale), 0), width - 1)] = ("◆", "bold green")
        style = "bold reverse" if pointed and pointed[0] == i else "bold" * chosen
        label = fitted([(printable(bars.labels[i]), style)], margin)
        value = compact(values[i], 5 + (values[i] < 0)) if values[i] > -math.inf else "-"
        line = [
            ("▸" if chosen else " ", "bold"),
            *label,
            (" ", ""),
            *merged(cells),
            (f" {value:>6}", style),
            (note, DIM),
        ]
        plain: Line = [(" " * (margin + 2) + bar, color)]
        rows = [plain] * (pitch > 3) + [line] + [plain] * (pitch > 2)
        lines += [[]] * (pitch > 1 and bool(lines)) + [room.tagged(row, i) for row in rows]
    return lines + [[(f"… {len(values) - len(shown)} more", DIM)]] * cut


def _bar(size: float, zero: int, width: int) -> str:
    """Blocks come in eighths only from the left, so a bar below zero ends in a half block at best."""
    if not math.isfinite(size) or size == 0:
        return (" " * min(zero, width - 1) + "▏").ljust(width)
    if size < 0:
        full, half = divmod(max(1, round(-2 * size)), 2)
        return ("▐" * half + "█" * full)[-max(zero, 1) :].rjust(zero).ljust(width)
    full, rest = divmod(max(1, round(8 * size)), 8)
    return (" " * zero + "█" * full + _EIGHTHS[rest])[:width].ljust(width)


def _notes(bars: Bars, shown: range, room: int) -> list[str]:
    """What follows each value, as far as there is room: the truth, and how often it was tried."""
    notes = [""] * len(shown)
    if bars.truth is not None and room >= 8:
        notes = [f" ◆{compact(bars.truth[i], 4 + (bars.truth[i] < 0)):>5}" for i in shown]
    if bars.counts is not None and room >= len(notes[0]) + 8:
        notes = [f"{note} n={brief(bars.counts[i], 2):<4}" for i, note in zip(shown, notes, strict=True)]
    return notes
