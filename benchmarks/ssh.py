"""Pong through a real sshd on 127.0.0.1: cut, reattach, go back, fork, copy and resume, on a fast and a slow link."""

import asyncio
import contextlib
import os
import shlex
import shutil
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from rlterm import Session
from rlterm.link import wire
from rlterm.store import places
from tests.support import RLTERM, eventually, rlterm
from tests.terminal import ESCAPE, Terminal

SSHD = "/usr/sbin/sshd"
DELAY, BYTES_PER_SECOND = 0.1, 256_000 / 8  # each way


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def sshd(folder):
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    port = free_port()
    options = {"ListenAddress": f"127.0.0.1:{port}", "HostKey": folder / "host", "PidFile": "none"}
    options |= {"AuthorizedKeysFile": folder / "user.pub", "StrictModes": "no", "PasswordAuthentication": "no"}
    with subprocess.Popen([SSHD, "-D", "-f", os.devnull, *(f"-o{k}={v}" for k, v in options.items())]) as server:
        try:
            time.sleep(0.5)
            yield port
        finally:
            server.terminate()


def slow_link(port):
    """A port that leads to `port` with delay and little bandwidth, and a queue without limit, as bad links have."""

    async def carry(reader, writer):
        loop, free_at = asyncio.get_running_loop(), 0
        while data := await reader.read(1400):
            free_at = max(free_at, loop.time()) + len(data) / BYTES_PER_SECOND
            loop.call_at(free_at + DELAY, lambda data=data: writer.is_closing() or writer.write(data))
        loop.call_at(free_at + 2 * DELAY, writer.close)

    async def join(*near):
        far = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(near[0], far[1]), carry(far[0], near[1]), return_exceptions=True)

    async def serve():
        await (await asyncio.start_server(join, "127.0.0.1", entrance)).serve_forever()

    entrance = free_port()
    threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()
    time.sleep(0.2)
    return entrance


def journey(folder, port, tmux, name):
    kept = [f"{key}={os.environ[key]}" for key in ("RLTERM_SESSIONS", "PYTHONPATH") if key in os.environ]
    options = ["-F", os.devnull, "-oStrictHostKeyChecking=no", f"-oUserKnownHostsFile={os.devnull}", "-oLogLevel=ERROR"]
    multiplexer = ["tmux", "-S", str(folder / "tmux"), "-f", os.devnull]

    def login(*words):
        remote = ["env", "LC_ALL=C.UTF-8", *kept, *([*multiplexer, "new", "-A", "-s", name] * tmux), *RLTERM, *words]
        ssh = ["ssh", "-t", "-e", "none", "-i", str(folder / "user"), "-p", str(port), *options, "127.0.0.1"]
        return Terminal(shlex.join(remote), size=(80, 25), command=ssh)

    def steps():
        return wire.probe(places.path_for(name))["status"]["steps"]

    try:
        with login() as terminal:
            terminal.expect("guided tour").command(f"new pong-classic dqn name={name}").expect("paused")
            terminal.press("t").expect("training")
            eventually(lambda: terminal.listen(0.2) >= 0 and steps() > 6000)
            terminal.child.kill(9)
        cut = steps()
        eventually(lambda: steps() > cut + 2000)

        with login(name) as terminal:
            terminal.expect("training").press("w").expect("steps/s")
            rate, delays = terminal.listen(6) / 6, []
            for _ in range(5):
                start = time.perf_counter()
                terminal.press(":").expect("back to the keys")
                delays.append(time.perf_counter() - start)
                terminal.press(ESCAPE).expect("you play").listen(0.3)
            terminal.command("pause").expect("paused")
            before = steps()
            terminal.command("back 200")
            eventually(lambda: terminal.listen(0.1) >= 0 and steps() <= before - 200)
            terminal.command(f"fork {name}-b").expect(f"Now in {name}-b").press("q")
            eventually(lambda: terminal.listen(0.1) >= 0 and not wire.probe(places.path_for(f"{name}-b")))
        copy = shutil.copy(places.path_for(f"{name}-b"), folder)
        at = Session.open(copy).steps
        with login(copy) as terminal:
            terminal.expect("paused", f"{at:,}").command("train 500").expect("Trained").press("q").listen(1)
        eventually(lambda: Session.open(copy).steps >= at + 500)
        keys = f"{statistics.median(delays):.2f} s, at worst {max(delays):.2f} s"
        print(f"{name}: passed; watching sends {rate / 1e3:.0f} kB/s; keys answer in {keys}")
    finally:
        subprocess.run([*multiplexer, "kill-server"], capture_output=True)
        if places.path_for(name).exists():
            rlterm("stop", name)


def main():
    if not (Path(SSHD).exists() and shutil.which("tmux")):
        print("skipped: this needs sshd and tmux")
        return
    with tempfile.TemporaryDirectory() as folder, sshd(Path(folder)) as port:
        for link, entrance in (("fast", port), ("slow", slow_link(port))):
            for tmux in (False, True):
                journey(Path(folder), entrance, tmux, link + "-tmux" * tmux)
