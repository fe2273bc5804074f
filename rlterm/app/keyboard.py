"""Reading the terminal. Textual's own reader ends the app at the first byte that it cannot decode or parse."""

import codecs
import os
import select

from textual import events, messages
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

# Reports of the mouse, focus and size are dropped: after a re-attach they answer what some other program asked.
_WANTED = (events.Key, events.Paste, messages.TerminalSupportsSynchronizedOutput)


class TolerantDriver(LinuxDriver):
    def run_input_thread(self) -> None:
        decoder, parser = codecs.getincrementaldecoder("utf-8")("replace"), XTermParser()
        while not self.exit_event.is_set():
            ready = select.select([self.fileno], [], [], 0.1)[0]
            if not (data := os.read(self.fileno, 4096) if ready else b"") and ready:
                raise EOFError("the terminal has closed")
            for character in decoder.decode(data) or [""]:
                try:
                    parsed = list(parser.feed(character) if character else parser.tick())
                except (ValueError, ArithmeticError):  # a sequence with an impossible number in it
                    parsed, parser = [], XTermParser()
                for message in parsed:
                    if isinstance(message, _WANTED):
                        self.process_message(message)
