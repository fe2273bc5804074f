"""Files that users take away, such as exports."""

import csv
import io
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rlterm.core.errors import Error, find


def target(file: str | os.PathLike[str], endings: Sequence[str], overwrite: bool) -> tuple[Path, str]:
    """The path to write, and which of `endings` it has."""
    path = Path(file).expanduser().resolve()
    ending = find(path.suffix, endings, "file ending")
    if os.path.exists(path) and not overwrite:  # noqa: PTH110
        raise Error(f"{path} exists. Choose another name, or add `overwrite`.")
    if not os.path.isdir(path.parent):  # noqa: PTH112
        raise Error(f"could not write {path}: there is no folder {path.parent}.")
    return path, ending


def write(path: Path, data: bytes) -> None:
    """In one step, so that a full disk does not cost the old file."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as draft:
            Path(draft, path.name).write_bytes(data)
            Path(draft, path.name).replace(path)
    except OSError as error:
        raise Error(f"could not write {path}: {error.strerror}.") from None


def as_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    def inert(cell: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        risky = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and not cell.lstrip("-").isdecimal()
        return f"'{cell}" if risky else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    return text.getvalue().encode()
