"""Values as people type them, and numbers as they read them."""

import ast
import math
import re
import warnings
from collections.abc import Iterable
from typing import Any

from rlterm.core.errors import Error

_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}
_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}
_CONTROL = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}
_CONTROL |= dict.fromkeys(range(55296, 57344), "?") | {ord("\t"): "    "}


def parse_value(text: str) -> Any:
    """`0.9`, `1e6`, `50k`, `10,000`, `true` and Python literals. Anything else stays text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if scaled := re.fullmatch(r"(\d{1,15}(?:\.\d+)?)([kmb])", text.lower()):
        return round(float(scaled[1]) * _SCALES[scaled[2]])
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3}){0,4},000", text):
        return int(text.replace(",", ""))
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def assignments(words: Iterable[str]) -> dict[str, str]:
    """The `name=value` words of a command line."""
    pairs: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name and equals and value):
            raise Error(f"expected name=value, as in gamma=0.9, not {word[:80]!r}.")
        if name in pairs:
            raise Error(f"{name} is given twice. A sweep takes several values as {name}={pairs[name]},{value}.")
        pairs[name] = value
    return pairs


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, with no needless zeros."""
    if not math.isfinite(value) or value == 0 or not 1e-4 <= abs(value) < 1e7:
        return f"{value + 0.0:.{digits}g}"
    places = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:.{places}f}"
    return text.rstrip("0").rstrip(".") if places else text


def term(value: float, digits: int = 5) -> str:
    """A number as it stands in an equation."""
    text = number(value, digits)
    return f"({text})" if value < 0 else text


def compact(value: float, width: int) -> str:
    """As many digits as fit in `width` cells: .541, -12.2, 3e-5."""
    if value == 0:
        return "0"
    if math.isfinite(value):
        for places in range(min(width, 4), -1, -1):
            text = re.sub(r"^(-?)0\.", r"\1.", f"{value:.{places}f}")
            if len(text) <= width and float(text) != 0:
                return text
    text = re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.0e}")
    return text if len(text) <= width else "~0" if abs(value) < 1 else "…"


def brief(count: float, digits: int = 3) -> str:
    """A count in a few cells: 950, 41.2k, 3M."""
    for suffix, scale in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(count) >= scale * 0.9995:
            return number(count / scale, digits) + suffix
    return number(count)


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 10 else 0}f} s"
    minutes = round(seconds) // 60
    return f"{minutes} min {round(seconds) % 60} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def raised(number: int) -> str:
    return str(number).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))


def lowered(number: int) -> str:
    return str(number).translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """One line of text with its control characters spelt out, so that it cannot drive a terminal."""
    return text if text.isprintable() else text.translate(_CONTROL)
