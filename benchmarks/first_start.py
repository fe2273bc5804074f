"""How long each stop of the tour keeps a reader waiting, on a machine that has compiled nothing yet."""

import asyncio
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

from rlterm.commands.tour import STOPS
from rlterm.link.client import Link
from tests.support import eventually

WORDS_A_SECOND, PICKER_SECONDS, SIZE = 4, 5, (120, 35)


async def waits():
    link, found = Link("app", lambda message: None), []
    await link.start()
    await asyncio.sleep(PICKER_SECONDS)
    for stop in STOPS:
        await asyncio.sleep(len(stop.sight.split()) / WORDS_A_SECOND)
        start = time.monotonic()
        reply = await link.execute(stop.line, SIZE)
        assert reply["ok"], reply
        while (await link.view(SIZE))["status"].get("status") == "training":
            await asyncio.sleep(0.05)
        found.append((time.monotonic() - start, stop.line))
    await link.close()
    return found


def main():
    for ahead in ("0", "1"):
        with tempfile.TemporaryDirectory() as folder:
            fresh = {"XDG_CACHE_HOME": folder, "RLTERM_SESSIONS": folder, "RLTERM_COMPILE_AHEAD": ahead}
            with mock.patch.dict(os.environ, fresh):
                longest = ", ".join(f"{line} {wait:.1f} s" for wait, line in sorted(asyncio.run(waits()))[:-5:-1])
            print(f"Longest waits {'with' if ahead == '1' else 'without'} compiling ahead: {longest}", flush=True)
            eventually(lambda ahead=ahead: ahead == "0" or any(Path(folder).rglob("compiled-ahead")), 600)
