"""The protocol: one JSON object a line, over a Unix socket that only its owner can reach.

A request has an `id` and an `op`, and its reply has the same `id`:
    hello      -> version, pid, status
    execute    -> ok, error, and what the viewer should do next
    complete   -> replace, options
    view       -> header, body, keys; held back until the screen differs from version `seen`
    save       -> error; brings the file up to date, even in the middle of a long statement
    interrupt  has no reply; with `pause` it stops training too
A message with no `id` carries `output`, styled lines to print; or `progress`, a passing word on a long wait; or
`closed`, the last word of a host that has saved and ends.
"""

import hashlib
import json
import os
import socket
import stat
import time
from pathlib import Path
from typing import Any, TypeAlias

from rlterm.core.errors import Error
from rlterm.store import lock

Message: TypeAlias = dict[str, Any]
Line: TypeAlias = list[tuple[str, str]]  # text and a Rich style

PROTOCOL = 2
REPAIR_SECONDS = 0.5  # how often a host checks that its socket is still there


def encode(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def private_folder() -> Path:
    """Not XDG_RUNTIME_DIR, which goes at the last logout, nor TMPDIR, which can differ between logins."""
    folder = Path(f"/tmp/rlterm-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise Error(f"{folder} must be a folder that is yours alone, with mode 700. Sessions listen there.")
    return folder


def address(session: Path) -> Path:
    """A hash, because socket paths end at about a hundred bytes."""
    return private_folder() / f"{hashlib.sha1(os.fsencode(session)).hexdigest()[:20]}.sock"


def connect(session: Path) -> socket.socket | None:
    """A connection to the session's host, if it is live on this machine."""
    deadline = time.monotonic() + 10 * REPAIR_SECONDS
    while True:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(5)
        try:
            connection.connect(str(address(session)))
            return connection
        except OSError:
            connection.close()
        if lock.machine(session) != socket.gethostname() or not lock.is_held(session) or time.monotonic() > deadline:
            return None
        time.sleep(0.05)  # it is closing, or about to replace a socket that was deleted


def ask(session: Path, request: Message, patience: float) -> Message | None:
    """One request to a live session, without becoming its viewer."""
    if (connection := connect(session)) is None:
        return None
    with connection, connection.makefile("rb") as replies:
        try:
            connection.settimeout(patience)
            connection.sendall(encode({"id": 0, **request}))
            return dict(next(message for message in map(json.loads, replies) if "id" in message))
        except (OSError, ValueError, StopIteration):
            return None


def probe(session: Path) -> Message | None:
    return ask(session, {"op": "hello"}, 5)
