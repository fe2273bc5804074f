"""One writer for each session. The lock lies beside the file, so it holds across machines that share it."""

import contextlib
import fcntl
import socket
from pathlib import Path
from typing import TYPE_CHECKING

from rlterm.core.errors import Error
from rlterm.store.places import companion

if TYPE_CHECKING:
    from filelock import BaseFileLock


class BusyError(Error):
    """Another process has the session open."""

    def __init__(self, path: Path) -> None:
        self.elsewhere = machine(path) not in ("", socket.gethostname())
        where, there = (f"on {machine(path)}", " there") if self.elsewhere else ("in another process", "")
        super().__init__(f"{path.stem} is open {where}. `rlterm stop {path.stem}`{there} closes it.")


def acquire(path: Path, patience: float = 0.5) -> "BaseFileLock":
    """Take the lock, which this process may take again. Release it once for each time."""
    import filelock  # not before the app's first screen

    lock = filelock.FileLock(companion(path, "lock"), mode=0o600, is_singleton=True, thread_local=False)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(timeout=patience)
    except filelock.Timeout:
        raise BusyError(path) from None
    except OSError as error:
        raise Error(f"cannot write in {path.parent}: {error.strerror}.") from None
    if lock.lock_counter == 1:
        unsign(path)  # a host that was killed has left its name
    return lock


def is_held(path: Path) -> bool:
    """Whether any process, on any machine, has the session open. Asking writes nothing."""
    with contextlib.suppress(OSError), companion(path, "lock").open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
    return False


def sign(path: Path) -> None:
    """Note, for those who find the lock held, that the session's host is on this machine."""
    with contextlib.suppress(OSError):
        companion(path, "machine").write_text(socket.gethostname())


def unsign(path: Path) -> None:
    with contextlib.suppress(OSError):
        companion(path, "machine").unlink()


def machine(path: Path) -> str:
    """The machine of the host that holds the lock, if it has said."""
    try:
        return companion(path, "machine").read_text(errors="replace")[:255].strip()
    except OSError:
        return ""
