"""Grid worlds, and values laid out on them. Each takes the largest tiles that fit; large maps scroll or shrink."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import DIFFERS, Board, Cell, Field, HeatMap, Tone
from rlterm.core.words import brief, compact, printable
from rlterm.views.axes import extent
from rlterm.views.canvas import DIM, TONES, Line, Paint, Room, Span, captioned, draw, fits, length, measure, window
from rlterm.views.tiles import CHECKED, FLOOR, VISITED, Text, Tile, body_rows, chip, is_lined, painted, terrain

_TIES = {"←→": "↔", "↑↓": "↕", "←↑": "↖", "↑→": "↗", "→↓": "↘", "←↓": "↙"}
_PLAIN: Tone = ""
_COMPASS = 13  # the width that holds a value on either side of an arrow

# For each height of a tile, the least and the most width.
_BOARD_TILES = {h: (max(h + 1, 2 * h - 1), round(2.2 * h) + 1) for h in range(11, 1, -1)} | {1: (1, 3)}
_FIELD_TILES = {h: (2 * h + 1, max(16, round(2.4 * h) + 1)) for h in range(9, 3, -1)}
_FIELD_TILES |= {3: (6, 9), 2: (4, 7), 1: (2, 7)}


def _largest(tiles: dict[int, Cell], shape: Sequence[int], width: int, height: int) -> Cell | None:
    across, down = width // shape[1], height // shape[0]
    return next(((min(across, most), h) for h, (least, most) in tiles.items() if h <= down and least <= across), None)


def _windows(shape: Sequence[int], size: Cell, centre: Cell | None, room: Room) -> tuple[range, range]:
    row, column = room.pointed or np.add(centre or (0, 0), room.pan).tolist()
    return window(shape[0], room.height // size[1], row), window(shape[1], room.width // size[0], column)


def _where(rows: range, columns: range) -> str:
    return f"rows {rows[0]}-{rows[-1]}, columns {columns[0]}-{columns[-1]} …"


def _tiled(tile_at: Callable[[Cell], Tile], rows: range, columns: range, size: Cell, room: Room) -> list[Line]:
    lines: list[Line] = []
    lined, pointed = is_lined(room), room.pointed
    flat = size[1] == 1 and not lined  # with no gap between rows, a checked floor parts them
    for row in rows:
        band: list[Line] = [[] for _ in range(size[1])]
        for column in columns:
            tile = tile_at((row, column))
            if (row, column) == pointed:
                body = tuple(
                    tuple((text, "" if " on " not in style else style) for text, style in each) for each in tile.body
                )
                tile = tile._replace(paint=chip("cursor", room), body=body, solid=False)
            if flat:
                checked = tile.paint is FLOOR and (row + column) % 2
                tile = tile._replace(joined=size[0] <= 3, paint=CHECKED if checked else tile.paint)
            for line, part in zip(band, painted(tile, *size, lined), strict=True):
                line += room.tagged(part, row, column)
        lines += (
            [[*line[:-1], (line[-1][0][:-1] + " ", line[-1][1])] for line in band] if lined and size[1] > 1 else band
        )
    return lines


def _name(figure: Board | Field, cell: Cell, s: Cell | None, s_next: Cell | None, width: int, room: Room) -> Span:
    """A state's name, on the colour that it has in the equation if it is s or s′."""
    name = printable(figure.names(cell)) if figure.names else ""
    if cell not in (s, s_next):
        return name, ""
    role = "s" if cell == s else "s′"
    text = next((text for text in (f"{role} {name}".strip(), role + name, name) if len(text) <= width), role)
    return text, chip("state" if cell == s else "next", room).style


# Boards


@measure.register
def _board_size(board: Board, room: Room) -> Cell:
    size = _largest(_BOARD_TILES, board.tiles.shape, room.width, room.height)
    return (size[0] * board.tiles.shape[1], size[1] * board.tiles.shape[0]) if size else (room.width, room.height)


@fits.register
def _board_fits(board: Board, room: Room) -> bool:
    return _largest(_BOARD_TILES, board.tiles.shape, room.width - board.tiles.shape[1], room.height) is not None


@draw.register
def _board(board: Board, room: Room) -> list[Line]:
    fit = _largest(_BOARD_TILES, board.tiles.shape, room.width, room.height - bool(board.caption))
    fit = fit or _largest(_BOARD_TILES, board.tiles.shape, room.width, room.height)
    if fit is None and not (room.zoomed or room.pointed):
        return _whole_board(board, room)
    size, move = fit or (2, 1), board.move
    rows, columns = _windows(board.tiles.shape, size, board.agent, room.sized(room.width, room.height - (not fit)))
    width, trail = size[0] - (size[1] > 1 or (size[0] > 1 and is_lined(room))), set(move.trail if move else ())
    s, s_next = (move.origin, board.agent) if move else (None, None)
    looks: dict[str, Tile] = {}

    def tile_at(cell: Cell) -> Tile:
        if (letter := board.tiles.item(cell)) not in looks:
            text, tone = board.legend.get(letter, (letter, _PLAIN))
            looks[letter] = terrain(printable(text), tone, width, room)
        tile = looks[letter]
        if cell == board.agent:
            tile = _with_agent(tile, board.token, width, size[1], room)
        elif move and cell == s:
            chosen = (
                (f" {move.chosen} ", f"bold {chip('state', room).style}")
                if width > 6
                else (move.chosen, TONES["state"])
            )
            arrows = chosen, (f"{' ' * (width > 6)}↝{move.slip}" * bool(move.slip), "bold bright_red")
            tile = tile._replace(body=(arrows[: 1 + (len(move.chosen) + 2 <= width)],))
        elif cell in trail and (tile.paint is FLOOR or not tile.paint.ground):
            body = tile.body if tile.body and tile.body[0][0][0] != "·" else ((("•", TONES["state"]),),)
            tile = tile._replace(paint=VISITED if tile.paint is FLOOR else tile.paint, body=body)
        if size[1] > 1 and not tile.solid:
            tile = tile._replace(name=_name(board, cell, s, s_next, width, room))
        return tile._replace(fence=True) if board.fences is not None and board.fences[cell] else tile

    return captioned(_tiled(tile_at, rows, columns, size, room), board.caption if fit else _where(rows, columns), room)


def _with_agent(tile: Tile, token: str, width: int, height: int, room: Room) -> Tile:
    """A disc, as large as the tile allows, which leaves the tile's own colour in sight."""
    face, rows = chip("plain", room), body_rows(height)
    if height == 1 or width < len(token) + 2:
        return tile._replace(paint=face, body=(((token[:width], "bold"),),))
    if rows < 3 or width < 8 or is_lined(room):
        return tile._replace(
            body=(
                ((f" {token} ", f"bold {face.style}"),),
                *tile.body * (tile.paint is not FLOOR and bool(tile.paint.ground)),
            )
        )
    middle = ((token.center(7), f"bold {face.style}"),)
    return tile._replace(body=((("▗▟███▙▖", face.ground),), middle, (("▝▜███▛▘", face.ground),)))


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
    small = Board(tiles, agent, board.legend, f"1 row in {every}")
    return _board(small, room._replace(zoomed=True, probing=False))


# Values


def _margins(field: Field) -> Cell:
    return max(map(len, field.row_labels), default=-1) + 1, int(bool(field.column_labels))


def _field_tile(field: Field, room: Room) -> Cell | None:
    left, top = _margins(field)
    size = _largest(_FIELD_TILES, field.values.shape, room.width - left, room.height - top)
    has_actions = field.values.ndim == 3 or field.policy is not None
    least = 1 + max(map(len, field.glyphs), default=1) if has_actions else 3
    if size == (4, 1) and has_actions and least == 2:  # a number would not fit, and gaps would make stripes
        size = 3, 1
    if size and size[0] == 3 and not has_actions:
        finite = field.values[np.isfinite(field.values)]
        least += bool(np.any((finite <= -9.5) | (finite >= 99.5))) and field.values.dtype.kind != "i"
    return size if size and size[0] >= least else None


@measure.register
def _field_size(field: Field, room: Room) -> Cell:
    if (size := _field_tile(field, room)) is None:
        return (min(room.width, 2 * room.height + 4) if field.row_labels else room.width), room.height
    left, top = _margins(field)
    return left + size[0] * field.values.shape[1], top + size[1] * field.values.shape[0]


@fits.register
def _field_fits(field: Field, room: Room) -> bool:
    return _field_tile(field, room) is not None


def best_of(values: Array) -> Array:
    """Each cell's value, over the actions that it offers."""
    return values if values.ndim == 2 else np.asarray(np.fmax.reduce(values, axis=2))


@draw.register
def _field(field: Field, room: Room) -> list[Line]:
    fit = _field_tile(field, room.sized(room.width, room.height - bool(field.caption))) or _field_tile(field, room)
    whole = bool(field.row_labels) or (field.values.ndim == 2 and field.policy is None)  # unless the user zooms
    if fit is None and room.zoomed != whole and not room.pointed:
        return _whole_field(field, room)
    size, (left, top) = fit or (7, 1), _margins(field)
    inner = room.sized(room.width - left, room.height - top - (not fit))
    rows, columns = _windows(field.values.shape, size, field.marked, inner)
    part = np.s_[rows.start : rows.stop, columns.start : columns.stop]
    best = best_of(field.values[part])
    open_ = np.isfinite(best) & (True if field.blocked is None else field.blocked[part] == "")
    low, high = extent([best[open_], field.bounds])

    def tile_at(cell: Cell) -> Tile:
        heat = room.heat(best.item(cell[0] - rows.start, cell[1] - columns.start), low, high)
        return _value_tile(field, cell, heat, size, room)

    lines = _tiled(tile_at, rows, columns, size, room)
    if left:
        labels = {i * size[1] + size[1] // 2: field.row_labels[row] for i, row in enumerate(rows)}
        lines = [[(labels.get(y, "").rjust(left - 1) + " ", DIM), *line] for y, line in enumerate(lines)]
    if top:
        names = (field.column_labels[column].center(size[0] - 1).ljust(size[0]) for column in columns)
        lines.insert(0, [(" " * left + "".join(names), DIM)])
    return captioned(lines, field.caption if fit else _where(rows, columns), room)


def _value_tile(field: Field, cell: Cell, heat: Paint, size: Cell, room: Room) -> Tile:
    width, height, sign = size[0] - 1, size[1], field.signs.get(cell, "")
    name = _name(field, cell, field.marked, field.reached, width - len(sign), room)
    corner = sign, chip("state" if sign == DIFFERS else "plain", room).style
    if blocked := "" if field.blocked is None else field.blocked.item(cell):
        tone: Tone = "good" if blocked[0] in "G+" else "bad" if blocked[0] == "-" else "dim"
        return terrain(blocked, tone, width, room)._replace(name=name if name[1] or blocked != "█" else ("", ""))

    values = field.values[cell].tolist()
    offered = [value for value in values if value > -math.inf] if field.values.ndim == 3 else [values]
    value = max(offered, default=math.nan)
    action = "" if field.policy is None else field.glyphs[field.policy[cell]]
    action = action or (_best_action(values, value, field.glyphs) if field.values.ndim == 3 else "")
    # Of two actions with letters, each has a colour, so that the boundary between them shows.
    lettered = len(field.glyphs) == 2 and action.isalpha() and room.colors > 16
    color = chip("second" if action == field.glyphs[1] else "first", room) if lettered else None
    apart = " " * (len(action) > 1 or action.isalnum())
    digits = min(width - len(action + apart), 4 + (value < 0 or abs(value) >= 100))
    count = 0 if field.counts is None else field.counts[cell].sum()

    def number(digits: int) -> str:
        if field.values.dtype.kind != "i":
            return compact(value, digits)
        return next(
            (text for places in (3, 2, 1) if len(text := brief(value, places)) <= digits), compact(value, digits)
        )

    body: tuple[Text, ...]
    if width >= _COMPASS and height > 3 and field.values.ndim == 3 and sorted(field.glyphs[:4]) == sorted("←↓→↑"):
        body = _compass(dict(zip(field.glyphs, values, strict=True)), value, action)
        body = (body[0], (), body[1], (), body[2]) if body_rows(height) >= 5 else body
        corner = corner if sign or not count else (f"n={brief(count, 2)}", heat.faint)
    elif (digits >= 3 and number(digits) != "…") or not action:
        action = "" if action == "·" and value == 0 else action
        apart = " " if action and value == 0 else apart * bool(action)
        body = (((action, color.style if color else "bold"), (apart + number(digits), "")),)
        visits = [text for text in (f"n={brief(count, 2)}", brief(count, 2)) if count and len(text) <= width]
        body += tuple(((text, heat.faint.partition(" on ")[0]),) for text in visits[:1])
    elif height > 1 and not sign and len(action) == 1 and not color and number(width) != "…":
        body, corner = (((number(width), ""),),), (action, f"bold {heat.style}")
        name = _name(field, cell, field.marked, field.reached, width - 1, room)
    else:
        body, heat = (((action, "bold"),),), color or heat
    if height == 1 and (name[1] or sign):  # no room for a name or a sign
        role = "state" if cell == field.marked or sign == DIFFERS else "next" if name[1] else "plain"
        heat, body = chip(role, room), ((*body[0], (sign * (length(list(body[0])) < width), "")),)
    return Tile(heat, body, name, corner)


def _compass(values: dict[str, float], best: float, action: str) -> tuple[Text, ...]:
    def side(arrow: str, align: str) -> Span:
        shown = compact(values[arrow], 4 + (abs(values[arrow]) >= 10 or values[arrow] < 0))
        return f"{shown if values[arrow] > -math.inf else '':{align}5}", "bold" * (values[arrow] == best)

    return (side("↑", "^"),), (side("←", ">"), (f" {action} ", "bold"), side("→", "<")), (side("↓", "^"),)


def tied(values: Sequence[float], top: float) -> list[int]:
    """The actions whose values are the best, up to rounding."""
    return [action for action, value in enumerate(values) if value >= top - 1e-9 * abs(top)]


def _best_action(values: list[float], top: float, glyphs: Sequence[str]) -> str:
    """The best action, or a sign for the actions that tie."""
    best = sorted(glyphs[action] for action in tied(values[: len(glyphs)], top))
    if len(best) <= 1:
        return "".join(best)
    return "·" if len(best) == sum(value > -math.inf for value in values) else _TIES.get("".join(best), "*")


def _whole_field(field: Field, room: Room) -> list[Line]:
    every = max(1, max(field.values.shape[:2]) // 200)
    heat = HeatMap(best_of(field.values[::every, ::every]), caption=field.caption)
    return draw(heat, room._replace(probing=room.probing and every == 1))
