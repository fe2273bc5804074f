"""A session's socket, which is made again if something, such as a cleaner of /tmp, deletes it."""

import contextlib
import socket
import threading
from collections.abc import Callable
from pathlib import Path

from rlterm.core.errors import Error
from rlterm.link import wire
from rlterm.store import lock


class Listener:
    def __init__(self, session: Path, admit: Callable[[socket.socket], object]) -> None:
        self._session, self._admit, self._address = session, admit, wire.address(session)
        self._changing, self._closed = threading.Lock(), False
        self._address.unlink(missing_ok=True)  # the caller holds the lock, so any socket there is stale
        self._socket = self._bind()
        lock.sign(session)
        threading.Thread(target=self._accept, daemon=True).start()

    def _bind(self) -> socket.socket:
        server = socket.create_server(str(wire.address(self._session)), family=socket.AF_UNIX)
        server.settimeout(wire.REPAIR_SECONDS)
        return server

    def _accept(self) -> None:
        while not self._closed:
            with contextlib.suppress(OSError):
                self._admit(self._socket.accept()[0])
            with self._changing, contextlib.suppress(OSError, Error):
                if not (self._closed or self._address.exists()):
                    lost, self._socket = self._socket, self._bind()
                    lost.close()

    def close(self) -> None:
        with self._changing, contextlib.suppress(OSError), self._socket:
            self._closed = True
            lock.unsign(self._session)
            self._address.unlink(missing_ok=True)
            self._socket.shutdown(socket.SHUT_RDWR)
