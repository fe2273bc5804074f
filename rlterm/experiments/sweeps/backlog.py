"""The runs still to do. Short ones go out in batches, since a message to a worker costs as much as a run."""

from collections import deque
from collections.abc import Iterable

from rlterm.experiments.sweeps.run import Batch, Done

_MOST_AT_ONCE = 1000


class Backlog:
    def __init__(self, batches: Iterable[Batch]) -> None:
        self._waiting = deque(batch for batch in batches if batch.seeds)
        self._count = sum(len(batch.seeds) for batch in self._waiting)

    def __len__(self) -> int:
        return self._count

    @property
    def cores_needed(self) -> int:
        """By the next batch."""
        return self._waiting[0].combination.cores

    def take(self, workers: int) -> Batch:
        """Never so many runs that another worker could be left with none."""
        batch, size = self._waiting.popleft(), max(1, min(self._count // (2 * workers), _MOST_AT_ONCE))
        self._count -= len(batch.seeds)
        self._add(batch, batch.seeds[size:])
        return batch._replace(seeds=batch.seeds[:size])

    def finish(self, batch: Batch, done: Done) -> None:
        """Take back the seeds that there was no time for."""
        self._add(batch, batch.seeds[len(done.results) :])

    def retry_singly(self, batch: Batch) -> None:
        """To find which run kills its worker."""
        for seed in reversed(batch.seeds):
            self._add(batch, [seed])

    def _add(self, batch: Batch, seeds: list[int]) -> None:
        if seeds:
            self._waiting.appendleft(batch._replace(seeds=seeds))
            self._count += len(seeds)
