"""The first screen: sessions to return to, examples, and new runs."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from rlterm.core.words import printable


class Choice(NamedTuple):
    heading: str
    name: str
    detail: str
    line: str  # the command that it stands for


Choices = Callable[[bool], Sequence[Choice]]  # True asks for every kind of new run


class Picker(ModalScreen[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "everything"),
        Binding("escape", "back"),
        Binding("colon", "dismiss(':')"),
        Binding("question_mark", "dismiss('help')"),
        Binding("q", "dismiss('quit')"),
        *(Binding(str(number), f"pick({number - 1})") for number in range(1, 10)),
    ]
    AUTO_FOCUS = "OptionList"

    def __init__(self, choices: Choices) -> None:
        super().__init__()
        self._choices, self._everything = choices, False
        self._lines: list[str] = []

    def compose(self) -> ComposeResult:
        yield Static(
            Text.assemble((" rlterm ", "bold reverse"), " reinforcement learning, one step at a time"),
            id="title",
        )
        yield OptionList()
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
        self.query_one(OptionList).set_options(options).highlighted = 1

    def action_everything(self) -> None:
        self._everything = True
        self.on_mount()

    def action_back(self) -> None:
        if not self._everything:
            self.dismiss("")
        self._everything = False
        self.on_mount()

    def action_pick(self, index: int) -> None:
        if index < len(self._lines):
            self.dismiss(self._lines[index])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.action_pick(int(event.option.id or 0))
