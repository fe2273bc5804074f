"""Starting a host."""

import socket
import subprocess
import sys
import threading

from rlterm.link.wire import private_folder

LOG = "hosts.log"


def launch() -> socket.socket:
    """A connection to a new host with no session yet. It outlives this process and its terminal."""
    ours, theirs = socket.socketpair()
    with theirs, (private_folder() / LOG).open("ab") as log:
        # -P keeps a user's own random.py or numpy.py from standing in for the real one.
        command = [sys.executable, "-P", "-m", "rlterm.host", str(theirs.fileno())]
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        host = subprocess.Popen(command, pass_fds=[theirs.fileno()], start_new_session=True, **streams)  # type: ignore[call-overload]
    threading.Thread(target=host.wait, daemon=True).start()
    return ours
