"""Kills in the middle of saves, and many live sessions at once."""

import multiprocessing
import random
import time

import psutil

from rlterm import Session
from rlterm.link import wire
from rlterm.store import places
from tests.support import assert_same, rlterm, rlterm_json
from tests.terminal import Terminal


def save_forever(name):
    session = Session.open(name)
    while True:
        session.train(steps=100)
        session.save(name)


def kills(count=200):
    expected = Session("taxi", "q-learning")
    expected.step()
    path, mid_save = expected.save("victim"), 0
    for _ in range(count):
        process = multiprocessing.get_context("fork").Process(target=save_forever, args=["victim"])
        process.start()
        time.sleep(random.uniform(0.03, 0.12))
        process.kill()
        process.join()
        mid_save += places.companion(path, "draft").exists()
        found = Session.open("victim")
        expected.train(steps=found.steps - expected.steps)
        assert_same(found.state(), expected.state())
    print(f"{count} kills, {mid_save} with a save under way: the file was whole and exact each time")


def crowd(count=30):
    names = [f"crowd-{number}" for number in range(count)]
    for name in names:
        Session("frozenlake", "q-learning").save(name)
    # Viewers keep the hosts alive, so that they start quickly and then all train together.
    viewers = [Terminal("repl", name).expect("paused") for name in names]
    for viewer in viewers:
        viewer.press("train 1e13\r").expect(" left").hang_up()
    start = time.perf_counter()
    training = [entry for entry in rlterm_json("ls") if entry["status"] == "training"]
    seconds = time.perf_counter() - start
    hosts = [psutil.Process(wire.probe(places.path_for(name))["pid"]) for name in names]
    memory = sum(host.memory_full_info().uss for host in hosts) / count
    for host in hosts:
        host.terminate()
    _, left = psutil.wait_procs(hosts, 60)
    assert len(training) == count and not left and all(Session.open(name).steps for name in names)
    assert "training" not in rlterm("ls").stdout
    print(
        f"{count} sessions trained at once, {memory / 1e6:.0f} MB each; `ls` took {seconds:.1f} s; all saved on SIGTERM"
    )


def main():
    kills()
    crowd()
