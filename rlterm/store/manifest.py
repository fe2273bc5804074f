"""The JSON manifest of a session file, which can be read without touching the arrays."""

import contextlib
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NotRequired, TypedDict, get_origin

from rlterm.core.errors import DamagedError, Error
from rlterm.store.places import BACKUP

FORMAT = 2
MEMBER = "manifest.json"
MAX_BYTES = 32 * 2**20


class Manifest(TypedDict):
    format: int
    versions: dict[str, str]
    env: str
    env_args: dict[str, Any]
    algo: str
    seed: int
    settings: dict[str, Any]
    changes: list[Any]
    breakpoints: list[str]
    steps: int
    episodes: int
    seconds: float
    arrays: NotRequired[list[str]]  # those in the file; one that an agent has gained since keeps its first value


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Give every way in which a file can be wrong the same kind of message."""
    try:
        yield
    except PermissionError:
        raise Error(f"you may not read {path}.") from None
    except MemoryError:
        raise Error(f"there is not enough memory to open {path.name}.") from None
    except (
        *(DamagedError, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError),
        *(ValueError, LookupError, TypeError, AttributeError, OverflowError, SyntaxError),
    ) as error:
        backup = path.with_name(path.name + BACKUP)
        advice = f" The save before it is {backup}." if backup.exists() else ""
        raise DamagedError(f"{path.name} is damaged, or is not an rlterm session: {error!s:.200}.{advice}") from None


def read_manifest(path: Path) -> Manifest:
    with reading(path), zipfile.ZipFile(path) as archive:
        return manifest_of(archive)


def manifest_of(archive: zipfile.ZipFile) -> Manifest:
    if MEMBER not in archive.namelist():
        raise DamagedError("it has no manifest")
    if archive.getinfo(MEMBER).file_size > MAX_BYTES:
        raise DamagedError(f"its manifest is over {MAX_BYTES >> 20} MB")
    with archive.open(MEMBER) as member:
        manifest: Any = json.loads(member.read(MAX_BYTES))
    if manifest["format"] > FORMAT:
        raise Error(f"this session has format {manifest['format']}, from a newer rlterm. Upgrade rlterm to open it.")
    for key, kind in Manifest.__annotations__.items():
        plain: Any = get_origin(kind) or kind
        if plain is not NotRequired and not isinstance(manifest.get(key), plain):
            raise DamagedError(f"its manifest lacks a proper {key!r}")
    return manifest  # type: ignore[no-any-return]
