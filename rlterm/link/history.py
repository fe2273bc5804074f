"""What has been typed, in one file for the app and the REPL."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

import platformdirs

if TYPE_CHECKING:
    from prompt_toolkit.history import FileHistory


def file_history() -> "FileHistory":
    from prompt_toolkit.history import FileHistory  # not before the app's first screen

    path = platformdirs.user_state_path("rlterm") / "history"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
    except OSError:
        return FileHistory(os.devnull)
    return FileHistory(path)


class History:
    """Walking through it with the arrow keys."""

    _back = 0
    _draft = ""

    @cached_property
    def _lines(self) -> list[str]:
        return [line for line in file_history().load_history_strings() if "\n" not in line]

    def add(self, text: str) -> None:
        if "\n" not in text and self._lines[:1] != [text]:
            self._lines.insert(0, text)
        file_history().store_string(text)
        self._back = 0

    def recall(self, direction: int, current: str) -> str:
        self._draft = self._draft if self._back else current
        self._back = min(max(self._back - direction, 0), len(self._lines))
        return self._lines[self._back - 1] if self._back else self._draft
