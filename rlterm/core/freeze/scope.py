"""What a user's code holds: the classes and functions that a saved state may name, and the variables beside them.

Nothing is ever imported or looked up for a saved name. It must be one that the code itself was seen to hold.
"""

import ast
import collections
import contextlib
import dis
import enum
import functools
import inspect
import sys
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from rlterm.core.usercode import PREFIX, is_users, nested_codes

_PLAIN = (int, float, bool, str, tuple, list, dict, set, frozenset, types.SimpleNamespace, functools.partial)
_COLLECTIONS = (collections.deque, collections.defaultdict, collections.OrderedDict, collections.Counter)
_DATA_CLASSES = ("torch.nn.modules.", "torch.optim.", "torch.distributions.", "gymnasium.spaces.")
_TOOLKITS = ("gymnasium", "rlterm", "torch", "numpy", "builtins", "functools")
# Modules whose objects never change, or whose changes cannot reach a run.
_CONSTANT = {"typing", "re", "pathlib", "logging", "__future__", "weakref", "datetime", "decimal"}
_ROUTINES = ("function", "method", "descriptor", "wrapper", "dispatcher", "getter", "ellipsis")


class UnfreezableError(Exception):
    """A value that has no form as data. `path` leads to it."""

    def __init__(self, value: object, what: str = "") -> None:
        kind = value if isinstance(value, type) else type(value)
        self.what = what or f"{getattr(kind, '__module__', 'builtins')}.{kind.__qualname__}".removeprefix("builtins.")
        self.path: list[str] = []

    def __str__(self) -> str:
        return f"{'.'.join(self.path[:8]) or 'it'} holds a {self.what}, which cannot be saved"


def is_constant(kind: type) -> bool:
    """Whether objects of this type are saved by name alone."""
    if issubclass(
        kind, type | types.ModuleType | enum.Enum | np.dtype | np.ufunc | types.GenericAlias | types.UnionType
    ):
        return True
    if kind.__module__ == "torch":
        return kind.__name__ in ("dtype", "device", "layout", "memory_format")
    package = kind.__module__.partition(".")[0]
    if package in ("builtins", "numpy", "numba", "functools", "operator") or package.startswith("_cython"):
        return kind is object or any(word in kind.__name__.lower() for word in _ROUTINES)
    return package in _CONSTANT


def _is_code(value: object) -> bool:
    return isinstance(value, type | types.ModuleType) or inspect.isroutine(value) or hasattr(type(value), "__get__")


def _literals(owner: Any) -> dict[str, Any]:
    """The numbers and words that the source of a module or class gives to its variables."""
    found = {}
    with contextlib.suppress(OSError, TypeError, SyntaxError):
        for node in ast.walk(tree := ast.parse(inspect.getsource(inspect.getmodule(owner) or owner))):
            is_owner = node is tree if inspect.ismodule(owner) else getattr(node, "name", "") == owner.__name__
            if is_owner:
                for line in getattr(node, "body", ()):
                    if isinstance(line, ast.Assign | ast.AnnAssign) and isinstance(line.value, ast.Constant):
                        target = line.targets[0] if isinstance(line, ast.Assign) else line.target
                        found[ast.unparse(target)] = line.value.value
    return found


class _Namespace:
    """The variables of a class, or those of a module that the code uses."""

    def __init__(self, entries: Any, owner: Any, is_live: bool) -> None:
        self.entries, self.owner = entries, owner
        self.used: dict[str, None] | None = None if isinstance(owner, type) else {}
        self._first = set(entries)
        # One that still has the value written in the source is not saved, so that an edit to the source counts.
        self._literals = {} if is_live else _literals(owner)

    def values(self, with_constants: bool = False) -> dict[str, Any]:
        names = sorted(self.entries if self.used is None else self.used.keys() & self.entries.keys())
        found = {name: self.entries[name] for name in names if not name.startswith(("__", "_abc_", "_field"))}
        found = {name: value for name, value in found.items() if not _is_code(value)}
        return {name: value for name, value in found.items() if with_constants or not self._is_literal(name, value)}

    def _is_literal(self, name: str, value: object) -> bool:
        return name in self._literals and type(value) is type(self._literals[name]) and value == self._literals[name]

    def assign(self, values: dict[str, Any]) -> None:
        is_class = isinstance(self.owner, type)
        for name in self.values().keys() - values.keys():
            if name in self._literals:
                values[name] = self._literals[name]
            elif name not in self._first:
                delattr(self.owner, name) if is_class else self.entries.pop(name)
        for name, value in values.items():
            if not name.startswith("__") and (self.used is None or name in self.used):
                setattr(self.owner, name, value) if is_class else self.entries.update({name: value})


class Scope:
    def __init__(self, code: object, fixed: Iterable[object]) -> None:
        package = (getattr(code, "__module__", None) or "").partition(".")[0]
        self._package = None if package in _TOOLKITS else package  # an installed env's own package counts as the user's
        self._by_name: dict[str, Any] = {}
        self._names: dict[int, str] = {}
        self._namespaces: dict[int, tuple[str, _Namespace]] = {}
        self._keepers: list[types.FunctionType] = []  # functions with state in their defaults, cells or attributes
        self._seen: dict[int, object] = {}
        self._attributes: dict[str, None] = {}  # every name that the code spells
        self._modules: list[types.ModuleType] = []
        self.globals_of: dict[types.CodeType, dict[str, Any]] = {}
        self.is_learning = True
        self.fixed: set[int] = set()
        self.fixed_objects: list[object] = []
        for each in (*_PLAIN, *_COLLECTIONS, *np.sctypeDict.values()):
            self._enter(each)
        self.fix([sys.modules["random"].random.__self__, np.random.random.__self__, *fixed])  # type: ignore[attr-defined]
        self.learn(code)

    def fix(self, objects: Iterable[object]) -> None:
        for each in objects:
            self._enter(each, f"fixed {len(self.fixed)}")
            self.fixed.add(id(each))
            self.fixed_objects.append(each)

    # Names

    def name(self, value: Any) -> str:
        if self.is_learning:
            self.learn(value)
        if id(value) in self._names:
            return self._names[id(value)]
        with contextlib.suppress(KeyError):
            if (known := self.find(name := self._title(value))) is value or (known == value) is True:
                return name
        raise UnfreezableError(value)

    def names(self, package: str) -> bool:
        return any(name == package or name.startswith((f"{package}.", f"{package}:")) for name in self._by_name)

    def find(self, name: str) -> Any:
        if name in self._by_name:
            return self._by_name[name]
        module, _, rest = name.partition(":")
        if module.startswith(_DATA_CLASSES) and isinstance(found := vars(sys.modules[module])[rest], type):
            if found.__module__ == module:
                return found
        elif module == "numpy.dtype":
            return np.dtype(rest)
        elif name == "torch.device:cpu":
            return sys.modules["torch"].device("cpu")
        elif module == "torch.dtype":
            torch = sys.modules["torch"]
            return {str(each): each for each in vars(torch).values() if isinstance(each, torch.dtype)}[rest]
        raise KeyError(name)

    def _title(self, value: Any) -> str:
        kind = type(value)
        if isinstance(value, types.CodeType):
            return f"{self._short(self.globals_of.get(value, {}).get('__name__'))}:{value.co_qualname}()"
        if isinstance(value, np.dtype):
            return f"numpy.dtype:{value.str}"
        if isinstance(value, types.ModuleType):
            return self._short(value.__name__)
        if isinstance(name := getattr(value, "__qualname__", None), str):
            return f"{self._short(getattr(value, '__module__', ''))}:{name}"
        is_spelt = isinstance(value, enum.Enum) or kind.__module__ in ("torch", "pathlib", "datetime", "decimal")
        return f"{self._short(kind.__module__)}.{kind.__qualname__}:{value if is_spelt else ''}"

    @staticmethod
    def _short(module: Any) -> str:
        """The same for a user's file however it was loaded: by its path, or as part of a package."""
        return str(module.rpartition(".")[2].removeprefix(PREFIX) if is_users(sys.modules.get(module)) else module)

    def _enter(self, value: object, title: str = "") -> None:
        if id(value) not in self._names:
            name = title or self._title(value)
            if not title and name.startswith(("numpy.dtype:", "torch.device:cpu")) and not getattr(value, "names", 0):
                return
            while name in self._by_name:
                name += "'"
            self._by_name[name], self._names[id(value)] = value, name

    # Reading the code

    def owns(self, module: str | None) -> bool:
        return (module or "").partition(".")[0] == self._package or is_users(sys.modules.get(module or ""))

    def learn(self, value: Any) -> None:
        """Take in a class, function or constant, and all that its code names."""
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        self._enter(value)
        if isinstance(value, types.ModuleType):
            self._modules.append(value)
            self._learn_attributes(value, list(self._attributes))
        elif isinstance(value, types.FunctionType) and self.owns(value.__globals__.get("__name__")):
            self._learn_function(value)
        elif isinstance(value, enum.EnumType):
            for member in list[object](value):
                self._enter(member)
        elif isinstance(value, type) and self.owns(getattr(value, "__module__", "")):
            self._namespace(vars(value), value, value.__module__)
            for member in (*value.__bases__, *vars(value).values()):
                self._learn_code(member)

    def _learn_code(self, value: Any) -> None:
        if isinstance(value, staticmethod | classmethod):
            value = value.__func__
        for each in (value.fget, value.fset) if isinstance(value, property) else (value,):
            if isinstance(each, type | types.ModuleType | np.ufunc) or (callable(each) and inspect.isroutine(each)):
                is_new = id(each) not in self._seen
                self.learn(each)
                if is_new and isinstance(each, types.FunctionType):
                    self._learn_code(getattr(each, "__wrapped__", None))
                    if each.__code__ in self.globals_of and self._keeps_state(each):
                        self._keepers.append(each)

    @staticmethod
    def _keeps_state(function: types.FunctionType) -> bool:
        defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        has_cells = set(function.__code__.co_freevars) - {"__class__"}
        is_written = not function.__code__.co_filename.startswith("<string")  # as a dataclass's methods are not
        is_mutable = any(isinstance(each, list | dict | set | np.ndarray) for each in defaults)
        return is_written and bool(has_cells or is_mutable or any(name[:2] != "__" for name in vars(function)))

    def _learn_function(self, function: types.FunctionType) -> None:
        names = function.__globals__
        for code in nested_codes(function.__code__):
            if id(code) in self._names:
                continue
            self.globals_of[code] = names
            self._enter(code)
            new = [name for name in code.co_names if name not in self._attributes]
            self._attributes |= dict.fromkeys(new)
            for module in list(self._modules):
                self._learn_attributes(module, new)
            for step in dis.get_instructions(code):
                if step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL"):
                    self._use(names, step.argval)
                elif step.opname == "IMPORT_NAME" and step.argval in sys.modules:
                    self.learn(sys.modules[step.argval])

    def _learn_attributes(self, module: types.ModuleType, names: list[str]) -> None:
        for name in names:
            if name in vars(module) and self.owns(module.__name__):
                self._use(vars(module), name)
            elif name in vars(module) and not name.startswith("_"):
                self._learn_code(vars(module)[name])

    def _use(self, names: dict[str, Any], name: str) -> None:
        module = names["__name__"]
        used = self._namespace(names, sys.modules.get(module), module).used
        if used is not None and name not in used:
            used[name] = None
            self._learn_code(names.get(name))

    def _namespace(self, entries: Any, owner: Any, module: str) -> _Namespace:
        key = id(owner if isinstance(owner, type) else entries)
        if key not in self._namespaces:
            title = self._names[id(owner)] if isinstance(owner, type) else self._short(module)
            self._namespaces[key] = title, _Namespace(entries, owner, is_live=module == "__main__")
        return self._namespaces[key][1]

    # Variables

    def variables(self, with_constants: bool = False) -> dict[str, Any]:
        """The module-level and class-level variables, by where they are."""
        spaces = self._namespaces.values()
        found = {f"{title} {k}": v for title, space in spaces for k, v in space.values(with_constants).items()}
        return dict(sorted((found | {f"{self._names[id(each)]} ": each for each in self._keepers}).items()))

    def assign(self, variables: dict[str, Any]) -> None:
        for title, space in self._namespaces.values():
            space.assign({key[len(title) + 1 :]: v for key, v in variables.items() if key.startswith(f"{title} ")})
