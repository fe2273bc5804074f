"""Compiled kernels on disk. Each file is named by a hash of all that decides its machine code.

numba's own cache numbers its files as they come, so two processes that start cold on a shared home folder can
give one name to different code. It also misses edits to a callee in another file.
"""

import contextlib
import hashlib
import pickle
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize


@cache
def sources_digest() -> str:
    """Of every source file, since any of them may hold a constant that a kernel has frozen."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return hashlib.sha256(b"\0".join(sources)).hexdigest()[:24]


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """Stands in for a dispatcher's `_cache`. A file that cannot be read or written costs only a compile."""

    def __init__(self, function: Callable[..., Any], variant: str) -> None:
        self.function, self.variant = function, variant

    def place(self, signature: Any, codegen: Any) -> Path:
        libraries = sys.version, numba.__version__, np.__version__, codegen.magic_tuple()
        key = repr((self.function.__module__, self.function.__qualname__, self.variant, str(signature), libraries))
        name = f"{self.function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"
        return platformdirs.user_cache_path("rlterm") / sources_digest() / name

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        path = self.place(signature, context.codegen())
        try:
            data = path.read_bytes()
        except OSError:
            return None
        seal, code = data[:32], data[32:]
        return compiler.CompileResult._rebuild(context, *pickle.loads(code)) if seal == _seal(path, code) else None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        path, code = self.place(signature, result.codegen), serialize.dumps(result._reduce())
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as draft:
                Path(draft, path.name).write_bytes(_seal(path, code) + code)
                Path(draft, path.name).replace(path)


def _seal(path: Path, code: bytes) -> bytes:
    """Ties the code to its place, so that a file that was cut short, swapped or moved is never run."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + code).digest()
