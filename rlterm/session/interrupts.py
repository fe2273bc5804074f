"""Ctrl-C between steps rather than inside one."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Hold Ctrl-C until the block is over. A second one goes through at once, for code that never returns."""
    usual: Any = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    held: list[Any] = []

    def hold(*received: Any) -> None:
        if held:
            usual(*held.pop())
        else:
            held.append(received)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if held:
        usual(*held.pop())
