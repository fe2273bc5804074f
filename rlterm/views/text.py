"""Notes, tables and explanations."""

import math
import re
from itertools import accumulate

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from rlterm.core.figures import Cell, Explanation, Note, Phrase, Sheet, Tone
from rlterm.core.words import number
from rlterm.views.canvas import DIM, Line, Room, breadth, draw, fits, fitted, length, measure, span, window

_CONSOLE = Console()  # `Text.wrap` asks for one, and writes nothing to it
_LEAST_PROSE = 16  # columns, that are worth wrapping in
_LEAST_SCENE = 26  # columns for a world in words, so that a panel fits under it
_GREEK = {"α": "alpha", "γ": "gamma", "δ": "delta", "λ": "lambda", "π": "pi"}
_SPELT = str.maketrans(_GREEK | {"Σ": "sum ", "√": "sqrt", "·": "*"})


def wrapped(line: Line, width: int, hang: int = 0) -> list[Line]:
    """Break at spaces, with later lines indented by `hang`."""
    if length(line) <= width:
        return [line]
    hang = min(hang, width // 2)
    parts = Text.assemble(*((text, style or "none") for text, style in line)).wrap(_CONSOLE, width - hang)
    return [
        [(" " * hang * bool(i), ""), *((part.plain[start:end], str(style)) for start, end, style in part.spans)]
        for i, part in enumerate(parts)
    ]


@draw.register
def _note(note: Note, room: Room) -> list[Line]:
    lines = [[span(phrase) for phrase in (line if isinstance(line, list) else [line])] for line in note.lines]
    indents = [len(line[0][0]) - len(line[0][0].lstrip()) if line else 0 for line in lines]
    return [part for line, hang in zip(lines, indents, strict=True) for part in wrapped(line, room.width, hang)]


def _with_states(text: str, tone: Tone, why: Explanation) -> Line:
    """A state is named after a word such as "In", or as the argument of a function."""
    if not why.states:
        return [span((text, tone))]
    tones = dict(reversed(why.states))
    before = "|".join(f"(?<={word})" for word in ("In ", "reached ", "state ", r"\w\(", r"\|"))
    pieces = re.split(f"(?:{before})({'|'.join(map(re.escape, tones))})(?=[,:) ]|$)", text)
    return [span((piece, tones[piece] if i % 2 else tone)) for i, piece in enumerate(pieces)]


@draw.register
def _explanation(why: Explanation, room: Room) -> list[Line]:
    def spelt(text: str) -> str:
        return text if room.unicode else text.replace(" ← ", " <- ").replace(",·)", ",.)").translate(_SPELT)

    lines = wrapped(_with_states(why.story, "", why), room.width, 2) if why.story else []
    if why.rule:
        lines += wrapped(_with_states(spelt(why.rule), "cool", why), room.width, 2)
    if why.numbers:
        total: Line = [(spelt(f"= {why.numbers} = "), ""), (number(why.result, 5), "bold")]
        delta = "" if why.error is None else spelt(f"   δ {'+' if why.error > 0 else ''}{number(why.error)}")
        indent = min(why.rule.find(" ← ") + 1, room.width - length(total) - len(delta))
        lines += wrapped([(" " * max(indent, 0), ""), *total], room.width, 2)
        if delta and length(lines[-1]) + len(delta) > room.width:
            lines.append([])
        lines[-1].append((delta, "yellow"))
    return lines + [part for note in why.notes for part in wrapped([span((spelt(note), "dim"))], room.width, 2)]


@draw.register
def _sheet(sheet: Sheet, room: Room) -> list[Line]:
    shown, pointed = range(len(sheet.rows)), room.pointed
    if sheet.focus is not None or pointed:
        height = room.height - bool(sheet.headers)
        centre = pointed[0] if pointed else (sheet.focus or 0) + room.pan[0]
        shown = window(len(sheet.rows), height - (len(sheet.rows) > height), centre)
    rows = [sheet.rows[i] for i in shown]
    floats = [cell for row in rows for cell in row if isinstance(cell, float) and math.isfinite(cell)]
    low, high = min(floats, default=0), max(floats, default=0)

    def styled(cell: Phrase | int | float) -> tuple[str, str]:
        if isinstance(cell, float):
            return number(cell), room.heat(cell, low, high).style
        return (f"{cell:,}", "") if isinstance(cell, int) else span(cell)

    table = [[span((header, "dim")) for header in sheet.headers]] * bool(sheet.headers)
    table += [[styled(cell) for cell in row] for row in rows]
    if not table:
        return []
    numeric = [any(isinstance(cell, int | float) for cell in column) for column in zip(*rows, strict=True)]
    numeric = numeric or [False] * len(table[0])
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*table, strict=True)]
    gap = 2 if sum(widths) + 2 * len(widths) <= room.width or room.width > 50 else 1
    # A column of numbers shows whole or not at all, since one that is cut short reads as another.
    edges = list(accumulate((width + gap for width in widths), initial=int(sheet.focus is not None)))[1:]
    kept = max(2, sum(edge + gap <= room.width for edge in edges))
    if edges[-1] > room.width and any(numeric) and kept < len(widths) and (any(numeric[kept:]) or widths[-1] < 8):
        table = [[*row[:kept], ("…" * (not i), DIM)] for i, row in enumerate(table)]
        widths, numeric = [*widths[:kept], 1], [*numeric[:kept], False]
    lines: list[Line] = []
    for place, cells in enumerate(table, shown.start - bool(sheet.headers)):
        line: Line = [("▸" if place == sheet.focus else " ", "bold")] * (sheet.focus is not None)
        for column, ((text, style), width) in enumerate(zip(cells, widths, strict=True)):
            if numeric[column]:
                line.append((text.rjust(width + gap - 1) + " ", style))
                line += [(" " * (gap - 1), "")] * (not all(numeric[column + 1 : column + 2]))
            elif column < len(cells) - 1:
                line += fitted([(text, style)], width + gap)
        # A last column of prose wraps under itself.
        last, left = [] if numeric[-1] else [cells[-1]], room.width - length(line)
        first, *later = wrapped(last, left) if left >= _LEAST_PROSE else [last]
        parts = [line + first, *([(" " * length(line), ""), *part] for part in later)]
        if pointed and pointed[0] == place:
            parts = [[(text, "bold reverse") for text, _ in part] for part in parts]
        lines += [room.tagged(part, max(place, 0)) for part in parts]
    ends = {"↑": shown.start, "↓": len(sheet.rows) - shown.stop}
    return lines + [[(f" … more {' '.join(arrow for arrow in ends if ends[arrow])}", DIM)]] * any(ends.values())


@measure.register
def _size(figure: Note | Explanation, room: Room) -> Cell:
    """Rounded up, so that the screen keeps still as the text changes."""
    lines = draw(figure, room)
    least = _LEAST_SCENE if isinstance(figure, Note) and figure.centred else room.width * 2 // 3
    return min(room.width, max(8 * (breadth(lines) // 8 + 1), least)), min(room.height, max(len(lines), 4))


@fits.register
def _note_fits(note: Note, room: Room) -> bool:
    return len(draw(note, room)) == len(note.lines) <= room.height


@measure.register
def _sheet_size(sheet: Sheet, room: Room) -> Cell:
    return min(room.width, 12 + 9 * len(sheet.headers)), min(room.height, len(sheet.rows) + bool(sheet.headers))
