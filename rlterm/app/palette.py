"""The command palette, which offers what the host says applies now."""

from collections.abc import Sequence

from textual import events

from rlterm.app.menu import NOTHING, Choice, Menu


class Palette(Menu):
    def __init__(self, entries: Sequence[tuple[str, str, bool]]) -> None:
        """Each entry is a command's text, its help, and whether it needs more words."""
        super().__init__()
        self._entries = [Choice("", text, summary, text, unfinished) for text, summary, unfinished in entries]

    def on_mount(self) -> None:
        self.offer([(" Search commands: ", "bold cyan")], self._entries)

    def press(self, event: events.Key) -> Choice | None:
        return NOTHING if event.key in ("escape", "ctrl+c", "ctrl+p") else super().press(event)
