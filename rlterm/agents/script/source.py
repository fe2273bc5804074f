"""A script or a notebook as code to run, and what can be read from its text."""

import ast
import json
import linecache
import re
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from rlterm.core.errors import Error, UserCodeError
from rlterm.core.usercode import read_source, user_traceback

EXAMPLE = Path(__file__).with_name("example.py")
_WRAPPING_MAGICS = ("time", "timeit", "capture", "prun")  # these only measure or hide the code that they are given
_HARMLESS_MAGICS = ("matplotlib", "load_ext", "reload_ext", "autoreload", "config")


class Source(NamedTuple):
    path: Path
    cells: list[CodeType]  # a script has one
    skipped: list[str]  # a notebook's lines that are not Python


def load(file: str) -> Source:
    path = EXAMPLE if file == "example" and not Path(file).is_file() else Path(file).expanduser().resolve()
    if not path.is_file():
        raise Error(f"there is no file {path}.")
    text, skipped = read_source(path), list[str]()
    texts = _cells(path, text) if path.suffix.lower() == ".ipynb" else {str(path): text}
    cells = []
    for name, cell in texts.items():
        python = cell if name == str(path) else _as_python(cell, skipped)
        linecache.cache[name] = len(python), None, python.splitlines(keepends=True), name  # edits must not show
        try:
            cells.append(compile(python, name, "exec", dont_inherit=True))
        except SyntaxError as error:
            raise UserCodeError(f"{path.name} is not valid Python.\n{user_traceback(error)}") from None
    return Source(path, cells, skipped)


def _cells(path: Path, text: str) -> dict[str, str]:
    try:
        code = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
        return {f"{path}, cell {number}": "".join(cell["source"]) for number, cell in enumerate(code, 1)}
    except (ValueError, LookupError, TypeError):
        raise Error(f"{path.name} is not a Jupyter notebook of format 4.") from None


def _as_python(cell: str, skipped: list[str]) -> str:
    """A magic is known by the parser stopping at it, so a `%` within a string or an expression stays."""
    if (magic := re.match(r"\s*%%(\w+).*", cell)) and magic[1] not in _WRAPPING_MAGICS:
        skipped.append(magic[0].strip())
        return ""
    lines = cell.split("\n")
    while True:
        try:
            ast.parse("\n".join(lines))
            break
        except SyntaxError as error:
            place = min(error.lineno or 1, len(lines)) - 1
        line = lines[place].strip()
        if not re.match(r"(\w+ *= *)?[!%]|\?|[\w.]+\?+$|(pip|conda|apt|apt-get) +install\b", line):
            break
        indent, (word, _, rest) = lines[place].partition(line)[0], line.partition(" ")
        kept = word in ("%time", "%prun")
        if not kept and word.lstrip("%") not in _HARMLESS_MAGICS and not word.startswith("%%"):
            skipped.append(line)
        lines[place] = indent + (rest.strip() if kept else "pass")
        while line.endswith("\\") and not kept and (place := place + 1) < len(lines):
            line, lines[place] = lines[place].rstrip(), ""
    return "\n".join(lines)


def text_of(file: str) -> str:
    return "".join(linecache.getlines(file))


@lru_cache(maxsize=64)
def nodes(text: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(text)))
    except SyntaxError:  # a module that was edited after it was imported
        return []


def loop_around(file: str, line: int) -> int:
    """The first line of the innermost loop that holds this line, or else the line itself."""
    loops = [node for node in nodes(text_of(file)) if isinstance(node, ast.For | ast.While)]
    return max((loop.lineno for loop in loops if loop.lineno <= line <= (loop.end_lineno or 0)), default=line)


def quoted(file: str, line: int) -> str:
    return f"{Path(file).name}:{line}  {linecache.getline(file, line).strip()}"
