"""FrozenLake maps: read as people type them, or drawn at random."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rlterm.core.errors import Error

MAX_SIDE = 2048
MAX_FILE_BYTES = 32 * 2**20

_DECORATION = str.maketrans("", "", " \t\u00a0\u200b\ufeff,;|\"'‘’“”[]()")
_QUOTED_ROW = re.compile(r"""["'‘’“”]([A-Za-z]{2,})["'‘’“”]""")


def read_map(file: object) -> list[str]:
    path = Path(str(file)).expanduser()
    if not path.is_file():
        raise Error(f"there is no map file {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Error(f"{path.name} is larger than a map may be ({MAX_FILE_BYTES >> 20} MB).")
    try:
        return parse_map(path.read_text(encoding="utf-8-sig", errors="replace").splitlines())
    except (Error, OSError) as error:
        raise Error(f"{path.name}: {error}") from None


def parse_map(lines: Iterable[str]) -> list[str]:
    """Rows of S, F, H and G. Letter case, separators, comments and Python's list syntax do not matter."""
    rows: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        text = re.sub(r"^\s*(\w+\s*=\s*(?=\[)|sep=.$)", "", line.partition("#")[0])
        pieces = _QUOTED_ROW.findall(text) or re.split(r"\]\s*,?\s*\[", text)
        rows += [(number, row) for piece in pieces if (row := piece.translate(_DECORATION))]
        if len(rows) > MAX_SIDE or (rows and len(rows[-1][1]) > MAX_SIDE):
            raise Error(f"a map may have at most {MAX_SIDE} rows and columns.")
    if not rows:
        raise Error("the map is empty.")
    widths = [len(row) for _, row in rows]
    width = max(dict.fromkeys(widths), key=widths.count)
    for number, row in rows:
        if wrong := re.search(r"[^SFHGsfhg]", row):
            if wrong[0] in "\ufffd\0":
                raise Error(f"line {number} is not UTF-8 text. Save the file as UTF-8.")
            raise Error(
                f"line {number}, column {wrong.start() + 1} has {wrong[0]!r}. "
                "The letters allowed are S (start), F (frozen), H (hole) and G (goal)."
            )
    for number, row in rows:
        if len(row) != width:
            raise Error(f"line {number} has {len(row)} cells where the others have {width}.")
    lake = [row.upper() for _, row in rows]
    for letter, meaning in (("S", "start"), ("G", "goal")):
        if not any(letter in row for row in lake):
            raise Error(f"the map has no {letter}, the {meaning}.")
    return lake


def random_map(size: int, holes: float, seed: int) -> list[str]:
    """A square lake with one random path from corner to corner kept free of holes."""
    rng = np.random.default_rng(seed)
    tiles = np.where(rng.random((size, size)) < holes, b"H", b"F")
    down = rng.permutation(np.arange(2 * size - 2) % 2)
    tiles[np.cumsum(down), np.cumsum(1 - down)] = b"F"
    tiles[0, 0], tiles[-1, -1] = b"S", b"G"
    return [row.tobytes().decode() for row in tiles]
