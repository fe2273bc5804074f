"""Where one statement ends and the next begins, in a script or a pasted block."""

import codeop
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator

_OPENS_BLOCK = re.compile(r"(@|(async|def|class|if|for|while|with|try)\b|match .*:\s*$)")
_CARRIES_ON = re.compile(r"\s|$|#|(else|elif|except|finally)\b")


def _unfinished(text: str) -> bool:
    """Whether a bracket, a string or a backslash is still open."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return codeop.compile_command(text, symbol="exec") is None
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        return False


def needs_more(text: str) -> bool:
    """Whether Enter should add a line. A block goes on until an empty one."""
    return (bool(_OPENS_BLOCK.match(text)) and bool(text.rpartition("\n")[2].strip())) or _unfinished(text)


def split(lines: Iterable[str]) -> Iterator[str]:
    """Each statement as soon as it is known to be whole."""
    held = ""
    for line in (line.rstrip("\r\n").removeprefix("\ufeff") for line in lines):
        if held and not (_CARRIES_ON.match(line) or _unfinished(held)):
            yield held
            held = ""
        held = f"{held}\n{line}" if held else line.strip()
        if not (_OPENS_BLOCK.match(held) or _unfinished(held)):
            if held and not held.startswith("#"):
                yield held
            held = ""
    if held:
        yield held


def pasted(text: str) -> list[str]:
    """The statements of a block copied from anywhere, indented or with its >>> prompts."""
    return list(split(re.sub(r"(?m)^(>>>|\.\.\.) ?", "", textwrap.dedent(text)).splitlines()))
