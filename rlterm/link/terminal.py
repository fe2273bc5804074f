"""What the user's terminal can show, and how to print styled lines on it."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from typing import TextIO

from rich.cells import cell_len
from rich.color import ColorSystem
from rich.style import Style

from rlterm.link.wire import Line

_FANCY = "╭╮╰╯┌┐└┘┤├│─┈·…○●←↓→↑↔↕↖↗↘↙▸▲▁▂▃▄▅▆▇█▀░▒▓▏▎▍▌▋▊▉▔▕−×αγδεπλΣ∂√≤±°⁰¹²³⁴⁵⁶⁷⁸⁹\u00a0"
_PLAIN = "++++++++++|--.~Oo<v>^++++++>^__.-=+*#\".:%|||||##-|-xagdeplSdV<~'0123456789 "
_FANCY, _PLAIN = _FANCY + "┼┬┃•↝≠◆▘▝▖▞▛▗▚▐▜▄▙▟▮⇇", _PLAIN + "++!.~!*''..#..|#.###<"
_ASCII = str.maketrans(_FANCY + "₀₁₂₃₄₅₆₇₈₉θρκ∇ᵗ′■⇄⇈⇊╲╱┊", _PLAIN + "0123456789hrkDt'#=^v\\/:")


@cache
def unicode() -> bool:
    """False in an ASCII locale. Python itself turns LANG=C into LC_CTYPE=C.UTF-8, so that does not count."""
    everything, letters, language = (os.environ.get(name, "") for name in ("LC_ALL", "LC_CTYPE", "LANG"))
    locale = everything or (language or letters if letters in ("", "C.UTF-8") else letters)
    return not locale or "utf" in locale.lower()


def colors(stream: TextIO | None = None) -> int:
    term = os.environ.get("TERM", "")
    if os.environ.get("NO_COLOR") or term == "dumb" or not (stream or sys.__stdout__ or sys.stdout).isatty():
        return 0
    return 256 if "256" in term or "kitty" in term or os.environ.get("COLORTERM") else 16


def room(size: tuple[int, int]) -> tuple[int, int, int, bool]:
    return size[0], size[1], colors(), unicode()


def legible(text: str) -> str:
    """The text, or in an ASCII locale its nearest likeness of the same width."""
    if unicode() or text.isascii():
        return text
    return "".join(each if each.isascii() else "?" * cell_len(each) for each in text.translate(_ASCII))


def plain(line: Line) -> str:
    return legible("".join(text for text, _ in line))


def ansi(line: Line, stream: TextIO | None = None) -> str:
    system = {0: None, 16: ColorSystem.STANDARD}.get(colors(stream), ColorSystem.EIGHT_BIT)
    return "".join(Style.parse(style).render(legible(text), color_system=system) for text, style in line)


def show(lines: Iterable[Line]) -> None:
    print("".join(f"{ansi(line).rstrip(' ')}\n" for line in lines), end="", flush=True)


def bytes_per_second() -> float:
    """How much the app may send. Over SSH it keeps to what a slow link carries, so that keys are not held up."""
    given = os.environ.get("RLTERM_KB_PER_SECOND", "")
    return 1000 * int(given) if given.isdecimal() and int(given) else 20_000 if "SSH_CONNECTION" in os.environ else 1e9
