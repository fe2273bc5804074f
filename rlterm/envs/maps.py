"""What lakes and gridworlds share: finding the rows of a map, however it was typed or saved."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NoReturn, TypeVar

from rlterm.core.errors import Error

MAX_SIDE = 2048
MAX_FILE_BYTES = 32 * 2**20

Map = TypeVar("Map")

_DECORATION = str.maketrans("\u00a0", " ", "\u200b\ufeff\"'‘’“”[]()")
_QUOTED = re.compile(r"""["'‘’“”]([^"'‘’“”]*)["'‘’“”]""")


def read_file(file: object, parse: Callable[[Iterable[str]], Map]) -> Map:
    path = Path(str(file)).expanduser()
    if not path.is_file():
        raise Error(f"there is no map file {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Error(f"{path.name} is larger than a map may be ({MAX_FILE_BYTES >> 20} MB).")
    try:
        return parse(path.read_text(encoding="utf-8-sig", errors="replace").splitlines())
    except (Error, OSError) as error:
        raise Error(f"{path.name}: {error}") from None


def numbered_rows(lines: Iterable[str]) -> list[tuple[int, str]]:
    """The text of each row, with its line's number. Blank lines and Python's list syntax are left out."""
    rows: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        if "\ufffd" in line or "\0" in line:
            raise Error(f"line {number} is not UTF-8 text. Save the file as UTF-8.")
        text = re.sub(r"^\s*(\w+\s*=\s*(?=\[)|sep=.$|```.*)", "", line)
        text = re.sub(r"\((\d[\d.]*)\)", r"-\1", text)  # a negative number, as a spreadsheet may write it
        pieces = _QUOTED.findall(text)
        if not any(len(piece.strip()) > 1 and not re.search(r"^\W*\d[\d.,]*\s*$", piece) for piece in pieces):
            pieces = re.split(r"\]\s*,?\s*\[", text)  # what is quoted is cells, not rows
        pieces = [piece.translate(_DECORATION) for piece in pieces]
        rows += [(number, piece) for piece in pieces if re.search(r"[^\s,;|]", piece)]
        require_within_limit(len(rows))
    if not rows:
        raise Error("the map is empty.")
    return rows


def require_within_limit(side: int) -> None:
    if side > MAX_SIDE:
        raise Error(f"a map may have at most {MAX_SIDE} rows and columns.")


def require_rectangle(rows: Sequence[tuple[int, str]]) -> None:
    """Each row is its line's number, and one character for each cell."""
    widths = [len(row) for _, row in rows]
    width = max(dict.fromkeys(widths), key=widths.count)
    for number, row in rows:
        if len(row) != width:
            raise Error(f"line {number} has {len(row)} cells where the others have {width}.")


def refuse_cell(line: int, column: int, cell: str, allowed: str) -> NoReturn:
    raise Error(f"line {line}, column {column + 1} has {cell[:20]!r}. {allowed}")
