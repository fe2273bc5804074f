"""The command palette, which offers what the host says applies now."""

from collections.abc import Sequence

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.fuzzy import Matcher
from textual.widgets import Static
from textual.widgets.option_list import Option

from rlterm.app.menu import Menu

_MOST_CHARACTERS = 60


class Palette(Menu):
    def __init__(self, entries: Sequence[tuple[str, str, bool]]) -> None:
        """Each entry is a command's text, its help, and whether it needs more words."""
        super().__init__()
        self._entries, self._query, self._title = entries, "", Static(id="title")

    def compose(self) -> ComposeResult:
        yield from (self._title, self._list)

    def on_mount(self) -> None:
        self._search("")

    def _search(self, query: str) -> None:
        self._query, words = query[:_MOST_CHARACTERS], query.strip().lower()
        self._title.update(Text.assemble(("Search commands: ", "bold cyan"), self._query, (" ", "reverse")))
        matcher, scored = Matcher(words), list[tuple[float, Option]]()
        for index, (text, summary, _) in enumerate(self._entries):
            if score := (words and matcher.match(text)) or 0.1 * (words in summary.lower()):
                scored.append((score, Option(Text.assemble(f" {text:<22} ", (summary, "dim")), id=str(index))))
        scored.sort(key=lambda each: -each[0])
        self._list.set_options(option for _, option in scored).highlighted = 0 if scored else None

    def press(self, event: events.Key) -> tuple[str, bool] | None:
        if event.key in ("escape", "ctrl+c", "ctrl+p"):
            return "", False
        if event.key == "enter" and self._chosen is not None:
            text, _, unfinished = self._entries[self._chosen]
            return text, unfinished
        if event.is_printable:
            self._search(self._query + (event.character or ""))
        elif event.key in ("backspace", "ctrl+u"):
            self._search(self._query[:-1] if event.key == "backspace" else "")
        self._move(event.key)
        return None
