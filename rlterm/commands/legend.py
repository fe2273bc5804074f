"""What every mark, curve and symbol on the screen means."""

import textwrap
from collections.abc import Iterator

import numpy as np

from rlterm.commands import keymap, scenes
from rlterm.commands.glossary import SYMBOLS, TERMS, terms_in
from rlterm.commands.table import COMMANDS, command
from rlterm.commands.viewer import Viewer
from rlterm.core import figures
from rlterm.core.figures import Figure, Note, Phrase, Sheet, Stack, Tone
from rlterm.session import panels
from rlterm.views import Shown, View
from rlterm.views.layout import leaves

Entries = Iterator[tuple[Phrase, str]]

_TILES = {
    "S": "a start",
    "G": "a goal: the episode ends",
    "○": "a hole: the episode ends",
    "▒": "a cliff: a large cost, and back to the start",
    "█": "a wall",
    **dict.fromkeys("↑⇈↓⇊", "wind, which blows the agent one cell, or two or more if doubled"),
}
_SIGNS = {
    figures.CHANGED: "the latest step changed a value here",
    figures.PLANNED: "a planned update, from the agent's model, changed a value here",
    figures.DIFFERS: "the policies disagree here",
}
_KEYS = {"arrows": "move a cursor, which tells all about a cell, a bar or a point; so does a click"}
_KEYS |= {"n": "take the cursor to the next panel", "tab": "show each panel in turn", "c": "show the main chart"}
_KEYS |= {"escape": "put the cursor away, or return to the main screen", "o": "choose a session or a new run"}
_KEYS |= {":": "type a command, or Python", "ctrl+p": "search the commands"}


def _board(board: figures.Board) -> Entries:
    if board.agent:
        yield (board.token, "strong"), "the agent"
    if board.move:
        yield ("s", "state"), "where the latest step began, with the move that was chosen"
        yield ("s′", "next"), "where it ended"
        yield ("↝", "bad"), "the way that it slipped instead"
        yield ("•", "state"), "where it has lately been"
    if board.names:
        yield board.names((0, 0)), "in each cell's corner, the state's name in the equation"
    looks = [board.legend.get(tile, (tile, "")) for tile in np.unique(board.tiles).tolist()]
    shown = {text for text, tone in looks if tone != "dim" or text == "█"}
    yield from ((sign, meaning) for sign, meaning in _TILES.items() if sign in shown)
    if board.fences is not None:
        yield "┃", "a wall between two cells"


def _field(field: figures.Field) -> Entries:
    yield "colour", "from dark blue for the least value to yellow for the most"
    if field.values.ndim == 3 or field.policy is not None:
        yield f"{field.glyphs[0]}.541", "the best action and its value; a large cell has each action's"
        yield "↔ ↕ ↖ * ·", "actions that tie; · is all of them"
    if field.counts is not None:
        yield "n=2.4k", TERMS["visits"].partition(",")[0].lower()
    signs = {*field.signs.values(), *[figures.CHANGED] * bool(field.reached)}
    yield from ((sign, meaning) for sign, meaning in _SIGNS.items() if sign in signs)


def _curves(figure: figures.Chart | figures.Sparklines) -> Entries:
    names = [each.name for each in figure.series]
    yield from ((term, TERMS[term]) for name in names for term in terms_in(name))
    if not isinstance(figure, figures.Plot):
        yield "0.74", "beside a curve's name, its mean over the last 5% of the run"
    if any(each.best is not None for each in figure.series):
        yield "best", TERMS["best"]
    if figure.marks:
        yield ("▲", "accent"), "settings were tuned here"
    if isinstance(figure, figures.Chart):
        yield from ((name, "a published score") for name in figure.levels)
        yield "↓ to", "the curve leaves the range; `ylim LOW HIGH` sets the range, and `smooth` smooths"


def _entries(leaf: Figure) -> Entries:
    match leaf:
        case figures.Board():
            yield from _board(leaf)
        case figures.Field():
            yield from _field(leaf)
        case figures.Chart() | figures.Sparklines():
            yield from _curves(leaf)
        case figures.Bars():
            yield "▸", "the action chosen, or the best; each bar starts at zero"
            if leaf.truth is not None:
                yield ("◆", "good"), "the true value"
        case figures.HeatMap():
            yield (
                "colour",
                "a value, on the scale below it" + "; the sign is the best action" * (leaf.glyphs is not None),
            )
        case figures.Explanation():
            if "←" in leaf.rule:
                yield "←", "becomes. Under the rule are the numbers that the update really used"
            text = " ".join([leaf.story, leaf.rule, "δ" * (leaf.error is not None), *leaf.notes])
            for symbol in (symbol for symbol in SYMBOLS if symbol in text):
                yield symbol.strip("(· "), TERMS[SYMBOLS[symbol]]
    yield from ((term, TERMS[term]) for term in terms_in(leaf.title.partition(" · ")[0]))


@command("help", key="?")
def legend(viewer: Viewer) -> Shown:
    """Explain the screen on show, and its keys."""
    session, rows, told = viewer.workspace.current, list[list[Phrase]](), set[str]()
    known = panels.available(session) if session else {}
    for figure, _ in scenes.panes(viewer)[0] if session else ():
        name = figure.title.partition(" · ")[0]
        entries = [entry for leaf in leaves(figure) for entry in _entries(leaf)]
        own: list[list[Phrase]] = [[("", ""), "", panels.summary(known[name])]] if name in known else []
        for mark, meaning in entries:
            shown: tuple[str, Tone] = (mark, "cool") if isinstance(mark, str) else mark
            own += [["", shown, meaning.removeprefix(f"{shown[0]}, ")]] * (meaning not in told)
            told.add(meaning)
        rows += (
            [[(textwrap.shorten(name.split("  ")[0], 14, placeholder="…"), "strong"), *own[0][1:]], *own[1:]]
            if own
            else []
        )
    bound = {key: text for key, text, _ in reversed(keymap.keys(viewer))}
    keys = {
        key: COMMANDS[text].summary for key, text in reversed(bound.items()) if text in COMMANDS and key != "escape"
    }
    for place, (key, meaning) in enumerate((keys | _KEYS).items()):
        rows.append([("keys" * (not place), "strong"), (key, "accent"), meaning])
    return View(
        Stack([Note([("`help` lists the commands, and `help WORD` explains one word.", "dim")]), Sheet([], rows)])
    )
