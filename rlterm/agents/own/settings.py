"""A user's constructor parameters as settings, and how `tune` reaches the attributes behind them."""

import ast
import dataclasses
import itertools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import Parameter
from typing import Any, ClassVar, Self

from rlterm.agents.own import tables
from rlterm.agents.own.calls import SETTING
from rlterm.agents.own.interface import Interface
from rlterm.agents.own.names import SETTINGS, role_of
from rlterm.agents.own.source import codes_of, syntax_of
from rlterm.core.errors import Error, find
from rlterm.core.settings import NO_END, Declaration, Settings, checked, setting

_TAKEN = ("budget", "env_args", "algo", *dir(Settings))


@dataclass(frozen=True)
class OwnSettings(Settings):
    """Only the user's code knows a setting's range, so each need only be of the same kind as its default."""

    budget: int = setting(50_000, Settings.declarations()["budget"].help, 1, NO_END)
    defaults: ClassVar[dict[str, Any]]

    def changed(self, given: Mapping[str, object], *running: Any) -> Self:
        named = {find(name, self.declarations(), "setting"): value for name, value in given.items()}
        own = {name: _like(name, value, self.defaults[name]) for name, value in named.items() if name != "budget"}
        budget = {name: value for name, value in named.items() if name == "budget"}
        return dataclasses.replace(super().changed(budget), **own)


def _like(name: str, value: Any, default: object) -> Any:
    if type(default) is int and not role_of(name, SETTINGS):  # `bonus=0` may well become 0.5
        return int(real) if (real := checked(name, value, float, Declaration(""))).is_integer() else real
    if type(default) in (bool, int, float, str):
        return checked(name, value, float if type(default) is int else type(default), Declaration(""))
    try:
        value = json.loads(json.dumps(value, allow_nan=False, default=lambda each: each.item()))
    except (AttributeError, TypeError, ValueError):
        raise Error(f"{name} must be a number, text or a list, so that it can be saved; not {value!r:.60}.") from None
    return tuple(value) if isinstance(value, list) and isinstance(default, tuple) else value


def settings_class(interface: Interface) -> type[OwnSettings]:
    defaults = {name: default for name, default in interface.settings.items() if name not in _TAKEN}
    fields = []
    for name, default in defaults.items():
        first = None if default is Parameter.empty else _like(name, default, default)
        declared = {"declared": Declaration(f"passed to {interface.name}")}
        fields.append((name, Any, dataclasses.field(default_factory=lambda first=first: first, metadata=declared)))  # type: ignore[misc]
    return dataclasses.make_dataclass(
        "Settings", fields, bases=(OwnSettings,), frozen=True, namespace={"defaults": defaults}
    )


def require_given(interface: Interface, values: Mapping[str, Any]) -> None:
    missing = [
        name for name, default in interface.settings.items() if default is Parameter.empty and values.get(name) is None
    ]
    if missing:
        raise Error(
            f"{interface.name} asks for {', '.join(map(repr, missing))}. Give {'each' if missing[1:] else 'it'} as a "
            f"setting, as in {missing[0]}=0.1, or a default. rlterm itself fills in n_states, n_actions, n_inputs, "
            "env, observation_space, action_space, rng and seed."
        )


def attributes_of(interface: Interface, name: str) -> list[str]:
    """The attributes that the constructor stores a parameter in, as `lr` in `self.lr = learning_rate`."""
    found = []
    for base in interface.cls.__mro__[:-1]:
        for node in syntax_of(vars(base).get("__init__")):
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    pairs = zip(
                        getattr(target, "elts", [target]), getattr(node.value, "elts", [node.value]), strict=False
                    )
                    found += [
                        left.attr
                        for left, right in pairs
                        if isinstance(left, ast.Attribute)
                        and ast.unparse(right) in (name, f"float({name})", f"int({name})")
                    ]
    return list(dict.fromkeys(found)) or [name]


def _overwrites(method: Any, attribute: str) -> bool:
    """Whether each call assigns the attribute before it reads it."""
    function = next((node for node in syntax_of(method) if isinstance(node, ast.FunctionDef)), None)
    for statement in function.body if function else ():
        if uses := [node for node in ast.walk(statement) if isinstance(node, ast.Attribute) and node.attr == attribute]:
            return isinstance(statement, ast.Assign) and all(isinstance(use.ctx, ast.Store) for use in uses)
    return False


def places_of(interface: Interface, own: Any, name: str) -> list[tuple[Any, Any]]:
    """Where a new value must go to take effect, each as a holder and a key. It is refused if there is no such place."""
    later = [method for key, method in interface.methods.items() if key != "__init__"]
    read = {each for method in later for code in codes_of(method) for each in code.co_names}
    held = [each for each in attributes_of(interface, name) if each in getattr(own, "__dict__", ())]
    for call, attribute in itertools.product(interface.calls, held):
        if _overwrites(interface.methods[call.method], attribute):
            raise Error(
                f"{interface.name} works out self.{attribute} anew in {call.method}, so a change would not last."
            )
    places: list[tuple[Any, Any]] = [(vars(own), each) for each in held if each in read]
    if role_of(name, SETTINGS) == "step size":
        parts = [each for _, each in tables.walk(getattr(own, "__dict__", {}))]
        optimisers = [each for each in parts if hasattr(each, "param_groups")]
        if len(optimisers) == 1:
            places += [
                (group, key) for group in optimisers[0].param_groups for key in ("lr", "initial_lr") if key in group
            ]
            bases = [each.base_lrs for each in parts if hasattr(each, "base_lrs")]  # where a scheduler starts from
            places += [(rates, i) for rates in bases for i in range(len(rates))]
    if not (places or any(call.roles.get(name) == SETTING for call in interface.calls)):
        why = f"reads self.{held[0]} only when it is made" if held else f"has no self.{name} for `tune` to set"
        raise Error(f"{interface.name} {why}. Start a new run with {name}=... instead.")
    return places + [(vars(own), each) for each in held if each not in read]
