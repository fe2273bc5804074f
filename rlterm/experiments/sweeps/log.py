"""The finished runs of one algorithm on one env: a folder with a log of results, and their sessions."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from rlterm.core.errors import Error
from rlterm.experiments.sweeps.code import digest
from rlterm.experiments.sweeps.run import Batch, Done, Result
from rlterm.store import lock, places


class Log:
    def __init__(self, folder: Path, lines: TextIO) -> None:
        self._folder, self._lines = folder, lines

    def earlier(self, keys: set[str]) -> Iterator[tuple[str, int, Result]]:
        """The results for these combinations, by key and seed, whose user's files are still as they were."""
        self._lines.seek(0)
        for line in self._lines:
            with contextlib.suppress(ValueError, TypeError):
                key, files, results = json.loads(line)
                if key in keys and all(digest(path) == then for path, then in files.items()):
                    yield from ((key, seed, self._located(result)) for seed, result in results)

    def add(self, batch: Batch, done: Done, label: str) -> list[tuple[int, Result]]:
        """A run that failed is not kept, so it is tried again next time."""
        key, results = batch.combination.key, list(zip(batch.seeds, done.results, strict=False))
        stem = places.clipped(re.sub(rf"[^{places.LETTER}.=,+-]+", "_", label)[:60], 150)
        for (seed, result), data in zip(results, done.sessions, strict=True):
            result["session"] = None
            if data:
                result["session"] = f"{stem}{',' * bool(stem)}seed={seed}-{key[:8]}{places.SUFFIX}"
                result["session"] = self._written(self._folder / result["session"], data).name
        files = {path: then for path, then in done.files.items() if digest(path)}  # not those only a worker has
        kept = [(seed, result) for seed, result in results if "error" not in result]
        self._lines.write(f"\n{json.dumps([key, files, kept])}\n")  # the first newline ends a line that a kill cut
        return [(seed, self._located(result)) for seed, result in results]

    def _written(self, path: Path, data: bytes) -> Path:
        """Never over an earlier file, which the user may have opened and trained on."""
        if path.exists():
            path = next(places.unused(f"{path.stem}-0", self._folder))
        path.touch(0o600)
        path.write_bytes(data)
        return path

    def _located(self, result: Result) -> Result:
        there = result["session"] and (self._folder / result["session"]).exists()
        return result | {"session": str(self._folder / result["session"]) if there else None}


def folder(env: str, algo: str) -> Path:
    stem = re.sub(r"\W+", "-", f"{env.rpartition(':')[2]} {algo.rpartition(':')[2]}").strip("-").lower()
    return places.folder() / f"sweep-{places.clipped(stem, 200)}"


@contextlib.contextmanager
def opened(folder: Path) -> Iterator[Log]:
    path = folder / "results.jsonl"
    try:
        held = lock.acquire(path)
    except lock.BusyError:
        raise Error(f"another sweep is writing in {path.parent}. Wait for it to end.") from None
    try:
        with path.open("a+", buffering=1, errors="replace") as lines:
            yield Log(path.parent, lines)
    except OSError as error:
        raise Error(f"cannot write in {path.parent}: {error.strerror}. Finished runs are kept.") from None
    finally:
        held.release()
