"""From a session's name to its file."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from rlterm.core.errors import Error, find

SUFFIX = ".rlterm"
BACKUP = ".bak"
_NAME = re.compile(r"\w[\w.=,+@ -]{0,99}")
_PACKAGE = Path(__file__).parents[1]


def folder() -> Path:
    if chosen := os.environ.get("RLTERM_SESSIONS"):
        return Path(chosen).expanduser().resolve()
    local = Path("sessions")
    return local.resolve() if local.is_dir() else data_folder()


def data_folder() -> Path:
    return (platformdirs.user_data_path("rlterm") / "sessions").resolve()


def examples() -> dict[str, Path]:
    """The trained sessions that ship with rlterm: inside the wheel, or in a checkout's sessions folder."""
    paths = [*(_PACKAGE.parent / "sessions").glob(f"example-*{SUFFIX}"), *(_PACKAGE / "examples").glob(f"*{SUFFIX}")]
    return {path.stem: path.resolve() for path in sorted(paths)}


def saved() -> dict[str, Path]:
    """The user's own sessions, the most recently saved first."""
    paths = [path for path in folder().glob(f"*{SUFFIX}") if path.is_file() and not is_example(path)]
    return {path.stem: path for path in sorted(paths, key=lambda path: -path.stat().st_mtime)}


def is_example(path: Path) -> bool:
    return path.resolve() in examples().values()


def path_for(session: str | os.PathLike[str]) -> Path:
    """Where a name or a path points, whether or not a session is there yet."""
    text = str(session)
    if "\0" in text or not text.isprintable():
        raise Error(f"{text[:80]!r} cannot name a session: it holds control characters.")
    if text.endswith((SUFFIX, SUFFIX + BACKUP)):
        return Path(text).expanduser().resolve()
    if os.sep in text or not isinstance(session, str):
        return Path(text + SUFFIX).expanduser().resolve()
    if not _NAME.fullmatch(text):
        raise Error(f"{text[:80]!r} cannot name a session. Use up to 100 letters, digits, dots and dashes.")
    return folder() / (text + SUFFIX)


def existing(session: str | os.PathLike[str]) -> Path:
    """The file of a session that must exist."""
    path = path_for(session)
    if os.path.isfile(path):  # noqa: PTH113  (False, not an exception, inside a folder that we may not read)
        return path
    if path.parent == folder() and Path(session).suffix != SUFFIX:
        known = {**examples(), **saved()}
        if not Path(session).is_file():
            return known[find(path.stem, known, "session")]
    if os.path.isfile(session):  # noqa: PTH113
        return Path(session).resolve()
    if os.path.isfile(inside := folder() / f"{str(session).removesuffix(SUFFIX)}{SUFFIX}"):  # noqa: PTH113
        return inside.resolve()
    raise Error(f"there is no session at {path}, or it may not be read.")


def unused(stem: str, within: Path | None = None) -> Iterator[Path]:
    """Those of stem-1, stem-2, ... that no session has."""
    stem = re.sub(r"[^\w.]+", "-", re.sub(r"^example-|-\d+$", "", stem)).strip("-.").lower()[:80] or "run"
    paths = ((within or folder()) / f"{stem}-{number}{SUFFIX}" for number in itertools.count(1))
    return (path for path in paths if not os.path.exists(path))  # noqa: PTH110


def remove(path: Path) -> None:
    """Delete a session and the files that serve it. The caller holds the lock."""
    for each in (path, path.with_name(path.name + BACKUP), companion(path, "draft"), companion(path, "lock")):
        each.unlink(missing_ok=True)


def companion(path: Path, purpose: str) -> Path:
    """A hidden file that serves a session's."""
    return path.with_name(f".{path.name}.{purpose}")
