"""Reading the terminal. Textual's own reader ends the app at the first byte that it cannot decode or parse."""

import codecs
import os
import select

from textual import events, messages
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

# Reports of focus and size are dropped: after a re-attach they answer what some other program asked.
_WANTED = (events.Key, events.Paste, messages.TerminalSupportsSynchronizedOutput)
POINTING = (events.MouseDown, events.MouseScrollUp, events.MouseScrollDown)


class TolerantDriver(LinuxDriver):
    pointing = False
    sent = 0  # bytes

    def write(self, data: str) -> None:
        self.sent += len(data.encode(errors="replace"))
        super().write(data)

    def report_mouse(self, wanted: bool) -> None:
        """Clicks and the wheel. Textual would also ask for every movement, which a slow link feels."""
        if wanted != self.pointing:
            self.pointing = wanted
            self.write("".join(f"\x1b[?{mode}{'h' if wanted else 'l'}" for mode in (1000, 1006)))

    def stop_application_mode(self) -> None:
        self.report_mouse(False)
        super().stop_application_mode()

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
                    if isinstance(message, _WANTED) or (self.pointing and isinstance(message, POINTING)):
                        self.process_message(message)
