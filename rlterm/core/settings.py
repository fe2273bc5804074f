"""Settings: frozen dataclasses whose fields carry their help and their valid range."""

import dataclasses
import inspect
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Self, TypeVar

from rlterm.core.errors import Error, find
from rlterm.core.usercode import load, names_a_file, split

Value = TypeVar("Value", bool, int, float, str)
NO_END = 10**15  # the largest budget, and the most that any count may be


@dataclass(frozen=True)
class Declaration:
    """What `setting` was told."""

    help: str
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    fixed: bool = False
    follows: str = ""
    scales: bool = False
    restarts: str = ""
    code: bool = False
    per_state: bool = False

    @property
    def range(self) -> str:
        low, high = (f"{bound:,}" if abs(bound) < NO_END else "" for bound in (self.low, self.high))
        if low and high:
            return f"{low} to {high}"
        return f"{low} or more" if low else ", ".join(self.choices)


def is_code(value: object) -> bool:
    return callable(value) or (isinstance(value, str) and (names_a_file(value) or value.startswith("<")))


class Code(str):
    """The name of a user's class, function or object. `given` is the thing, or else the name again."""

    given: Any

    @classmethod
    def of(cls, setting: str, value: Any) -> "Code":
        given = value.given if isinstance(value, Code) else value
        if callable(given):
            title, module = getattr(given, "__name__", type(given).__name__), inspect.getmodule(given)
            in_file = getattr(module, title, None) is given and hasattr(module, "__file__")
            code = cls(
                f"{module.__file__}:{title}" if module and in_file and module.__name__ != "__main__" else f"<{title}>"
            )
        elif str(given).startswith("<"):
            raise Error(
                f"{given} was given as a Python object. Give it again, as in Session.open(path, {setting}=...)."
            )
        elif names_a_file(str(given)):
            path, wanted = split(str(given))
            code = cls(given := f"{path}:{wanted}".removesuffix(":"))
        else:
            raise Error(f"{setting} must be like file.py:Name, not {given!r:.60}.")
        code.given = given
        return code

    def function(self) -> Any:
        return self.given if callable(self.given) else load(self.given, "function", inspect.isfunction)[0]


def setting(
    default: Value,
    help: str,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    choices: tuple[str, ...] = (),
    fixed: bool = False,
    follows: str = "",
    scales: bool = False,
    restarts: str = "",
    code: bool = False,
    per_state: bool = False,
) -> Value:
    """Declare a setting.

    A `fixed` one shapes the agent, so `tune` refuses it. One that `follows` another ends that one's
    schedule: naming the other alone sets both, so `epsilon=0.1` means 0.1 from then on. One that
    `scales` is a number of steps that keeps its share of the budget, unless it is named too. One that
    `restarts` another is set to the step at which `tune` gives that other a new fall.
    One that is `code` takes `file.py:Name`, or in Python the thing itself. One that is `per_state` takes
    a function too, but only to ask it about every state at the start.
    """
    declared = Declaration(help, low, high, choices, fixed, follows, scales, restarts, code, per_state)
    return dataclasses.field(default=default, metadata={"declared": declared})


@dataclass(frozen=True)
class Settings:
    budget: int = setting(1_000_000, "steps that `train` takes when given no number", 1, NO_END)

    @classmethod
    @cache
    def declarations(cls) -> dict[str, Declaration]:
        return {field.name: field.metadata["declared"] for field in dataclasses.fields(cls)}

    def values(self) -> dict[str, Any]:
        return dict(vars(self))

    def changed(self, given: Mapping[str, object], step: int | None = None) -> Self:
        """These settings with the given ones checked and put in. `step` is how far the run is, if it has begun."""
        declarations, old = self.declarations(), self.values()
        new: dict[str, Any] = {}
        for typed, value in given.items():
            name = find(typed, declarations, "setting")
            new[name] = checked(name, value, type(old[name]), declarations[name])
            if step is not None and declarations[name].fixed and new[name] != old[name]:
                raise Error(f"{name} cannot change during a run. Start a new one with {name}={value}.")
        for name, declared in declarations.items():
            if declared.follows in new:
                new.setdefault(name, new[declared.follows])
            if declared.scales and "budget" in new and not (declared.fixed and step is not None):
                scaled = -(-old[name] * new["budget"] // old["budget"])
                new.setdefault(name, int(min(scaled, declared.high)))
            if step is not None and (falling := declared.restarts) in new and new[falling] != new[f"{falling}_end"]:
                new.setdefault(name, step)
        return dataclasses.replace(self, **new)


def restart_of(name: str) -> int:
    """Declare NAME_from, after NAME and NAME_end."""
    return setting(0, f"the step at which {name} begins to fall; `tune` sets it", 0, NO_END, restarts=name)


class Tunable:
    """Refuses `run.gamma = 0.5`, which would otherwise do nothing without a word."""

    if not TYPE_CHECKING:  # or mypy would allow any attribute

        def __setattr__(self, name: str, value: object) -> None:
            if isinstance(value, int | float) and hasattr(getattr(self, "settings", None), name):
                raise Error(f"{name} is a setting. Change it with tune({name}={value}).")
            super().__setattr__(name, value)


def checked(name: str, value: object, kind: type, declared: Declaration) -> Any:
    """`value` as a `kind` within its declared range, or an error that says what is allowed."""
    shown = f"{value!r:.60}"
    if declared.code and (is_code(value) if declared.choices else value != ""):
        return Code.of(name, value)
    if kind is str:
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        return find(text, declared.choices, name) if declared.choices else text
    if kind is bool:
        if not (isinstance(value, numbers.Integral) and value in (0, 1)):
            raise Error(f"{name} must be true or false, not {shown}.")
        return bool(value)
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not abs(number) < 1e30:
        raise Error(f"{name} must be a number, not {shown}.")
    if kind is int and number != int(number):
        raise Error(f"{name} must be a whole number, not {shown}.")
    if not declared.low <= number <= declared.high:
        raise Error(f"{name} must be {declared.range}, not {shown}.")
    return kind(number)


def whole(name: str, value: object, low: int = 1, high: int = NO_END) -> int:
    """A count that the user gave."""
    return int(checked(name, value, int, Declaration("", low, high)))


def real(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """A number that the user gave."""
    return float(checked(name, value, float, Declaration("", low, high)))


def flag(name: str, value: object) -> bool:
    """A true or false that the user gave."""
    return bool(checked(name, value, bool, Declaration("")))
