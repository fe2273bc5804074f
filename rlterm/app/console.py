"""The console: what has been printed, and the line being typed."""

import os
from collections.abc import Awaitable, Callable
from typing import ClassVar

from rich.cells import cell_len, chop_cells
from textual.binding import Binding, BindingType
from textual.widgets import Input

from rlterm.app.paint import Lines
from rlterm.core.words import printable
from rlterm.link import statements
from rlterm.link.history import History
from rlterm.link.wire import Line

_MOST_LINES = 5000


class Log(Lines):
    """A few lines high, and as tall as the screen allows while a longer answer is being read."""

    def __init__(self) -> None:
        super().__init__("log")
        self._all: list[Line] = []
        self._fresh = 0  # how many lines at the end belong to the latest answer
        self._above = 0  # how far it is scrolled back

    @property
    def expanded(self) -> bool:
        return self._fresh > self._least

    @property
    def _least(self) -> int:
        return max(1, min(4, self.app.size.height // 11))

    def settle(self) -> None:
        self._fresh = self._above = 0
        self.fit()

    def add(self, lines: list[Line]) -> None:
        width = max(self.app.size.width - 1, 10)
        for line in lines:
            long = len(line) == 1 and cell_len(line[0][0]) > width
            pieces = [[(piece, line[0][1])] for piece in chop_cells(line[0][0], width)] if long else [line]
            self._all += [[(" ", ""), *piece] for piece in pieces]
            self._fresh += len(pieces)
        del self._all[:-_MOST_LINES]
        self._above = _MOST_LINES if self._fresh < 200 else 0  # an answer reads from its top, a flood at its end
        self.fit()

    def page(self, direction: int, lines: int = 0) -> None:
        self._fresh = max(self._fresh, len(self._all)) if direction < 0 else self._fresh
        self._above -= direction * (lines or max(1, self.size.height - 2))
        self.fit()

    def fit(self) -> None:
        height = max(self._least, min(self._fresh, self.app.size.height - 4))
        self._above = max(0, min(self._above, min(self._fresh, len(self._all)) - height))
        end = len(self._all) - self._above
        shown = self._all[max(0, end - height) : end]
        if self._above:
            shown[-1] = [(f" ↓ {self._above + 1} more lines: page down", "reverse")]
        self.styles.height = height
        self.paint([[] for _ in range(height - len(shown))] + shown)


class Entry(Input):
    """One line of input, with history, completion, and blocks that span lines."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "recall(-1)"),
        Binding("down", "recall(1)"),
        Binding("tab", "complete"),
    ]

    def __init__(
        self,
        log: Log,
        complete: Callable[[str], Awaitable[tuple[int, list[str]]]],
        submit: Callable[[list[str]], None],
    ) -> None:
        super().__init__(select_on_focus=False)
        self.cursor_blink = False  # an idle app sends nothing
        self.block: list[str] = []
        self._log, self._complete, self._submit, self._history = log, complete, submit, History()

    def action_recall(self, direction: int) -> None:
        self.value = self._history.recall(direction, self.value)
        self.cursor_position = len(self.value)

    async def action_complete(self) -> None:
        before = self.value[: self.cursor_position]
        if self.block and not before.strip():
            self.insert_text_at_cursor("    ")
            return
        length, options = await self._complete(before)
        if len(shared := os.path.commonprefix(options)) >= length and shared:  # noqa: RUF071
            self.replace(shared, len(before) - length, len(before))
        if len(options) > 1:
            self._log.settle()
            self._log.add([[("  ".join(option.rpartition(".")[2] for option in options), "cyan")]])

    async def action_submit(self) -> None:
        text, self.value = "\n".join([*self.block, self.value]), ""
        self.block = text.split("\n") if statements.needs_more(text) else []
        if self.block:
            prompt = "... " if len(self.block) > 1 else ">>> "
            self._log.add([[(prompt, "bright_black"), (printable(self.block[-1]), "")]])
        elif text.strip():
            self._history.add(text.strip())
        self._submit([] if self.block or not text.strip() else [text.strip()])

    def paste(self, pasted: str) -> None:
        if "\n" in (text := "\n".join(pasted.strip("\r\n").splitlines())):
            text, self.value, self.block = "\n".join([*self.block, self.value + text]), "", []
            self._submit(statements.pasted(text))
        else:
            self.insert_text_at_cursor(printable(text))
