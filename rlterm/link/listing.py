"""The sessions there are, live or saved."""

from pathlib import Path
from typing import Any

from rlterm.core.errors import Error
from rlterm.link import wire
from rlterm.store.manifest import read_manifest


def describe(path: Path) -> dict[str, Any]:
    entry = {"name": path.stem, "env": "", "algo": "", "steps": 0, "status": "saved", "path": str(path)}
    try:
        known: Any = (wire.probe(path) or {}).get("status") or read_manifest(path)
    except Error as error:
        return entry | {"error": str(error)}
    return entry | {key: known[key] for key in ("env", "algo", "steps", "status") if key in known}
