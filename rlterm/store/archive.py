"""A session file: a zip of the manifest and .npy arrays. Nothing in it is pickled."""

import contextlib
import json
import math
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from rlterm.core.arrays import Array, State
from rlterm.core.errors import DamagedError, Error
from rlterm.core.machine import free_memory
from rlterm.store.manifest import MEMBER, Manifest, manifest_of, reading
from rlterm.store.places import BACKUP, companion

MAX_ARRAYS = 10_000
MAX_BYTES = 64 * 2**30
_MAX_RATIO = 1100  # deflate cannot shrink data by more
_LARGE, _SAMPLE = 64 * 2**20, 2**14  # bytes


def pack(file: IO[bytes], manifest: Manifest, arrays: State) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MEMBER, json.dumps({**manifest, "arrays": list(arrays)}, indent=1))
        large = sum(array.nbytes for array in arrays.values()) > _LARGE
        for name, array in arrays.items():
            archive.compression = zipfile.ZIP_STORED if large and _is_compact(array) else zipfile.ZIP_DEFLATED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def _is_compact(array: Array) -> bool:
    """Whether deflating would take long and gain little, judged by a sample from the middle."""
    sample = array.flat[array.size // 2 : array.size // 2 + _SAMPLE // array.itemsize].tobytes()
    return len(sample) == _SAMPLE and len(zlib.compress(sample, 1)) > _SAMPLE / 5


def write(path: Path, manifest: Manifest, arrays: State) -> None:
    """Replace the file in one step, and keep the one before. The caller holds the lock."""
    draft, copy = companion(path, "draft"), companion(path, "backup")
    try:
        _create(draft, lambda file: pack(file, manifest, arrays))
        with contextlib.suppress(OSError):  # the save matters more than its backup
            _duplicate(path, copy)
            copy.replace(path.with_name(path.name + BACKUP))
        draft.replace(path)
    except OSError as error:
        raise Error(f"could not save {path}: {error.strerror}. Any earlier save is intact.") from None
    finally:
        for leftover in (draft, copy):
            with contextlib.suppress(OSError):
                leftover.unlink()


def _create(path: Path, fill: Callable[[IO[bytes]], None]) -> None:
    """Private from the start, since some network file systems refuse chmod."""
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        fill(file)
        file.flush()
        os.fsync(file.fileno())


def _duplicate(path: Path, copy: Path) -> None:
    try:
        copy.hardlink_to(path)
    except OSError:
        with path.open("rb") as old:
            _create(copy, lambda file: shutil.copyfileobj(old, file, 2**20))


def stamp(path: Path) -> object:
    """What tells one save from another, or None where there is no file. `touch` and copying do not change it."""
    try:
        with zipfile.ZipFile(path) as archive:
            return [(member.filename, member.CRC, member.file_size) for member in archive.infolist()]
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return "not a session"


def read(path: Path) -> tuple[Manifest, State]:
    with reading(path), zipfile.ZipFile(path) as archive:
        manifest = manifest_of(archive)
        members = [member for member in archive.infolist() if member.filename != MEMBER]
        size = sum(member.file_size for member in members)
        if len(members) > MAX_ARRAYS or size > min(MAX_BYTES, _MAX_RATIO * path.stat().st_size):
            raise DamagedError(f"it claims {len(members):,} arrays and {size:,} bytes")
        if size > free_memory():
            raise MemoryError
        arrays = {member.filename.removesuffix(".npy"): _array(archive, member) for member in members}
        if missing := [name for name in manifest.get("arrays", ()) if name not in arrays]:
            raise DamagedError(f"the array {missing[0]} is missing")
        return manifest, arrays


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as stream:
        npy.read_magic(stream)
        shape, _, dtype = npy.read_array_header_1_0(stream)
        if dtype.kind not in "biuf":
            raise DamagedError(f"{member.filename} holds {dtype}, not numbers")
        if math.prod(shape) * dtype.itemsize != member.file_size - stream.tell():
            raise DamagedError(f"{member.filename} is not the size that it claims")
        stream.seek(0)
        return np.asarray(npy.read_array(stream, allow_pickle=False))
