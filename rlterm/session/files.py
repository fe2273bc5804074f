"""Sessions to files and back."""

from collections.abc import Callable
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from rlterm.core.arrays import State
from rlterm.core.errors import DamagedError, Error, UntrustedError, UserCodeError, require
from rlterm.core.settings import real, whole
from rlterm.core.usercode import names_a_file
from rlterm.core.version import VERSION
from rlterm.envs.registry import runs_code
from rlterm.session import format1, stepping
from rlterm.session.run import Run
from rlterm.store import archive, lock, places
from rlterm.store.manifest import FORMAT, Manifest, reading

Kind = TypeVar("Kind", bound=Run)

# Runs that are built from their arrays, by the name of one that they have.
KINDS: dict[str, Callable[[State], Any]] = {}


@cache
def _versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("numpy", "numba", "gymnasium", "ale-py", "torch")}


def manifest(session: Run) -> Manifest:
    return Manifest(
        format=FORMAT,
        versions={"rlterm": VERSION, **_versions()},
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


def save(session: Run, path: Path, overwrite: bool, replay: bool) -> None:
    if places.is_example(path):
        raise Error(f"{path.stem} is one of rlterm's examples. Save under another name.")
    held = lock.acquire(path)
    try:
        if not overwrite and archive.stamp(path) not in (None, session.stamps.get(path)):
            raise Error(f"{path} holds another session. Choose another name, or add `overwrite`.")
        archive.write(path, manifest(session), stepping.state_of(session.agent, replay))
        session.stamps[path] = archive.stamp(path)
    finally:
        held.release()


def _as_set_up(cls: type[Kind], env: Any, saved: Manifest) -> Kind:
    """A setting that is newer than the file gets its declared value, which changes nothing. The task's default may."""
    make = partial(cls, env, saved["algo"], saved["seed"], saved["env_args"], **saved["settings"])
    session = make()
    declared = type(session.settings)().values()
    newer = {name: value for name, value in declared.items() if name not in saved["settings"]}
    return session if newer.items() <= session.settings.values().items() else make(**newer)


def load(cls: type[Kind], path: Path, trust: bool, objects: dict[str, Any]) -> Kind:
    env = objects.pop("env", None)
    before = archive.stamp(path)
    saved, arrays = archive.read(path)
    saved["settings"] |= objects
    code = [name for name in ("" if env else saved["env"], saved["algo"]) if runs_code(name)]
    code += [value for value in saved["settings"].values() if isinstance(value, str) and names_a_file(value)]
    build = next((build for name, build in KINDS.items() if name in arrays), None)
    if code and not (trust or build):
        how = "If you trust that code, add `trust` to `open`, --trust in the shell, or trust=True in Python."
        raise UntrustedError(f"{path.name} needs the code in {' and '.join(code)}, which opening would run. {how}")
    with reading(path):
        require("map" not in saved["env_args"], "its map")  # a session holds the map itself, and reads no other file
        try:
            if old := saved["format"] == 1:
                format1.prepare(saved, arrays)
            session: Kind = build(arrays) if build else _as_set_up(cls, env or saved["env"], saved)
        except (DamagedError, UserCodeError):
            raise
        except Error as error:
            raise Error(f"cannot open {path.name}: {error}") from None
        if old:
            format1.convert(saved, arrays, session.agent)
        stepping.restore(session.agent, arrays)
        session.note_restored()
        session.history.changes = tuple((whole("step", step, 0), dict(values)) for step, values in saved["changes"])
        session.seconds = real("seconds", saved["seconds"], 0)
        session.set_breakpoints(tuple(map(str, saved["breakpoints"])))
    session.stamps[path] = before
    return session
