"""A real pseudo-terminal, and the screen that a user would see on it."""

import os
import time

import pexpect
import pyte

from tests.support import RLTERM, eventually

ESCAPE, ENTER, UP, DOWN, RIGHT, LEFT = "\x1b", "\r", "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"
WHOLE_ESCAPE = "\x1b[27u"  # a bare one would merge with a key that followed at once


class Screen(pyte.Screen):
    def report_device_status(self, *args, **kwargs):
        if not kwargs:
            super().report_device_status(*args)

    def select_graphic_rendition(self, *attrs, private=False):
        super().select_graphic_rendition(*attrs)


class Terminal:
    def __init__(self, *words, size=(80, 24), command=RLTERM, **env):
        env = {**os.environ, "TERM": "xterm-256color", **env}
        self.child = pexpect.spawn(command[0], [*command[1:], *words], env=env, dimensions=size[::-1])
        self.child.delaybeforesend = None
        self.screen = Screen(*size)
        self.screen.write_process_input = self.child.send
        self.received, self.stream = b"", pyte.ByteStream(self.screen)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.close(force=True)

    @property
    def text(self):
        return "\n".join(
            "".join(row[x].data for x in range(self.screen.columns))
            for row in map(self.screen.buffer.__getitem__, range(self.screen.lines))
        )

    def read(self, seconds):
        """Take in what arrives first within this time. Returns how many bytes that was."""
        try:
            data = self.child.read_nonblocking(65536, seconds)
        except (pexpect.TIMEOUT, pexpect.EOF):
            return 0
        self.received += data
        self.stream.feed(data)
        return len(data)

    def listen(self, seconds):
        """The bytes that arrive in all of this time."""
        end, count = time.monotonic() + seconds, 0
        while (left := end - time.monotonic()) > 0:
            count += self.read(left)
        return count

    def expect(self, *texts, seconds=90):
        deadline = time.monotonic() + seconds
        while not all(text in self.text for text in texts):
            assert self.read(0.05) or (time.monotonic() < deadline and self.child.isalive()), (
                f"no {texts} in\n{self.text}"
            )
            assert time.monotonic() < deadline, f"no {texts} in\n{self.text}"
        return self

    def at_prompt(self):
        """Wait for the REPL's next prompt: keys sent before it are not edited as a line."""
        eventually(lambda: not self.read(0.2) and self.text.splitlines()[self.screen.cursor.y].startswith(">>> "))
        return self

    def press(self, keys):
        self.child.send(keys)
        return self

    def click(self, text):
        """On the first place that shows this text."""
        y, row = next((y, row) for y, row in enumerate(self.expect(text).text.split("\n")) if text in row)
        return self.press("".join(f"\x1b[<0;{row.index(text) + 1};{y + 1}{end}" for end in "Mm"))

    def wheel_down(self, turns):
        return self.press("\x1b[<65;5;5M" * turns)

    def command(self, line):
        """Run a line in the app's console, and leave the console."""
        self.press(f":{line}{ENTER}").expect(f">>> {line[:60]}")
        return self.press(WHOLE_ESCAPE).expect("? help")

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self.child.setwinsize(rows, columns)
        return self

    def hang_up(self):
        """Close the terminal, as a dropped connection does."""
        self.child.ptyproc.fileobj.close()
