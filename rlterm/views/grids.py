"""Grid worlds, and values laid out on them. Each takes the largest cells that fit; large maps scroll or shrink."""

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Board, Cell, Field, HeatMap
from rlterm.core.words import brief, compact, number
from rlterm.views.canvas import DIM, TONES, Line, Room, captioned, draw, merged, span, window

_TIES = {"←→": "↔", "↑↓": "↕", "←↑": "↖", "↑→": "↗", "→↓": "↘", "←↓": "↙"}
_COMPASS = (15, 3)  # a cell with room for the value of each of four directions
_FIELD_CELLS = (_COMPASS, (9, 2), (7, 2), (7, 1), (6, 2), (6, 1), (5, 2), (5, 1), (3, 1), (2, 1))
_BOARD_CELLS = ((7, 3), (5, 2), (4, 2), (4, 1), (3, 1), (2, 1), (1, 1))


def _windows(shape: tuple[int, ...], cell: Cell, centre: Cell | None, room: Room) -> tuple[range, range]:
    row, column = centre or (0, 0)
    rows = window(shape[0], room.height // cell[1], row + room.pan[0])
    return rows, window(shape[1], room.width // cell[0], column + room.pan[1])


def _largest(cells: tuple[Cell, ...], shape: tuple[int, ...], room: Room) -> Cell | None:
    return next(((w, h) for w, h in cells if w * shape[1] <= room.width and h * shape[0] <= room.height), None)


def _where(rows: range, columns: range) -> str:
    return f"from {rows[0]},{columns[0]}"


@draw.register
def _board(board: Board, room: Room) -> list[Line]:
    above_caption = room.sized(room.width, room.height - bool(board.caption))
    cell = _largest(_BOARD_CELLS, board.tiles.shape, above_caption) or _largest(_BOARD_CELLS, board.tiles.shape, room)
    if cell is None and not room.zoomed:
        return _whole_board(board, room)
    inner = room if cell else room.sized(room.width, room.height - 1)
    rows, columns = _windows(board.tiles.shape, cell or (2, 1), board.agent, inner)
    width, height = cell or (2, 1)
    lines: list[Line] = []
    for row in rows:
        line: Line = []
        for column in columns:
            tile = str(board.tiles[row, column])
            text, style = span(board.legend.get(tile, tile))
            if (row, column) == board.agent:
                agent = "@" if width < 3 else " @ "
                before = (width - len(agent)) // 2
                line += [(" " * before, ""), (agent, TONES["marked"]), (" " * (width - len(agent) - before), "")]
            else:
                line.append(((" " * ((width - 1) // 2) + text).ljust(width), style))
        lines += [merged(line)] + [[] for _ in range(height - 1)] * (row != rows[-1])
    return captioned(lines, board.caption if cell else _where(rows, columns), room)


def _whole_board(board: Board, room: Room) -> list[Line]:
    """Every few tiles of a map too large to show, with the agent and the rare tiles always among them."""
    height, width = board.tiles.shape
    every = max(-(-height // max(room.height - 1, 1)), -(-2 * width // room.width))
    across = -(-every // 2)
    tiles = board.tiles[::every, ::across].copy()
    for tile, (_, tone) in board.legend.items():
        if tone in ("", "good"):
            rows, columns = np.divmod(np.flatnonzero(board.tiles.view(np.uint32) == ord(tile)), width)
            tiles[rows // every, columns // across] = tile
    agent = board.agent and (board.agent[0] // every, board.agent[1] // across)
    return _board(Board(tiles, agent, board.legend, board.caption or f"1:{every}"), room._replace(zoomed=True))


@draw.register
def _field(field: Field, room: Room) -> list[Line]:
    margin = max(map(len, field.row_labels), default=-1) + 1
    inner = room.sized(room.width - margin, room.height - bool(field.column_labels))
    has_actions = field.values.ndim == 3 or field.policy is not None
    four_ways = field.values.ndim == 3 and sorted(field.glyphs) == sorted("←↓→↑")
    sizes = _FIELD_CELLS[2 if room.width < 60 else 0 if four_ways else 1 : None if has_actions else -1]
    fit = _largest(sizes, field.values.shape, inner)
    if field.row_labels:  # such a table is small, and better cropped than turned into a picture
        fit = fit or _largest(sizes, (1, field.values.shape[1]), inner.sized(inner.width, 1))
    if fit is None and room.zoomed:
        return _whole_field(field, room)
    cell = fit or (6, 1)
    rows, columns = _windows(field.values.shape, cell, field.marked, inner.sized(inner.width, inner.height - (not fit)))
    part = np.s_[rows.start : rows.stop, columns.start : columns.stop]
    best = field.values[part] if field.values.ndim == 2 else field.values[part].max(axis=2)
    open_ = np.isfinite(best) & (True if field.blocked is None else field.blocked[part] == "")
    low, high = (float(best[open_].min()), float(best[open_].max())) if open_.any() else (0.0, 0.0)

    lines: list[Line] = []
    if field.column_labels:
        lines.append([(" " * margin + "".join(field.column_labels[c].center(cell[0]) for c in columns), DIM)])
    for row in rows:
        labels = [field.row_labels[row] if margin else "", "", ""]
        band: list[Line] = [[(label.ljust(margin), DIM)] for label in labels[: cell[1]]]
        for column in columns:
            value = float(best[row - rows.start, column - columns.start])
            blocked = "" if field.blocked is None else str(field.blocked[row, column])
            style = DIM if blocked else room.heat(value, low, high)
            marked = (row, column) == field.marked
            texts = _cell(field, (row, column), blocked, cell, marked)
            for line, text in zip(band, texts, strict=True):
                line.append((text, f"{style} bold{' reverse' * (cell[0] < 7)}" if marked else style))
        lines += map(merged, band)
    scale = " to ".join(map(brief if field.values.dtype.kind == "i" else number, (low, high)))
    return captioned(lines, field.caption or (scale if fit else _where(rows, columns)), room)


def _cell(field: Field, place: Cell, blocked: str, size: Cell, marked: bool) -> list[str]:
    width, height = size
    values = field.values[place]
    visits = f"n={brief(count, 2)}" if field.counts is not None and (count := field.counts[place].sum()) else ""
    arrow = "" if field.policy is None else field.glyphs[field.policy[place]]
    if field.values.ndim == 3:
        arrow = _arrow(values, field.glyphs)
    if blocked:
        texts = [""] * ((height - 1) // 2) + [blocked, "", ""]
    elif size == _COMPASS:
        side = dict(zip(field.glyphs, (compact(value, 5) for value in values), strict=True))
        return [
            ("┌" if marked else " ") + side["↑"].center(13) + ("┐" if marked else " "),
            f" {side['←']:>5} {arrow} {side['→']:<5} ",
            ("└" if marked else " ") + f"{side['↓']:^13}" + ("┘" if marked else " "),
        ]
    elif width <= 3 and arrow:
        texts = [arrow]
    else:
        digits = width - len(arrow) - (2 if width >= 7 else width > 3)
        shown = brief(values) if field.values.dtype.kind == "i" else compact(float(np.max(values)), digits)
        texts = [
            arrow + (" 0" if shown == "0" and arrow else shown[:digits]),
            visits if len(visits) < width else visits[2:],
        ]
    if marked and width >= 7:
        texts[0] = f"[{texts[0].center(width - 2)}]"
    return [text[:width].center(width) for text in texts[:height]]


def _arrow(values: Array, glyphs: str) -> str:
    """The best action, or a sign for the actions that tie."""
    top = values.max()
    best = "".join(sorted(glyph for glyph, value in zip(glyphs, values, strict=True) if value >= top - 1e-9 * abs(top)))
    return best if len(best) == 1 else "·" if len(best) == len(glyphs) else _TIES.get(best, "+")


def _whole_field(field: Field, room: Room) -> list[Line]:
    every = max(1, max(field.values.shape[:2]) // 200)
    values = field.values[::every, ::every]
    return draw(HeatMap(values if values.ndim == 2 else values.max(axis=2)), room)
