"""A session file: a zip of the manifest and .npy arrays. Nothing in it is pickled."""

import json
import math
import os
import shutil
import zipfile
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


def pack(file: IO[bytes], manifest: Manifest, arrays: State) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MEMBER, json.dumps(manifest, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def write(path: Path, manifest: Manifest, arrays: State) -> None:
    """Replace the file in one step, and keep the one before. The caller holds the lock."""
    draft = companion(path, "draft")
    try:
        draft.unlink(missing_ok=True)
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            pack(file, manifest, arrays)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copy2(path, path.with_name(path.name + BACKUP))
        draft.replace(path)
    except OSError as error:
        raise Error(f"could not save {path}: {error.strerror}. Any earlier save is intact.") from None
    finally:
        if os.access(path.parent, os.W_OK):
            draft.unlink(missing_ok=True)


def read(path: Path) -> tuple[Manifest, State]:
    with reading(path), zipfile.ZipFile(path) as archive:
        manifest = manifest_of(archive)
        members = [member for member in archive.infolist() if member.filename != MEMBER]
        size = sum(member.file_size for member in members)
        if len(members) > MAX_ARRAYS or size > min(MAX_BYTES, _MAX_RATIO * path.stat().st_size):
            raise DamagedError(f"it claims {len(members):,} arrays and {size:,} bytes")
        if size > free_memory():
            raise MemoryError
        return manifest, {member.filename.removesuffix(".npy"): _array(archive, member) for member in members}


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
