"""The open session: its file, its lock, its training, and when it is saved."""

import contextlib
import time
from pathlib import Path
from typing import Any, Literal

from rlterm.core.errors import Error
from rlterm.session import Session
from rlterm.session.training import Training
from rlterm.store import archive, lock, places
from rlterm.views import Shown, message

AUTOSAVE_SECONDS = 60
# Until it is changed or saved, a copy goes on closing, and a draft is replaced by the next.
Provisional = Literal["copy", "draft"]


class Workspace:
    """A host extends this with the hooks at the end."""

    def __init__(self) -> None:
        self.current: Session | None = None
        self.path = Path()
        self.job: Training | None = None
        self.last_job: Training | None = None
        self.job_error = self.save_error = ""
        self._lock: Any = None
        self._saved_revision, self._saved_at = 0, 0.0
        self._saved_stamp: object = None
        self._opened_as: tuple[Provisional, tuple[int, ...]] | None = None  # with its version then

    @property
    def session(self) -> Session:
        if self.current is None:
            raise Error("there is no session yet. Start one, as in `new frozenlake q-learning`, or `open` one.")
        return self.current

    @property
    def unsaved(self) -> bool:
        return self.current is not None and self.current.revision != self._saved_revision

    @property
    def must_stay(self) -> bool:
        """Whether it must be kept open with nobody looking."""
        return bool(self.job or (self.current and self.current.is_irreplaceable))

    def treat_as(self, kind: Provisional) -> None:
        self._opened_as = kind, self._version_on_disk()

    def is_still(self, kind: Provisional) -> bool:
        return self._opened_as == (kind, self._version_on_disk())

    def _version_on_disk(self) -> tuple[int, ...]:
        with contextlib.suppress(OSError):
            return self.session.revision, self.path.stat().st_ino, self.path.stat().st_mtime_ns
        return ()

    def status(self) -> dict[str, Any]:
        if self.current is None:
            return {}
        session, job = self.current, self.job
        names = {"name": self.path.stem, "path": str(self.path), "env": session.task.name, "algo": session.algo}
        counts = {"steps": session.steps, "episodes": session.episodes, "seconds": session.seconds}
        counts |= {"stays": True} if session.is_irreplaceable else {}
        return {**names, **counts, "status": "training" if job else "idle", "share": job.share if job else 1.0}

    # Which session

    def reserve(self, name: str | None, stem: str, within: Path | None = None) -> tuple[Path, Any]:
        """The path for a name, or for the next free one like `stem`, and its lock."""
        if name is not None:
            return places.path_for(name), lock.acquire(places.path_for(name))
        for path in places.unused(stem, within):
            with contextlib.suppress(lock.BusyError):
                return path, lock.acquire(path, patience=0)
        raise AssertionError

    def take(self, session: Session, path: Path, held: Any, save: bool = True, overwrite: bool = False) -> None:
        """Make this the open session, under a path whose lock is `held`. On an error nothing changes."""
        try:
            if self.current is not session and self.unsaved:
                self.save()
            if save:
                session.save(path, overwrite)
        except BaseException:
            held.release()
            raise
        self._let_go(keep=session)
        self.current, self.path, self._lock = session, path, held
        self._note_saved()
        self.opened()

    def take_draft(self, session: Session, stem: str) -> None:
        """Save a run under a new name, or over the draft before it if that has been neither changed nor saved since."""
        if self.is_still("draft"):
            session.save(self.path, overwrite=True)
            self.closing()
            self.session.close()
            self.current = session
            self._note_saved()
            self.opened()
        else:
            self.take(session, *self.reserve(None, stem))
        self.treat_as("draft")

    def _let_go(self, keep: Session | None = None) -> None:
        if self.current is None:
            return
        self.closing()
        if self.is_still("copy"):
            places.remove(self.path)
        if self.current is not keep:
            self.current.close()
            self.job, self.last_job, self.job_error = None, None, ""
        self._lock.release()
        self.current = self._opened_as = None

    def close(self) -> None:
        """Save and let go. If the usual file fails, save beside it or in the user's data folder; else hold on."""
        self.job = None
        try:
            self.bring_up_to_date()
        except Error as error:
            try:
                self._rescue(error, self.path.parent)
            except Error:
                self._rescue(error, places.data_folder())
        self._let_go()

    def _rescue(self, error: Error, folder: Path) -> None:
        path, held = self.reserve(None, self.path.stem, folder)
        try:
            self.session.save(path)
        finally:
            held.release()
        self.warn(f"{error} The run is saved as {path} instead.")

    # Saving

    def save(self, overwrite: bool = False) -> None:
        self._saved_at = time.monotonic()
        try:
            if not places.companion(self.path, "lock").exists():  # the folder vanished, and the lock with it
                self._lock.release(force=True)
                self._lock = lock.acquire(self.path)
                self.opened()
            self.session.save(self.path, overwrite)
        except Error as error:
            self.save_error = str(error)
            raise
        self._note_saved()

    def bring_up_to_date(self) -> None:
        """Save, unless the file already holds this very state."""
        if self.current and (self.unsaved or archive.stamp(self.path) != self._saved_stamp):
            self.save()

    def _note_saved(self) -> None:
        self.save_error, self._saved_revision, self._saved_at = "", self.session.revision, time.monotonic()
        self._saved_stamp = archive.stamp(self.path)

    def autosave(self) -> None:
        known = self.save_error
        try:
            if self.unsaved:
                self.save()
        except Error:
            if self.save_error != known:
                self.warn(self.save_error)

    def seconds_to_autosave(self) -> float | None:
        return self._saved_at + AUTOSAVE_SECONDS - time.monotonic() if self.unsaved else None

    # Training

    def work(self) -> None:
        """One slice of the job."""
        assert self.job
        try:
            self.job.run(self.session.slice_seconds)
        except Error as error:
            self.fail(str(error))
            return
        if self.job.done:
            self.announce(self.job, routine=True)
            self.pause()

    def fail(self, reason: str) -> None:
        self.job_error = reason
        self.pause()
        self.announce(message(f"Training paused: {reason}", "bad"), routine=True)

    def pause(self) -> None:
        if self.job:
            self.job, self.last_job = None, self.job
            self.session.expect_edits()
            self.autosave()

    # Hooks

    def shared(self) -> bool:
        """Whether another viewer is attached."""
        return False

    def have_saved(self, path: Path) -> None:
        """Ask another session, if it is live, to save now, and tell the viewer if it does not."""

    def listing(self) -> Shown | None:
        """The sessions there are."""

    def opened(self) -> None:
        pass

    def closing(self) -> None:
        pass

    def announce(self, news: Shown, routine: bool = False) -> None:
        """Tell the viewers. A `routine` message is one that `wait` would give them anyway."""

    def warn(self, text: str) -> None:
        """Say what the user must hear, now or later."""
        self.announce(message(text, "bad"))

    def serve(self, train: bool) -> None:
        """Called from within a long command: answer others, and with `train`, work for a slice."""
        if train and self.job:
            self.work()
