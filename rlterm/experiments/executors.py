"""Where runs happen: in processes on this machine, or on a Dask cluster."""

import concurrent.futures as futures
import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeAlias

import psutil

from rlterm.core.errors import Error
from rlterm.experiments import forks
from rlterm.experiments.run import Run, perform

Outcome: TypeAlias = tuple[Run, "futures.Future[Any]"]


def _finishing(executor: futures.Executor, waiting: list[Run], window: int) -> Iterator[Outcome]:
    """Runs as they finish, taken from `waiting` so that only `window` are under way."""
    running: dict[futures.Future[Any], Run] = {}
    while waiting or running:
        with contextlib.suppress(BrokenProcessPool):
            while waiting and len(running) < window:
                running[executor.submit(perform, waiting[0])] = waiting[0]
                waiting.pop(0)
        if not running:
            return
        for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
            yield running.pop(future), future


def _follow(parent: int) -> None:
    """A worker leaves Ctrl-C to the sweep, and does not outlive it."""

    def watch() -> None:
        with contextlib.suppress(psutil.Error):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def on_this_machine(runs: Sequence[Run], jobs: int, alone: bool = False) -> Iterator[Outcome]:
    """A worker that dies breaks the whole pool, so the runs then under way are tried again, each `alone`."""
    context, waiting = forks.start(), list(runs)
    while waiting:
        suspects = []
        pool = futures.ProcessPoolExecutor(min(jobs, len(waiting)), context, _follow, (os.getpid(),))
        try:
            for run, future in _finishing(pool, waiting, 2 * jobs):
                if isinstance(future.exception(), BrokenProcessPool) and not alone:
                    suspects.append(run)
                else:
                    yield run, future
        finally:
            for worker in multiprocessing.active_children():
                worker.kill()
            pool.shutdown(cancel_futures=True)
        for run in suspects:
            yield from on_this_machine([run], 1, alone=True)


def on_cluster(runs: Sequence[Run], address: str) -> Iterator[Outcome]:
    """Dask itself hands a lost worker's runs to another."""
    try:
        from distributed import Client
    except ImportError:
        raise Error(
            '--cluster needs Dask: pip install ".[cluster]" in rlterm\'s folder, here and on the workers.'
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield from _finishing(client.get_executor(pure=False), list(runs), window=1000)
