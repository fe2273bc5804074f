"""The app on a pseudo-terminal: starting, answering keys, training, and idling."""

import time
from functools import partial

import numpy as np
import pexpect
import psutil

from benchmarks._timing import rate
from rlterm import Session
from rlterm.link import wire
from rlterm.store import places
from tests.support import eventually, rlterm
from tests.terminal import Terminal


def until(terminal, text):
    """Seconds until these bytes arrive. The emulated screen is not timed, since it is slower than the app."""
    start, received = time.perf_counter(), b""
    while text.encode() not in received:
        received += terminal.child.read_nonblocking(65536, 60)
    seconds = time.perf_counter() - start
    terminal.stream.feed(received)  # so that a request for the cursor's place is answered
    return seconds


def drain(terminal, seconds):
    """The bytes that arrive in this time."""
    end, count = time.perf_counter() + seconds, 0
    while time.perf_counter() < end:
        try:
            count += len(terminal.child.read_nonblocking(65536, 0.01))
        except pexpect.TIMEOUT:
            continue
    return count


def status(name):
    return wire.probe(places.path_for(name))


def starting():
    painted, stepped = [], []
    for trial in range(6):
        start = time.perf_counter()
        with Terminal() as terminal:
            until(terminal, "guided tour")
            painted.append(time.perf_counter() - start)
        time.sleep(1.5)
        Session("frozenlake", "q-learning").save(f"start-{trial}")
        start = time.perf_counter()
        with Terminal(f"start-{trial}") as terminal:
            until(terminal, "rlterm")
            until(terminal.press("s"), "chose")
            stepped.append(time.perf_counter() - start)
        time.sleep(1)
    print(f"first screen {np.median(painted[1:]):.2f} s, first step {np.median(stepped[1:]):.2f} s")


def training(size):
    name = f"train-{size[0]}"
    session = Session("frozenlake", "q-learning", seed=100)
    session.save(name)
    alone = rate(session, 100_000_000)
    with Terminal(name, size=size) as terminal:
        terminal.expect("paused").press("s").expect("chose").command("train 1e12")
        host, first, start = psutil.Process(status(name)["pid"]), status(name)["status"]["steps"], time.perf_counter()
        sent = drain(terminal, 5)
        speed = (status(name)["status"]["steps"] - first) / (time.perf_counter() - start)
        print(
            f"{size}: trains at {speed / 1e6:.1f}M steps/s, {speed / alone:.0%} of Session.train, {sent / 5e3:.0f} kB/s"
        )

        early, delays = (host.memory_info().rss, status(name)["status"]["steps"]), []
        for _ in range(30):
            for key, title in (("c", "┬"), ("\t", "chose")):
                drain(terminal, np.random.uniform(0.02, 0.12))
                delays.append(until(terminal.press(key), title))
        print(
            f"  key to repaint: median {np.median(delays) * 1e3:.0f} ms, 95% {np.quantile(delays, 0.95) * 1e3:.0f} ms"
        )
        if size == (80, 24):
            eventually(lambda: drain(terminal, 0.5) >= 0 and status(name)["status"]["steps"] > early[1] + 10**9, 300)
            print(f"  host memory: {early[0] / 1e6:.0f} MB, and {host.memory_info().rss / 1e6:.0f} MB 10⁹ steps later")

        drain(terminal.press("t"), 1.5)
        processes = host, psutil.Process(terminal.child.pid)
        before = sum(sum(process.cpu_times()[:2]) for process in processes)
        sent = drain(terminal, 5)
        used = sum(sum(process.cpu_times()[:2]) for process in processes) - before
        print(f"  idle: {sent} bytes and {used / 5:.1%} of a core, host included")


def pong(seconds=10):
    """Training with the game on screen and with no viewer, in turn."""

    def speed(wait):
        first, start = status("pong")["status"]["steps"], time.perf_counter()
        wait(seconds)
        return (status("pong")["status"]["steps"] - first) / (time.perf_counter() - start)

    rlterm("train", "pong", "dqn", "--session", "pong", "--detach")
    eventually(lambda: status("pong")["status"]["steps"] > 10_000, 120)
    alone, watched = [], []
    for _ in range(8):
        alone.append(speed(time.sleep))
        with Terminal("pong") as terminal:
            watched.append(speed(partial(drain, terminal.expect("training", "world"))))
    rlterm("stop", "pong")
    print(f"pong: {np.mean(alone):.0f} steps/s unwatched, and {np.mean(watched) / np.mean(alone):.0%} of that watched")


def main():
    starting()
    training((80, 24))
    training((160, 50))
    pong()
