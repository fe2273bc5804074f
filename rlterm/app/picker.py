"""The first screen: sessions to return to, examples, and new runs."""

from collections.abc import Callable, Sequence

from textual import events

from rlterm.app.menu import NOTHING, Choice, Menu

Choices = Callable[[bool], Sequence[Choice]]  # True asks for every kind of new run

_BRAND = (" rlterm ", "bold reverse")
_LEAVING = {"colon": "", "question_mark": "help", "q": "quit", "ctrl+c": "quit", "escape": ""}


class Picker(Menu):
    def __init__(self, choices: Choices) -> None:
        super().__init__()
        self._source, self._searching = choices, False

    def on_mount(self) -> None:
        self._home, self._searching = self._source(False), False
        self.hints = [("enter", "", "open"), ("1-9", "", "pick"), ("n", "", "new run"), ("/", "", "search")]
        self.hints += [(":", "", "console"), ("q", "", "quit")]
        self.offer([_BRAND, (" reinforcement learning, one step at a time", "")], self._home, numbered=True)

    def _begin_search(self, key: str) -> None:
        """`n` looks among new runs only. Any other letter is the first of the search."""
        others = [] if key == "n" else [choice for choice in self._home if not choice.line.startswith("new ")]
        self.hints, self._searching = [("enter", "", "start"), ("↑↓", "", "choose"), ("escape", "", "back")], True
        title = [_BRAND, (" Type a few letters of a task and a method: ", "")]
        self.offer(title, [*others, *self._source(True)], "" if key in "n/" else key)

    def press(self, event: events.Key) -> Choice | None:
        key = event.key
        if self._searching and key == "escape":
            self.on_mount()
        elif key == "ctrl+c" or (key in _LEAVING and not self._searching):
            return NOTHING._replace(line=_LEAVING[key], unfinished=key == "colon")
        elif self._searching or not event.is_printable:
            return super().press(event)
        elif key.isdecimal():
            return self._home[int(key) - 1] if 0 < int(key) <= len(self._home) else None
        else:
            self._begin_search(event.character or "")
        return None
