"""The first screen: sessions to return to, examples, and new runs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from rlterm.core.words import printable


class Choice(NamedTuple):
    heading: str
    name: str
    detail: str
    line: str  # the commands that it stands for


Choices = Callable[[bool], Sequence[Choice]]  # True asks for every kind of new run


_LEAVING = {"colon": ":", "question_mark": "help", "q": "quit", "ctrl+c": "quit", "escape": ""}
_MOVING = {"up": "cursor_up", "down": "cursor_down", "pageup": "page_up", "pagedown": "page_down"}


class Picker(ModalScreen[None]):
    AUTO_FOCUS = "OptionList"

    def __init__(self, choices: Choices) -> None:
        super().__init__()
        self._choices, self._everything = choices, False
        self._list, self._lines = OptionList(), list[str]()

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

    async def press(self, key: str) -> str | None:
        """The commands that this key chooses, or None if the picker stays."""
        if key == "n" or (key == "escape" and self._everything):
            self._everything = key == "n"
            self.on_mount()
            return None
        if key in _MOVING:
            await self._list.run_action(_MOVING[key])
        elif key == "enter" and (option := self._list.highlighted_option):
            return self._lines[int(option.id or 0)]
        elif key.isdecimal() and 0 < int(key) <= len(self._lines):
            return self._lines[int(key) - 1]
        return _LEAVING.get(key)
