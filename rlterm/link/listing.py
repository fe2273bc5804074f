"""The sessions there are, live or saved."""

import time
from pathlib import Path
from typing import Any

from rlterm.core.errors import Error
from rlterm.core.words import duration, printable
from rlterm.link import wire
from rlterm.store import lock, places
from rlterm.store.manifest import read_manifest

HEADINGS = ("NAME", "ENV", "ALGO", "STEPS", "STATUS")
_SAVE_SECONDS = 30


def describe(path: Path) -> dict[str, Any]:
    """Its status is `training`, `idle` or `saved`, or `elsewhere` if it is open where this machine cannot reach it."""
    entry = {"name": path.stem, "env": "", "algo": "", "steps": 0, "status": "saved", "path": str(path)}
    live = (wire.probe(path) or {}).get("status")
    if not live and lock.is_held(path):
        entry |= {"status": "elsewhere", "machine": lock.machine(path)}
    try:
        known: Any = live or read_manifest(path)
    except Error as error:
        return entry | {"error": str(error)}
    return entry | {key: known[key] for key in ("env", "algo", "steps", "status") if key in known}


def rows() -> list[list[str]]:
    """What `ls` shows under `HEADINGS`."""

    def row(entry: dict[str, Any]) -> list[str]:
        status = "unreadable" if "error" in entry else entry["status"]
        if status == "elsewhere":
            status = f"open on {entry['machine'] or 'another machine'}; steps as last saved"
        return [*map(printable, (entry["name"], entry["env"], entry["algo"], f"{entry['steps']:,}", status))]

    return [row(describe(path)) for path in places.saved().values()]


def none_yet() -> str:
    """What `ls` says in place of no rows."""
    return f"No sessions in {places.folder()}. Examples: {', '.join(places.examples())}."


def locate(session: str) -> Path:
    """A session's path, even if it is live and its file has been deleted."""
    path = places.path_for(session)
    return path if not path.exists() and wire.probe(path) else places.existing(session)


def refresh(path: Path) -> str:
    """Bring a live session's file up to date. Returns what the user must be told if that fails."""
    reply = wire.ask(path, {"op": "save"}, _SAVE_SECONDS)
    if not (reply["error"] if reply else lock.is_held(path)):
        return ""
    why = reply["error"] if reply else f"It is open on {lock.machine(path) or 'another machine'}, and out of reach."
    age = duration(max(0, time.time() - path.stat().st_mtime)) if path.exists() else "some time"
    return f"{path.stem} may have moved on since its file was written, {age} ago, and this reads that file. {why}"
