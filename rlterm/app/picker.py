"""The first screen: sessions to return to, examples, and new runs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.widgets import Static
from textual.widgets.option_list import Option

from rlterm.app.menu import Menu
from rlterm.core.words import printable


class Choice(NamedTuple):
    heading: str
    name: str
    detail: str
    line: str  # the commands that it stands for


Choices = Callable[[bool], Sequence[Choice]]  # True asks for every kind of new run


_LEAVING = {"colon": "", "question_mark": "help", "q": "quit", "ctrl+c": "quit", "escape": ""}


class Picker(Menu):
    def __init__(self, choices: Choices) -> None:
        super().__init__()
        self._choices, self._everything = choices, False
        self._lines: list[str] = []

    def compose(self) -> ComposeResult:
        yield Static(
            Text.assemble((" rlterm ", "bold reverse"), " reinforcement learning, one step at a time"), id="title"
        )
        yield self._list
        hints = [("enter", "open"), ("1-9", "pick"), ("n", "new run"), (":", "console"), ("q", "quit")]
        yield Static(Text.assemble(*(part for key, label in hints for part in ((key, "bold yellow"), f" {label}  "))))

    def on_mount(self) -> None:
        choices, options, heading = self._choices(self._everything), list[Option](), ""
        self._lines = [choice.line for choice in choices]
        width = min(30, max(len(choice.name) for choice in choices))
        for index, choice in enumerate(choices):
            if choice.heading != heading:
                options.append(Option(Text("\n" * bool(heading) + choice.heading, "bold cyan"), disabled=True))
                heading = choice.heading
            key = (f" {index + 1 if index < 9 else ' '} ", "yellow")
            text = Text.assemble(key, printable(choice.name).ljust(width + 2), (printable(choice.detail), "dim"))
            options.append(Option(text, id=str(index)))
        self._list.set_options(options).highlighted = 1

    def press(self, event: events.Key) -> tuple[str, bool] | None:
        key = event.key
        if key == "n" or (key == "escape" and self._everything):
            self._everything = key == "n"
            self.on_mount()
            return None
        if key == "enter" and self._chosen is not None:
            return self._lines[self._chosen], False
        if key.isdecimal() and 0 < int(key) <= len(self._lines):
            return self._lines[int(key) - 1], False
        self._move(key)
        return (_LEAVING[key], key == "colon") if key in _LEAVING else None
