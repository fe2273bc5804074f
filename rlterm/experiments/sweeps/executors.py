"""Where runs happen: in processes on this machine, or on a Dask cluster."""

import contextlib
import logging
import ssl
import time
from collections.abc import Callable, Generator, Iterator
from concurrent import futures
from multiprocessing import connection
from pathlib import Path
from typing import Any, TypeAlias

from rlterm.core.errors import Error
from rlterm.core.version import VERSION
from rlterm.experiments.sweeps.backlog import Backlog
from rlterm.experiments.sweeps.processes import Processes
from rlterm.experiments.sweeps.run import Batch, Done, VersionError, failure, perform

Outcomes: TypeAlias = Generator[tuple[Batch, Done]]

_CONNECT_SECONDS, _POLL_SECONDS = 10, 1
# Run by `eval`, since a worker with another rlterm, or none, could not import a function of ours.
_THEIR_VERSION = "__import__('importlib.util').util.find_spec('rlterm') and __import__('rlterm').__version__"


def _settled(backlog: Backlog, batch: Batch, answer: Done | BaseException) -> Outcomes:
    if isinstance(answer, VersionError):
        raise answer
    if isinstance(answer, Done):
        backlog.finish(batch, answer)
        yield batch, answer
    elif len(batch.seeds) > 1:
        backlog.retry_singly(batch)
    else:
        yield batch, Done([failure(answer)], [b""], {})


def on_this_machine(backlog: Backlog, processes: Processes, cores: int) -> Outcomes:
    """The runs under way never ask for more than `cores` between them, unless one alone does."""
    busy: dict[Any, Batch] = {}
    while backlog or busy:
        while backlog:
            used = sum(batch.combination.cores for batch in busy.values())
            if busy and used + backlog.cores_needed > cores:
                break
            if not processes.idle:
                processes.start(max(1, min((cores - used) // backlog.cores_needed, len(backlog))))
            busy[line := processes.idle.pop()] = backlog.take(cores)
            with contextlib.suppress(OSError):  # `recv` will say so
                line.send(busy[line])
        for line in connection.wait(busy):  # type: ignore[assignment]
            try:
                answer = line.recv()
                processes.idle.append(line)
            except (EOFError, OSError):
                answer = Error("the run's process died, perhaps killed for want of memory.")
            yield from _settled(backlog, busy.pop(line), answer)


def on_cluster(backlog: Backlog, address: str, tls: str | None, say: Callable[[str], None]) -> Outcomes:
    """Dask itself hands a lost worker's runs to another."""
    with _client(address, tls) as client:
        executor, busy = client.get_executor(pure=False), dict[futures.Future[Done], Batch]()
        workers, counted = None, 0.0
        while backlog or busy:
            if time.monotonic() > counted + _POLL_SECONDS:
                workers, counted = _roll_call(client, address, workers, say), time.monotonic()
            while backlog and workers and len(busy) < 2 * len(workers):
                batch = backlog.take(len(workers))
                with _scheduler(address):
                    busy[executor.submit(perform, batch)] = batch
            if not busy:
                time.sleep(_POLL_SECONDS)
            for future in futures.wait(busy, _POLL_SECONDS, futures.FIRST_COMPLETED).done:
                if error := futures.CancelledError() if future.cancelled() else future.exception():
                    workers = _roll_call(client, address, workers, say)  # the run may not be to blame
                yield from _settled(backlog, busy.pop(future), error or future.result())


def _roll_call(client: Any, address: str, known: set[str] | None, say: Callable[[str], None]) -> set[str]:
    """The workers that there are now. Each must have this version of rlterm."""
    with _scheduler(address):
        if client.status != "running":
            raise OSError
        workers = set(client.nthreads())
        new = sorted(workers - (known or set()))
        versions = client.run(eval, _THEIR_VERSION, {}, workers=new, on_error="ignore") if new else {}
    for worker, theirs in versions.items():
        if theirs != VERSION:
            has = f"rlterm {theirs}" if theirs else "no rlterm"
            raise VersionError(f"the worker at {worker} has {has}, and this is {VERSION}. Install the same.")
    if not workers and known != set():
        say(f"The cluster at {address} has no workers. Waiting for one; Ctrl-C stops.")
    return workers


@contextlib.contextmanager
def _scheduler(address: str) -> Iterator[None]:
    try:
        yield
    except Exception:  # Dask has half a dozen ways to say so
        raise Error(
            f"lost the Dask scheduler at {address}. Finished runs are kept; the same sweep carries on."
        ) from None


@contextlib.contextmanager
def _client(address: str, tls: str | None) -> Iterator[Any]:
    try:
        import dask
        from distributed import Client, Security
        from distributed.comm import get_address_host_port
    except ImportError:
        raise Error(
            'a cluster needs Dask: pip install ".[cluster]" in rlterm\'s folder, here and on workers.'
        ) from None
    security = None
    if tls:
        tls = str(Path(tls).expanduser())
        security = Security(require_encryption=True, tls_ca_file=tls, tls_client_cert=tls, tls_client_key=tls)
        address = address if "://" in address else f"tls://{address}"
    with contextlib.ExitStack() as stack:
        log = logging.getLogger("distributed")  # its tracebacks would bury the one message that matters
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL + 1)
        stack.enter_context(dask.config.set({"distributed.comm.timeouts.connect": f"{_CONNECT_SECONDS}s"}))
        try:
            get_address_host_port(address)  # a client given a malformed one hangs on closing
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False, security=security)
        except (OSError, ValueError, TypeError, RuntimeError, ssl.SSLError) as error:
            hint = " Give its certificate with --tls FILE." * (address.startswith("tls") and not tls)
            raise Error(f"cannot reach a Dask scheduler at {address}: {str(error).rstrip('.')}.{hint}") from None
        yield stack.enter_context(client)
