"""The keys that a host offers: each is a key, the text that it submits, and a label."""

from collections.abc import Sequence

from rlterm.link.wire import Line

Keys = Sequence[Sequence[str]]

_SHORT = {"escape": "esc", "arrows": "←↓↑→"}


def line_for(keys: Keys, pressed: str) -> str:
    return next((text for key, text, _ in keys if key == pressed), "")


def footer(keys: Keys, always: Keys, width: int) -> Line:
    """As many labelled keys as fit before those that must show."""

    def hints(keys: Keys) -> list[Line]:
        return [[(f" {_SHORT.get(key, key)}", "bold yellow"), (f" {label} ", "")] for key, _, label in keys if label]

    shown, last = hints(keys), hints(always)
    while shown and sum(len(text) for hint in shown + last for text, _ in hint) > width + 1:
        shown.pop()
    return [span for hint in shown + last for span in hint]
