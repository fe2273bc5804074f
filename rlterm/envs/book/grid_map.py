"""Gridworld maps, read as people type them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.figures import Cell
from rlterm.core.settings import real
from rlterm.envs import maps
from rlterm.envs.book.base import MAX_REWARD

EXIT = "$"  # the tile of a numbered exit
ALLOWED = "The cells allowed are S (start), . (floor), # (wall), G (goal), H (hole), C (cliff) and numbers (exits)."

_LETTERS = "SsGgHhCcFf._#"
_PLAIN = str.maketrans("sghcFf_", "SGHC...")
_UNSIGNED = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(rf"[-+]?{_UNSIGNED}", re.ASCII)
_RUN_TOGETHER = re.compile(r"[-+]\d+(?:\.\d+)?(?:e[-+]\d+)?|.")
# `#` is also a wall, so only words make it a comment.
_COMMENT = re.compile(r"(?<![^\s,;\"])#+(?: +(?=\w)|(?=[^\W\d_]{3}))([^#]*)$")
_WORD = re.compile(rf"(?<!\w)(?!{_UNSIGNED}\b)(?=\w\w)\w*?[^\W\d{_LETTERS}]")


@dataclass(frozen=True, eq=False)
class GridMap:
    tiles: Array  # [row, column], each one of S . # G H C and EXIT
    exits: dict[Cell, float]

    def rows(self) -> list[str]:
        """The map as text that reads back the same."""
        rows: list[str] = self.tiles.view(f"U{self.tiles.shape[1]}").ravel().tolist()
        if not self.exits:
            return rows
        return [" ".join(self._spelt(row, text)) if EXIT in text else " ".join(text) for row, text in enumerate(rows)]

    def _spelt(self, row: int, tiles: str) -> Iterable[str]:
        for column, tile in enumerate(tiles):
            yield f"{self.exits[row, column]:+}".removesuffix(".0") if tile == EXIT else tile

    def edited(self, cell: Cell, text: str) -> "GridMap":
        """This map with one cell typed anew."""
        tile, rewards = _read_cells(cell[0] + 1, ["."] * cell[1] + [text.strip()])
        tiles, exits = self.tiles.copy(), {place: reward for place, reward in self.exits.items() if place != cell}
        tiles[cell] = tile[-1]
        return GridMap(tiles, exits | {(cell[0], column): reward for column, reward in rewards.items()})


def from_rows(desc: object) -> GridMap:
    """A map given as a setting: a list of rows, or text with a comma or a line break after each."""
    if isinstance(desc, str):
        return parse_map(desc.splitlines() if "\n" in desc else desc.split(","))
    if not isinstance(desc, list | tuple | np.ndarray):
        raise Error("a map must be a list of rows, as in S..,.#.,..G.")
    return parse_map(row if isinstance(row, str) else " ".join(np.ravel(row).astype(str)) for row in desc)


def parse_map(lines: Iterable[str]) -> GridMap:
    """Letter case, separators, comments and Python's list syntax do not matter."""
    rows: list[tuple[int, str]] = []
    exits: dict[Cell, float] = {}
    typed = [(line, *_split(line, text)) for line, text in maps.numbered_rows(map(_without_comment, lines))]
    margin = min(blanks for _, blanks, _ in typed)
    for row, (line, blanks, cells) in enumerate(typed):
        tiles, rewards = _read_cells(line, [""] if blanks > margin else cells)
        rows.append((line, tiles))
        exits |= {(row, column): reward for column, reward in rewards.items()}
    maps.require_rectangle(rows)
    return GridMap(np.array([tiles for _, tiles in rows]).view("U1").reshape(len(rows), -1), exits)


def _without_comment(line: str) -> str:
    comment = _COMMENT.search(line)
    return line[: comment.start()] if comment and _WORD.search(comment[1]) else line


def _split(line: int, row: str) -> tuple[int, str | list[str]]:
    """How many empty cells a spreadsheet left before a row, and the row's cells."""
    text = row.replace("−", "-").replace("–", "-").replace("…", "...").rstrip(" \t,;|").lstrip(" |")
    separator = next((mark for mark in ";|\t," if mark in text.lstrip()), None)
    if separator == "\t":
        text = re.sub(r"\t+", "\t", text.lstrip()).replace(",\t", "\t")
    if separator != ",":
        if unclear := re.search(rf"(?<![\d.,])[1-9]\d{{0,2}}[,{'.' * (separator == ';')}]\d{{3}}(?!\d)", text):
            raise Error(f"line {line} has {unclear[0]}, which may be thousands or decimals. Write 1500 or 1.5.")
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)  # a decimal comma
    inner = text.lstrip(" \t,;")
    blanks = len(re.findall("[,;]", text[: len(text) - len(inner)]))
    cells = inner.split(separator, maps.MAX_SIDE)
    if len(cells) == 1:
        maps.require_within_limit(len(inner))
        return blanks, _RUN_TOGETHER.findall(inner) if re.search("[-+]", inner) else inner
    maps.require_within_limit(len(cells))
    return blanks, list(map(str.strip, cells))


def _read_cells(line: int, cells: str | list[str]) -> tuple[str, dict[int, float]]:
    """A row's tiles, and the reward of each exit by its column."""
    if set(cells) <= set(_LETTERS):
        return "".join(cells).translate(_PLAIN), {}
    rewards = {}
    for column, cell in enumerate(cells):
        if _NUMBER.fullmatch(cell):
            rewards[column] = real(f"the exit on line {line}", float(cell), -MAX_REWARD, MAX_REWARD)
        elif not cell:
            raise Error(f"line {line}, column {column + 1} is empty. Write . for the floor.")
        elif not set(cell) <= set(_LETTERS):
            maps.refuse_cell(line, column, cell, ALLOWED)
        elif len(cell) > 1:
            maps.refuse_cell(line, column, cell, "Separate every cell or none, and write . for the floor, not a space.")
    return "".join(EXIT if column in rewards else cell for column, cell in enumerate(cells)).translate(_PLAIN), rewards
