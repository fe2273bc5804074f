"""Sharing numbered jobs among threads from inside a kernel. No thread takes the GIL to get a job or to end one."""

import os
import threading
import weakref
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, kernel
from rlterm.core.native import LIBC, foreign

_read = foreign(LIBC, "read", "intp", "int32", "intp", "intp")
_write = foreign(LIBC, "write", "intp", "int32", "intp", "intp")
_yield = foreign(LIBC, "sched_yield", "int32")

_UNCLAIMED, _UNFINISHED, _THREADS, _READ_END, _WRITE_END, _TOKEN = range(6)


def _atomic(operation: str) -> Any:
    """A function of an array, an index and an operand, which returns what the cell held before."""

    def typed(_: Any, cells: Any, index: Any, operand: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            cell = builder.gep(context.make_array(cells)(context, builder, values[0]).data, [values[1]])
            return builder.atomic_rmw(operation, cell, values[2], "seq_cst")

        return types.int64(cells, types.int64, types.int64), generate

    return intrinsic(typed)


_add, _exchange = _atomic("add"), _atomic("xchg")


@compiled
class JobQueue(NamedTuple):
    """One thread posts jobs, may do other work, then claims those that are left and joins the other threads."""

    cells: Array

    def post_jobs(self, count: int) -> None:
        _exchange(self.cells, _UNFINISHED, count)
        _exchange(self.cells, _UNCLAIMED, count)
        for _ in range(min(count, self.cells[_THREADS])):
            _write(self.cells[_WRITE_END], self.cells[_TOKEN:].ctypes.data, 1)

    def claim_job(self) -> int:
        """A job that no other thread has, or a negative number."""
        return _add(self.cells, _UNCLAIMED, -1) - 1  # type: ignore[no-any-return]

    def finish_job(self) -> None:
        _add(self.cells, _UNFINISHED, -1)

    def join_jobs(self) -> None:
        """This waits for one job at most, which is too short to sleep through."""
        while _add(self.cells, _UNFINISHED, 0):
            _yield()


def job_queue() -> JobQueue:
    return JobQueue(np.zeros(6, np.int64))


@kernel
def _serve(cells: Array, worker: Any) -> None:
    while _add(cells, _THREADS, 0):
        worker.do_jobs()
        _read(cells[_READ_END], cells[_TOKEN:].ctypes.data, 1)


class Threads:
    """Each sleeps on a pipe, and calls the compiled `worker.do_jobs()` whenever jobs are posted.

    They end when this object does. `owner` stays alive until then, for the memory that the jobs touch.
    """

    def __init__(self, queue: JobQueue, worker: object, count: int, owner: object) -> None:
        self.count, cells = count, queue.cells
        _serve(cells, worker)  # returns at once, having compiled in the caller's thread
        cells[[_READ_END, _WRITE_END]] = os.pipe()
        os.set_blocking(cells[_WRITE_END], False)
        cells[_THREADS] = count
        threads = [threading.Thread(target=_serve, args=(cells, worker), daemon=True) for _ in range(count)]
        for thread in threads:
            thread.start()
        self.close = weakref.finalize(self, _end, cells, threads, owner)


def _end(cells: Array, threads: list[threading.Thread], _: object) -> None:
    cells[_THREADS] = 0
    os.write(cells[_WRITE_END], bytes(len(threads)))
    for thread in threads:
        thread.join()
    os.close(cells[_READ_END])
    os.close(cells[_WRITE_END])
