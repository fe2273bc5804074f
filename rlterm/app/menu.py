"""A list to search and choose from. The app hands it each key in turn, so none can arrive after it has closed."""

from collections.abc import Sequence
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen

from rlterm.app.paint import Lines
from rlterm.core.words import printable
from rlterm.link import keys
from rlterm.link.wire import Line

_MOST_CHARACTERS = 60
_TOP = 2  # lines above the list


class Choice(NamedTuple):
    heading: str
    name: str
    detail: str
    line: str  # the commands that it stands for
    unfinished: bool = False  # whether they need more words


NOTHING = Choice("", "", "", "")


def matching(choices: Sequence[Choice], query: str) -> list[Choice]:
    """Those that hold every word typed. Whole names count most, then their beginnings, and details least."""

    def rank(choice: Choice, word: str) -> int:
        name = choice.name.lower()
        letters = iter(name)
        tests = (word in name.split(), f" {word}" in f" {name}", word in name)
        loose = (word in f"{choice.heading} {choice.detail}".lower(), all(letter in letters for letter in word))
        return next((rank for rank, passed in enumerate((*tests, *loose)) if passed), 999)

    ranked = [
        (sum(rank(choice, word) for word in query.lower().replace("_", "-").split()), choice) for choice in choices
    ]
    best = min((rank for rank, _ in ranked), default=0)
    return [choice for rank, choice in sorted(ranked, key=lambda each: each[0]) if rank <= min(best + 2, 998)]


class Menu(ModalScreen[None]):
    def __init__(self) -> None:
        super().__init__()
        self._view = Lines("menu")
        self.hints: keys.Keys = [("enter", "", "choose"), ("escape", "", "back")]
        self._title: Line = []
        self._query, self._numbered = "", False
        self._choices: Sequence[Choice] = ()
        self._rows: list[Choice | str] = []  # choices, and the headings and blanks between them
        self._at = self._first = 0  # the rows that are highlighted, and at the top

    def compose(self) -> ComposeResult:
        yield self._view

    def offer(self, title: Line, choices: Sequence[Choice], query: str = "", numbered: bool = False) -> None:
        self._title, self._choices, self._numbered = title, choices, numbered
        self._search(query)

    def press(self, event: events.Key) -> Choice | None:
        """What this key chooses, or None if the menu stays."""
        page = max(1, self._height - 1)
        if event.key == "enter" and self._rows:
            return self._choice(self._at)
        if event.is_printable:
            self._search(self._query + (event.character or ""))
        elif event.key in ("backspace", "ctrl+u"):
            self._search(self._query[:-1] if event.key == "backspace" else "")
        elif by := {"up": -1, "down": 1, "pageup": -page, "pagedown": page}.get(event.key):
            self.move(by)
        return None

    def click(self, y: int) -> Choice | None:
        return self._choice(self._first + y - _TOP) if 0 <= y - _TOP < self._height else None

    @property
    def footer(self) -> Line:
        return keys.footer([], self.hints, self.app.size.width)

    def move(self, by: int) -> None:
        if places := [i for i, row in enumerate(self._rows) if isinstance(row, Choice)]:
            to = places.index(self._at) + by
            self._at = places[to % len(places) if abs(by) == 1 else max(0, min(to, len(places) - 1))]
            self._paint()

    def _choice(self, place: int) -> Choice | None:
        return row if place < len(self._rows) and isinstance(row := self._rows[place], Choice) else None

    @property
    def _height(self) -> int:
        return max(1, self.app.size.height - _TOP - 2)

    def _search(self, query: str) -> None:
        self._query, self._rows, heading = query[:_MOST_CHARACTERS], [], ""
        for choice in matching(self._choices, self._query) if query.strip() else self._choices:
            if choice.heading != heading:
                self._rows += [""] * bool(heading and not query) + [heading := choice.heading]
            self._rows.append(choice)
        self._at, self._first = int(bool(self._rows) and isinstance(self._rows[0], str)), 0
        self._paint()

    def on_lines_resized(self, resized: Lines.Resized) -> None:
        resized.stop()
        self._paint()

    def _paint(self) -> None:
        height, width = self._height, self.app.size.width
        self._first = max(0, min(self._first, self._at - 1), self._at + 1 - height)
        choices = [row for row in self._rows if isinstance(row, Choice)]
        names = min(36, max((len(choice.name) for choice in choices), default=0)) + 2
        lines: list[Line] = [[*self._title, *([] if self._numbered else [(self._query, "bold"), (" ", "reverse")])], []]
        for place, row in enumerate(self._rows[self._first : self._first + height], self._first):
            if isinstance(row, str):
                lines.append([(f" {printable(row)}", "bold cyan")])
                continue
            key = str(choices.index(row) + 1) if self._numbered and row in choices[:9] else " "
            name, detail = f" {printable(row.name)} ".ljust(names + 1), printable(row.detail)
            detail = detail if len(name + detail) + 3 <= width else detail[: max(0, width - len(name) - 4)] + "…"
            chosen = place == self._at
            lines.append(
                [
                    (f" {key} ", "yellow"),
                    (name, "bold reverse" * chosen),
                    (detail, "reverse" if chosen else "bright_black"),
                ]
            )
        below = sum(isinstance(row, Choice) for row in self._rows[self._first + height :])
        lines += [[] for _ in range(_TOP + height - len(lines))]
        lines.append(
            [(f"    ↓ {below:,} more" if below else "" if self._rows else " Nothing matches.", "bright_black")]
        )
        self._view.paint([*lines, self.footer])
