"""News that a host had nobody to tell, kept for the user's next command."""

import contextlib
import time
from pathlib import Path

import platformdirs


def _folder() -> Path:
    return platformdirs.user_state_path("rlterm") / "notices"


def leave(text: str) -> None:
    with contextlib.suppress(OSError):
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        (_folder() / str(time.time_ns())).write_text(text, "utf-8", "replace")


def take() -> list[str]:
    texts = []
    with contextlib.suppress(OSError):
        for path in sorted(_folder().iterdir()):
            if text := path.read_text("utf-8", "replace"):  # an empty one is still being written
                texts.append(text)
                path.unlink()
    return texts
