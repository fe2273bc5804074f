"""FrozenLake maps: read as people type them, or drawn at random."""

import re
from collections.abc import Iterable

import numpy as np

from rlterm.core.errors import Error
from rlterm.envs import maps

MAX_SIDE = maps.MAX_SIDE
_SEPARATORS = str.maketrans("", "", " \t,;|")
_ALLOWED = "The letters allowed are S (start), F (frozen), H (hole) and G (goal)."


def read_map(file: object) -> list[str]:
    return maps.read_file(file, parse_map)


def parse_map(lines: Iterable[str]) -> list[str]:
    """Rows of S, F, H and G. Letter case, separators, comments and Python's list syntax do not matter."""
    lines = list(lines)
    typed = maps.numbered_rows(_without_comment(line, number) for number, line in enumerate(lines, 1))
    rows = [(number, text.translate(_SEPARATORS)) for number, text in typed]
    for number, row in rows:
        maps.require_within_limit(len(row))
        if wrong := re.search(r"[^SFHGsfhg]", row):
            maps.refuse_cell(number, wrong.start(), wrong[0], _ALLOWED)
    maps.require_rectangle(rows)
    for number, line in enumerate(lines, 1):
        if re.sub(r"[^\w#]", "", line) == "#" * len(rows[0][1]):
            raise _wall(number)
    lake = [row.upper() for _, row in rows]
    for letter, meaning in (("S", "start"), ("G", "goal")):
        if not any(letter in row for row in lake):
            raise Error(f"the map has no {letter}, the {meaning}.")
    return lake


def _without_comment(line: str, number: int) -> str:
    """A # that has only cells after it is itself a cell: a wall, which a lake cannot have."""
    before, mark, after = line.partition("#")
    is_cell = re.fullmatch(r"[#SFHG]*|[#sfhg]*", re.sub(r"[^\w#]", "", after))
    if mark and is_cell and re.search(r"\w", line):
        raise _wall(number)
    return before


def _wall(line: int) -> Error:
    return Error(f"line {line} has a # among its cells, and a lake has no walls. Use H, or the env gridworld.")


def random_map(size: int, holes: float, seed: int) -> list[str]:
    """A square lake with one random path from corner to corner kept free of holes."""
    rng = np.random.default_rng(seed)
    tiles = np.where(rng.random((size, size)) < holes, b"H", b"F")
    down = rng.permutation(np.arange(2 * size - 2) % 2)
    tiles[np.cumsum(down), np.cumsum(1 - down)] = b"F"
    tiles[0, 0], tiles[-1, -1] = b"S", b"G"
    return [row.tobytes().decode() for row in tiles]
