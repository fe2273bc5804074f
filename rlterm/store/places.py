"""From a session's name to its file."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from rlterm.core.errors import Error, find, nearest, spelling

SUFFIX = ".rlterm"
BACKUP = ".bak"
LETTER = r"\w\x80-\U0010ffff"  # \w alone leaves out the vowel signs of Hindi and Thai
_NAME = re.compile(rf"[{LETTER}][{LETTER}.=,+@ -]{{0,99}}")
_NAME_BYTES = 238  # file systems allow 255, and the longest companion adds the rest
_JOINERS = dict.fromkeys(map(ord, "\u200c\u200d"))  # invisible, but part of Persian and Indic spelling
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
    if not text.translate(_JOINERS).isprintable():
        raise Error(f"{text[:80]!r} cannot name a session: it holds control characters.")
    file = text if text.endswith((SUFFIX, SUFFIX + BACKUP)) else text + SUFFIX
    *folders, name = os.fsencode(file.removesuffix(BACKUP).removesuffix(SUFFIX)).split(b"/")
    if len(name) > _NAME_BYTES or any(len(each) > 255 for each in folders) or len(os.fsencode(file)) > 3000:
        raise Error(f"{text[:40]!r}... cannot name a session: it is too long. A name may take {_NAME_BYTES} bytes.")
    if file == text or os.sep in text or not isinstance(session, str):
        return Path(os.path.realpath(os.path.expanduser(file)))  # noqa: PTH111  (no exception for an unknown ~user)
    if not _NAME.fullmatch(text):
        raise Error(f"{text[:80]!r} cannot name a session. Use up to 100 letters, digits, dots and dashes.")
    return folder() / file


def existing(session: str | os.PathLike[str]) -> Path:
    """The file of a session that must exist. A name may differ in case, and in `_` for `-`."""
    path = path_for(session)
    if os.path.isfile(path):  # noqa: PTH113  (False, not an exception, inside a folder that we may not read)
        return path
    if path.parent == folder() and Path(session).suffix != SUFFIX and not Path(session).is_file():
        known = {**examples(), **saved()}
        alike = [name for name in known if _loosely(name) == _loosely(path.stem)]
        if len(alike) > 1:
            raise Error(f"{path.stem} could mean {' or '.join(sorted(alike))}.")
        return known[alike[0] if alike else find(path.stem, known, "session")]
    if os.path.isfile(session):  # noqa: PTH113
        return Path(session).resolve()
    if os.path.isfile(inside := folder() / f"{str(session).removesuffix(SUFFIX)}{SUFFIX}"):  # noqa: PTH113
        return inside.resolve()
    raise Error(f"there is no session at {path}, or it may not be read.")


def _loosely(name: str) -> str:
    return spelling(unicodedata.normalize("NFC", name))


def exactly(session: str) -> Path:
    """The user's own file of just this name or path, for deleting. A link is itself, not what it points to."""
    path = path_for(session)
    if session.endswith(SUFFIX) or os.sep in session:
        given = Path(os.path.expanduser(session.removesuffix(SUFFIX) + SUFFIX))  # noqa: PTH111
        path = given.parent.resolve() / given.name
    if session in examples().keys() - saved().keys() or is_example(path) or session.endswith(SUFFIX + BACKUP):
        raise Error(f"{session} is not one of your sessions.")
    if not os.path.isfile(path) or path not in path.parent.iterdir():  # noqa: PTH113  (macOS ignores case)
        near = nearest(path.stem, saved())
        raise Error(f"there is no session at {path}.{f' Did you mean {near}?' if near else ''}")
    return path


def unused(stem: str, within: Path | None = None) -> Iterator[Path]:
    """Those of stem-1, stem-2, ... that no session has."""
    stem = re.sub(rf"[^{LETTER}.]+", "-", re.sub(r"^example-|-\d+$", "", stem)).strip("-.").lower()
    stem = clipped(stem[:80], _NAME_BYTES - 10) or "run"
    paths = ((within or folder()) / f"{stem}-{number}{SUFFIX}" for number in itertools.count(1))
    return (path for path in paths if not os.path.exists(path))  # noqa: PTH110


def clipped(name: str, size: int) -> str:
    """As much of a name as fits in this many bytes."""
    return name.encode(errors="ignore")[:size].decode(errors="ignore")


def remove(path: Path) -> None:
    """Delete a session and the files that serve it. The caller holds the lock."""
    companions = (companion(path, purpose) for purpose in ("draft", "backup", "machine", "lock"))
    for each in (path, path.with_name(path.name + BACKUP), *companions):
        each.unlink(missing_ok=True)


def companion(path: Path, purpose: str) -> Path:
    """A hidden file that serves a session's."""
    return path.with_name(f".{path.name}.{purpose}")
