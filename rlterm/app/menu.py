"""A screen that offers a list. The app hands it each key in turn, so none can arrive after it has closed."""

from textual import events
from textual.screen import ModalScreen
from textual.widgets import OptionList


class Menu(ModalScreen[None]):
    AUTO_FOCUS = "OptionList"

    def __init__(self) -> None:
        super().__init__()
        self._list = OptionList()

    def press(self, event: events.Key) -> tuple[str, bool] | None:
        """The commands that this key chooses and whether they need more words, or None if the menu stays."""
        raise NotImplementedError

    def _move(self, key: str) -> None:
        """Not OptionList's own paging, which fails until the list has been laid out."""
        page = max(1, self._list.size.height - 1)
        by = {"up": -1, "down": 1, "pageup": -page, "pagedown": page}.get(key)
        enabled = [index for index, option in enumerate(self._list.options) if not option.disabled]
        if by and self._list.highlighted in enabled:
            to = enabled.index(self._list.highlighted) + by
            self._list.highlighted = enabled[max(0, min(to, len(enabled) - 1)) if "page" in key else to % len(enabled)]

    @property
    def _chosen(self) -> int | None:
        option = self._list.highlighted_option
        return int(option.id) if option and option.id else None
