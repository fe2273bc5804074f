"""One writer for each session. The lock lies beside the file, so it holds across machines that share it."""

from pathlib import Path

import filelock

from rlterm.core.errors import Error
from rlterm.store.places import companion


class BusyError(Error):
    """Another process has the session open."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path.stem} is open in another process. `rlterm stop {path.stem}` closes it.")
        self.path = path


def acquire(path: Path, patience: float = 0.5) -> filelock.BaseFileLock:
    """Take the lock, which this process may take again. Release it once for each time."""
    lock = filelock.FileLock(companion(path, "lock"), mode=0o600, is_singleton=True, thread_local=False)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(timeout=patience)
    except filelock.Timeout:
        raise BusyError(path) from None
    except OSError as error:
        raise Error(f"cannot write in {path.parent}: {error.strerror}.") from None
    return lock
