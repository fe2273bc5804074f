"""The user's own code in a sweep: how it travels to the workers, and how an edit to it is noticed."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib
import os
import pickle
import sys
import tempfile
import time
import types
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import gymnasium
import platformdirs
from gymnasium.envs.registration import EnvSpec

from rlterm.core import usercode
from rlterm.core.errors import Error
from rlterm.envs.sources import LIBRARIES, runs_code

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", f"{platformdirs.user_cache_path('rlterm')}/")
_opened: list[set[str]] = []  # the files read since `watching` began


@dataclasses.dataclass(frozen=True)
class Code:
    """All that a worker needs in order to run it, with no disk in common."""

    foreign: bool  # whether there is any beyond rlterm and its libraries
    sources: dict[str, bytes]  # the user's files, by path
    packages: tuple[str, ...]  # that provide the env
    spec: bytes  # what the env's id means to the caller, who may have registered it in a script or a notebook
    folders: tuple[str, ...]  # where the user's imports are found

    @contextlib.contextmanager
    def installed(self) -> Iterator[str]:
        """Yields what to put before each of its paths, which is nothing if this machine has these very files."""
        with contextlib.ExitStack() as stack:
            root = ""
            if any(_contents(path) != data for path, data in self.sources.items()):
                root = os.path.realpath(stack.enter_context(tempfile.TemporaryDirectory()))
                for path, data in self.sources.items():
                    Path(root + path).parent.mkdir(parents=True, exist_ok=True)
                    Path(root + path).write_bytes(data)
            if self.foreign:
                stack.callback(_forget, set(sys.modules), sys.path.copy())
                sys.path[:] = [*(root + folder for folder in self.folders if root), *sys.path, *self.folders]
                importlib.invalidate_caches()
            warnings.filterwarnings("ignore", ".*Overriding environment")
            if spec := pickle.loads(self.spec):
                gymnasium.registry[spec.id] = spec
            yield root

    @contextlib.contextmanager
    def watching(self) -> Iterator[dict[str, str]]:
        """Fills in a digest of each file that the code turns out to use: data, and modules however imported."""
        digests, start = dict[str, str](), time.time()
        if not self.foreign:
            yield digests
            return
        _watch_opens()
        _opened[:] = [set()]
        yield digests
        paths = {path for path in _opened.pop() if _is_users(path) and not path.endswith(".pyc")}
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] in self.packages or (usercode.is_users(module) and name != "__main__"):
                paths.add(getattr(module, "__dict__", {}).get("__file__") or "")
        for path in paths:
            if not path.startswith(_SYSTEM) and (found := digest(path)):
                digests[path] = found if Path(path).stat().st_ctime < start else "changed during the run"


def code_of(env: object, spec: EnvSpec, others: Sequence[object]) -> Code:
    """Of an env, and of the algorithm and the settings that go with it."""
    names = [each for each in (env, *others) if isinstance(each, str)]
    files = {usercode.split(name)[0] for name in names if usercode.names_a_file(name)}
    entry, by_id = spec.entry_point, isinstance(env, str) and not runs_code(env)
    modules = {entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", None) or ""}
    if isinstance(env, str) and not usercode.names_a_file(env):
        modules.add(env.rpartition(":")[0])
    modules = {name for name in modules if name and not name.startswith(LIBRARIES)}
    for name, module in list(sys.modules.items()) if modules else ():
        above = name != "__main__" and any(f"{each}.".startswith(f"{name}.") for each in modules)
        if above and usercode.is_users(module) and (file := getattr(module, "__file__", None) or "").endswith(".py"):
            files.add(Path(file).resolve())
    files |= {other for file in files for other in usercode.imported_files(file)}
    plain = is_plain([env, *others, *spec.kwargs.values()]) and not spec.additional_wrappers
    return Code(
        bool(files or modules or not plain),
        {str(file): _contents(str(file)) for file in sorted(files)},
        tuple(sorted({name.partition(".")[0] for name in modules} - {"__main__"})),
        pickled(gymnasium.registry.get(spec.id) if by_id else None),
        tuple(folder for folder in map(os.path.realpath, sys.path) if _is_users(folder + os.sep)),
    )


def pickled(value: object) -> bytes:
    """Classes and functions of a script or a notebook go whole, since a worker cannot import them."""
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise Error(f"this cannot be sent to a sweep's workers: {error}. Put it in a file, as file.py:Name.") from None


def is_plain(value: object) -> bool:
    """Whether JSON holds all of it, unlike a function or a network."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return value is None or type(value) is str or isinstance(value, int | float)


def digest(path: str) -> str:
    """Of a file's contents, or nothing if it cannot be read."""
    with contextlib.suppress(OSError):
        if (file := Path(path)).is_file():
            return _digest(file, file.stat().st_size, file.stat().st_ctime_ns)
    return ""


@functools.lru_cache(4096)
def _digest(file: Path, *_: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha1").hexdigest()


def _contents(path: str) -> bytes:
    with contextlib.suppress(OSError):
        return Path(path).read_bytes()
    return b"\0"


def _is_users(path: str) -> bool:
    return usercode.is_users(types.SimpleNamespace(__file__=path))


@functools.cache
def _watch_opens() -> None:
    def note(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and _opened and not isinstance(args[0], int) and not args[2] & os.O_WRONLY:
            _opened[0].add(os.path.abspath(os.fsdecode(args[0])))  # noqa: PTH100

    sys.addaudithook(note)


def _forget(modules: set[str], path: list[str]) -> None:
    """A cluster's worker lives on, and its next sweep may bring another version of the same module."""
    for name in [name for name in sys.modules.keys() - modules if usercode.is_users(sys.modules[name])]:
        del sys.modules[name]
    sys.path[:] = path
