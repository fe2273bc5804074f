"""Sessions to files and back."""

import os
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from rlterm.core.errors import DamagedError, Error, UntrustedError, UserCodeError, require
from rlterm.core.settings import real, whole
from rlterm.core.version import VERSION
from rlterm.envs.registry import runs_code
from rlterm.store import archive, lock, places
from rlterm.store.manifest import FORMAT, Manifest, reading

if TYPE_CHECKING:
    from rlterm.session.session import Session

_VERSIONS: dict[str, str] = {}


def stamp(path: Path) -> tuple[int, int] | None:
    """What tells one save of a file from another."""
    return (path.stat().st_mtime_ns, path.stat().st_size) if os.path.exists(path) else None  # noqa: PTH110


def manifest(session: "Session") -> Manifest:
    if not _VERSIONS:
        _VERSIONS.update({name: metadata.version(name) for name in ("numpy", "numba", "gymnasium", "ale-py", "torch")})
    return Manifest(
        format=FORMAT,
        versions={"rlterm": VERSION, **_VERSIONS},
        env=session.task.name,
        env_args=session.task.args,
        algo=session.algo,
        seed=session.seed,
        settings=session.settings.values(),
        changes=list(session.changes),
        breakpoints=list(session.breakpoints),
        steps=session.steps,
        episodes=session.episodes,
        seconds=session.seconds,
    )


def save(session: "Session", path: Path, overwrite: bool, replay: bool) -> None:
    if places.is_example(path):
        raise Error(f"{path.stem} is one of rlterm's examples. Save under another name.")
    held = lock.acquire(path)
    try:
        if not overwrite and stamp(path) not in (None, session.stamps.get(path)):
            raise Error(f"{path} holds another session. Choose another name, or add `overwrite`.")
        archive.write(path, manifest(session), session.agent.state() if replay else session.agent.essentials())
        session.stamps[path] = stamp(path)
    finally:
        held.release()


def load(cls: "type[Session]", path: Path, trust: bool) -> "Session":
    before = stamp(path)
    saved, arrays = archive.read(path)
    if (code := [name for name in (saved["env"], saved["algo"]) if runs_code(name)]) and not trust:
        how = "If you trust that code, add `trust` to `open`, --trust in the shell, or trust=True in Python."
        raise UntrustedError(f"{path.name} needs the code in {' and '.join(code)}, which opening would run. {how}")
    with reading(path):
        require("map" not in saved["env_args"], "its map")  # a session holds the map itself, and reads no other file
        try:
            session = cls(saved["env"], saved["algo"], saved["seed"], saved["env_args"], **saved["settings"])
        except (DamagedError, UserCodeError):
            raise
        except Error as error:
            raise Error(f"cannot open {path.name}: {error}") from None
        session.agent.restore(arrays)
        session.history.changes = tuple((whole("step", step, 0), dict(values)) for step, values in saved["changes"])
        session.seconds = real("seconds", saved["seconds"], 0)
        for condition in saved["breakpoints"]:
            session.break_when(condition)
    session.stamps[path] = before
    return session
