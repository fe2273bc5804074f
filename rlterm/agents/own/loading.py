"""From a class, or its name, to an algorithm that a session can run."""

import inspect
import pkgutil
import sys
import weakref
from pathlib import Path
from typing import Any

from rlterm.agents.own.agent import OwnAgent
from rlterm.agents.own.interface import Interface
from rlterm.agents.own.names import METHODS, is_spelt
from rlterm.agents.own.settings import settings_class
from rlterm.agents.own.source import methods_of
from rlterm.core import usercode
from rlterm.core.errors import Error

_GIVEN: "weakref.WeakValueDictionary[str, type]" = weakref.WeakValueDictionary()  # that no file can bring back


def own_agent(given: object) -> tuple[str, type[OwnAgent]]:
    """For `file.py:Class`, `module:Class` or a class: the name that finds it again, and the algorithm."""
    cls, name = _find(given) if isinstance(given, str) else (given, "")
    if not inspect.isclass(cls):
        what = f"{name.rpartition(':')[2]} is no class" if name else f"this is a {type(cls).__name__}"
        raise Error(f"give the agent's class, so that rlterm can make copies of it to go back and to evaluate; {what}.")
    interface = Interface(cls)
    members = {"interface": interface, "settings_class": settings_class(interface)}
    return name or _name_of(cls), type(cls.__name__, (OwnAgent,), members)


def _find(name: str) -> tuple[Any, str]:
    if usercode.names_a_file(name):
        return usercode.load(name, "agent class", _is_agent)
    if name in _GIVEN:
        return _GIVEN[name], name
    try:
        with usercode.blamed(name):
            return pkgutil.resolve_name(name), name
    except Error as error:
        if not isinstance(error.__cause__, ImportError | AttributeError | ValueError):
            raise
        advice = "Define that class first, as in the notebook that made it." if name.startswith("__main__") else ""
        raise Error(f"cannot find the agent {name}: {error.__cause__}. {advice}".strip()) from None


def _is_agent(value: object) -> bool:
    def has(kinds: str) -> bool:
        return any(is_spelt(name, METHODS[kind]) for name in names for kind in kinds.split())

    names = [name for name in methods_of(value) if name != "sample"] if inspect.isclass(value) else []
    return has("act") and has("learn store")


def _name_of(cls: type) -> str:
    module = sys.modules.get(cls.__module__)
    is_in_file = cls.__module__ != "__main__" and getattr(module, cls.__qualname__, None) is cls
    if is_in_file and usercode.is_users(module) and "." not in cls.__module__:
        return f"{Path(inspect.getfile(cls)).resolve()}:{cls.__name__}"
    name = f"{cls.__module__}:{cls.__qualname__}"
    if getattr(module, cls.__qualname__, None) is not cls:
        _GIVEN[name] = cls
    return name
