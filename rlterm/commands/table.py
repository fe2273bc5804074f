"""The one table of commands, which gives parsing, help, completion, the palette and the keys."""

import inspect
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from rlterm.commands.viewer import Viewer
from rlterm.core.errors import Error
from rlterm.core.words import parse_value

Function = TypeVar("Function", bound=Callable[..., Any])

# After a command's name, these make the line Python: step = 3, step(5), step.x, step += 1.
_PYTHON = re.compile(r"\s*([(,;:=]|[-+*/%&|^@]+=)|[.\[]")


@dataclass(frozen=True)
class Command:
    name: str
    function: Callable[..., Any]
    usage: str
    group: str
    key: str

    @property
    def help(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def summary(self) -> str:
        return self.help.partition("\n")[0]

    @property
    def parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[1:]

    def __call__(self, viewer: Viewer, /, *args: Any, **kwargs: Any) -> Any:
        try:
            inspect.signature(self.function).bind(viewer, *args, **kwargs)
        except TypeError:
            raise Error(f"usage: {self.name} {self.usage}".strip()) from None
        return self.function(viewer, *args, **kwargs)

    def arguments(self, text: str, variables: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Words become values, except for parameters typed as text. A number may be a variable's name."""
        if self.usage.startswith("[CONDITION"):
            condition = text.partition("#")[0].strip()
            quoted = re.fullmatch(r"""\(?(["'])(.*)\1\)?""", condition)
            return [quoted[2] if quoted else condition], {}
        if self.usage == "EXPRESSION":
            return [text.strip()], {}
        if self.usage.endswith("[ARGS...]"):
            return list(_split(text)), {}
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        kinds = [parameter.annotation for parameter in self.parameters]
        for word in _words(text):
            name, equals, value = word.partition("=")
            if equals and "=" in self.usage and re.fullmatch(r"[\w.-]+", name):
                kwargs[name] = value if name in ("env.map", "name") else _value(value, variables)
            elif kinds and kinds[min(len(args), len(kinds) - 1)] in (str, str | None):
                args.append(word)
            else:
                args.append(_value(word, variables))
        return args, kwargs


GROUPS = ("sessions", "learn", "look", "debug", "help")
COMMANDS: dict[str, Command] = {}


def command(group: str, usage: str = "", key: str = "") -> Callable[[Function], Function]:
    """Enter a function in the table under its own name. Its docstring is its help."""

    def enter(function: Function) -> Function:
        name = function.__name__.rstrip("_")
        COMMANDS[name] = Command(name, function, usage, group, key)
        return function

    return enter


def recognise(line: str) -> tuple[Command, str] | None:
    """The command that a line gives and the text of its arguments, or None if the line is Python."""
    match = re.fullmatch(r"\s*([A-Za-z]+)\b(.*?)\s*", line)
    if not match or match[1] not in COMMANDS or (match[1] != "break" and _PYTHON.match(match[2])):
        return None
    return COMMANDS[match[1]], match[2]


def _value(word: str, variables: Mapping[str, Any]) -> Any:
    return known if isinstance(known := variables.get(word), int | float) else parse_value(word)


def _split(text: str) -> list[str]:
    try:
        return shlex.split(re.sub(r"""\s#[^"']*$""", "", text))
    except ValueError as error:
        raise Error(f"cannot read {text.strip()[:80]!r}: {str(error).lower()}.") from None


def _words(text: str) -> list[str]:
    """Split as a shell would, and forgive `gamma = 0.9, alpha = 0.1` and `layers=64, 64`."""
    pieces, words = _split(text), list[str]()
    for piece, following in zip(pieces, [*pieces[1:], ""], strict=False):
        more = words and "=" in words[-1] and words[-1].endswith(",") and "=" not in piece + following[:1]
        if words and (piece.startswith("=") or words[-1].endswith("=") or more):
            words[-1] += piece
        else:
            words.append(piece)
    return [word.rstrip(",") or word for word in words]
