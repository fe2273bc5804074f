"""What a script prints."""

import codecs
import io
import re
from collections import deque
from typing import Any

KEPT_LINES = 500
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Output(io.RawIOBase):
    """A line that is redrawn, as a progress bar is, counts once, in its last form."""

    name = "<stdout>"

    def __init__(self) -> None:
        self.lines: deque[str] = deque(maxlen=KEPT_LINES)
        self._written, self._unfinished = bytearray(), ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def stream(self) -> Any:
        return io.TextIOWrapper(self, "utf-8", "backslashreplace", write_through=True)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._written += data
        return len(data)

    def fileno(self) -> int:
        return 1

    def close(self) -> None:
        """Its streams come and go."""

    def take(self, finish: bool = False) -> list[str]:
        """The lines that have been finished since the last call."""
        if not (self._written or finish):
            return []
        written, self._written = self._written, bytearray()
        text = _ESCAPES.sub("", self._unfinished + self._decoder.decode(written))
        *lines, last = text.split("\n")
        self._unfinished = _as_shown(last) + "\r" * last.endswith("\r")
        if finish and self._unfinished:
            lines, self._unfinished = [*lines, self._unfinished], ""
        lines = list(map(_as_shown, lines))
        self.lines.extend(lines)
        return lines

    def latest(self) -> list[str]:
        return [*self.lines, *filter(None, [_as_shown(self._unfinished)])]


def _as_shown(line: str) -> str:
    return line.rstrip("\r").rpartition("\r")[2]
