"""What a user's class says of itself: its methods, their parameters, and the names in their code."""

import ast
import contextlib
import inspect
import textwrap
import types
from collections.abc import Iterator
from inspect import Parameter
from typing import Any

from rlterm.core.usercode import nested_codes


def methods_of(cls: type) -> dict[str, Any]:
    """Those written for the class, with a subclass's first. An agent may inherit others from `nn.Module`."""
    found: dict[str, Any] = {}
    for base in cls.__mro__:
        for name in () if base.__module__.startswith("torch.") else vars(base):
            if inspect.isfunction(method := getattr(cls, name, None)) or inspect.ismethod(method):
                found.setdefault(name, method)
    return found


def parameters_of(cls: type, method: str) -> list[Parameter]:
    if method == "__init__":
        return list(_constructor_parameters(cls).values())
    is_bound = not inspect.isfunction(inspect.getattr_static(cls, method))
    return list(inspect.signature(getattr(cls, method)).parameters.values())[0 if is_bound else 1 :]


def _constructor_parameters(cls: type) -> dict[str, Parameter]:
    """A constructor with *args or **kwargs is taken to pass them on to its parent's."""
    found: dict[str, Parameter] = {}
    for base in cls.__mro__[:-1]:
        if "__init__" in vars(base) and not base.__module__.startswith(("torch.", "typing")):
            own = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
            found |= {each.name: each for each in own if each.name not in found and not is_starred(each)}
            if not any(each.kind is each.VAR_KEYWORD for each in own):
                break
    return found


def is_starred(parameter: Parameter) -> bool:
    return parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def is_required(parameter: Parameter) -> bool:
    return parameter.default is parameter.empty and not is_starred(parameter)


def syntax_of(function: Any) -> Iterator[Any]:
    """Every node of a function's source, or none if that is not to be had."""
    with contextlib.suppress(OSError, TypeError, SyntaxError):
        yield from ast.walk(ast.parse("if 1:\n" + textwrap.indent(inspect.getsource(function), " ")))


def codes_of(function: Any) -> Iterator[types.CodeType]:
    return nested_codes(inspect.unwrap(function).__code__)


def names_in(function: Any) -> set[str]:
    return {name for code in codes_of(function) for name in code.co_names}


def calls_on_self(function: Any) -> set[str]:
    """Without the source, any name that it uses may be one."""
    nodes = [node for node in syntax_of(function) if isinstance(node, ast.Attribute)]
    return (
        {node.attr for node in nodes if ast.unparse(node.value) in ("self", "super()")} if nodes else names_in(function)
    )


def unpacked_from(function: Any, parameter: str) -> list[str]:
    """The names in a line such as `s, a, r, s2 = parameter`."""
    for node in syntax_of(function):
        if (
            isinstance(node, ast.Assign)
            and isinstance(node.targets[0], ast.Tuple)
            and ast.unparse(node.value) == parameter
        ):
            return list(map(ast.unparse, node.targets[0].elts))
    return []


def returned_by(function: Any) -> list[str]:
    """The expressions in its longest line such as `return action, log_prob`."""
    found = [
        node.value.elts
        for node in syntax_of(function)
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple)
    ]
    longest: list[Any] = max(found, key=len, default=[])
    return list(map(ast.unparse, longest))
