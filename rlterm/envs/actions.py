"""What an action is: its name, its arrow, its key, and its value in the Gymnasium env."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rlterm.core.errors import find
from rlterm.core.settings import whole


@dataclass(frozen=True)
class Actions(Sequence[str]):
    """A sequence of names. Agents number the actions from 0, whatever the env does."""

    names: tuple[str, ...]
    glyphs: str = ""  # one character for each
    keys: tuple[str, ...] = ()  # the key for each in `play`
    idle: int | None = None  # taken when a game in real time gets no key; None repeats the last
    first: int = 0  # the env's number for the first

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, action: Any) -> Any:
        return self.names[action]

    def label(self, action: int) -> str:
        """An action in as few characters as will do."""
        return self.glyphs[action] if self.glyphs[action : action + 1] in tuple("←↓→↑") else self.names[action]

    def parse(self, given: object) -> int:
        """The action that a name, an arrow or a number means."""
        text = str(given).strip()
        if len(text) == 1 and text in self.glyphs:
            return self.glyphs.index(text)
        if text.lstrip("-").isdecimal() and text not in self.names:
            return whole("the action", int(text), 0, len(self) - 1)
        return self.names.index(find(text, self.names, "action"))

    def to_env(self, action: int) -> int:
        return action + self.first


def directions(names: str, glyphs: str) -> Actions:
    """Moves that are played with the arrow keys of the same names."""
    return Actions(tuple(names.split()), glyphs, tuple(names.split()))
