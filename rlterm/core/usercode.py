"""Loading a user's own `file.py:Name`, and reporting what goes wrong inside it."""

import ast
import contextlib
import functools
import importlib.util
import inspect
import itertools
import os
import sys
import sysconfig
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rlterm.core.errors import Error, UserCodeError, find

PREFIX = "rlterm_user_"  # of the module that a file is run as
_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_LIBRARIES = (_PACKAGE, *(f"{sysconfig.get_path(name)}{os.sep}" for name in ("stdlib", "purelib", "platlib")))
_IMPORTED: dict[Path, list[str]] = {}  # the user's modules that each file brought in
_FOLDERS: set[str] = set()  # those put on sys.path here, where the latest comes first


def names_a_file(name: str) -> bool:
    return name.rpartition(":")[0].endswith(".py") or name.endswith(".py")


def split(name: str) -> tuple[Path, str]:
    """The file and the name in `file.py:Name`. The name may be left off."""
    file, _, wanted = (name, "", "") if name.endswith(".py") else name.rpartition(":")
    return Path(file).expanduser().resolve(), wanted


def is_users(module: object) -> bool:
    """Whether a module is someone's own work, and not part of Python, of an installed package or of rlterm."""
    names = getattr(module, "__dict__", {})
    if not (file := names.get("__file__") or next(iter(names.get("__path__", ())), None)):
        return names.get("__name__") == "__main__"
    return _is_users_file(str(file))


@functools.cache
def _is_users_file(file: str) -> bool:
    return not file.startswith(_LIBRARIES) and "site-packages" not in file and Path(file).is_absolute()


def read_source(path: Path) -> str:
    """As Python reads it: UTF-8, unless the file itself declares another encoding."""
    try:
        source = importlib.util.decode_source(path.read_bytes())
    except (UnicodeDecodeError, SyntaxError):
        source = "\0"
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}.") from None
    if "\0" in source:
        raise Error(f"{path.name} is in another encoding than UTF-8. Save it as UTF-8.")
    return source


def load_module(path: Path) -> types.ModuleType:
    """Run a file afresh, with the user's own modules that it imports, so that every edit counts."""
    if not path.is_file():
        raise Error(f"there is no file {path}.")
    source = read_source(path)
    for earlier in [each for each in _IMPORTED if each == path or each.parent != path.parent]:
        for name in _IMPORTED.pop(earlier):
            sys.modules.pop(name, None)
    if (folder := str(path.parent)) not in sys.path or folder in _FOLDERS:
        sys.path[:] = [each for each in sys.path if each != folder]
        sys.path.insert(next((i for i, each in enumerate(sys.path) if each in _FOLDERS), len(sys.path)), folder)
        _FOLDERS.add(folder)
    importlib.invalidate_caches()
    module = types.ModuleType(PREFIX + path.stem)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up here
    before = set(sys.modules)
    try:
        with blamed(path.name), _like_a_script(path):
            if "torch" in _imports(source, ""):  # its generator must be there to be seeded before anything draws
                importlib.import_module("torch")
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except UserCodeError:
        for file in imported_files(path):  # which says so if one is in another encoding
            read_source(file)
        raise
    finally:
        _IMPORTED[path] = [name for name in sys.modules.keys() - before if is_users(sys.modules[name])]
    return module


@contextlib.contextmanager
def _like_a_script(path: Path) -> Iterator[None]:
    """A file that parses its arguments sees none. Cached bytecode would miss an edit made within the same second."""
    outer = sys.argv, sys.dont_write_bytecode
    sys.argv, sys.dont_write_bytecode = [str(path)], True
    try:
        yield
    finally:
        sys.argv, sys.dont_write_bytecode = outer


def load(name: str, what: str = "class", fits: Callable[[Any], bool] = inspect.isclass) -> tuple[Any, str]:
    """The class, function or object that `file.py:Name` names, and that name in full.

    `file.py` alone means the one thing defined there that `fits`. `what` is the word for such a thing.
    """
    path, wanted = split(name)
    module = load_module(path)
    members = {key: value for key, value in vars(module).items() if not key.startswith("__")}
    own = [key for key, value in members.items() if getattr(value, "__module__", None) == module.__name__]
    if not wanted:
        fitting = [key for key in own if fits(members[key])] or [key for key in own if inspect.isclass(members[key])]
        if not fitting:
            raise Error(f"{path.name} defines no {what}.")
        if len(fitting) > 1:
            raise Error(f"name the {what}, as in {path.name}:{fitting[0]}. Choose from: {', '.join(fitting)}.")
        wanted = fitting[0]
    wanted = wanted if wanted in members else find(wanted, own, f"{what} in {path.name}:")
    return members[wanted], f"{path}:{wanted}"


def load_class(name: str, methods: tuple[str, ...]) -> tuple[type, str]:
    cls, full_name = load(name, "class", lambda each: all(hasattr(each, method) for method in methods))
    if missing := [method for method in methods if not callable(getattr(cls, method, None))]:
        raise Error(f"{split(full_name)[1]} has no {missing[0]} method. It needs {' and '.join(methods)}.")
    return cls, full_name


def nested_codes(code: types.CodeType) -> Iterator[types.CodeType]:
    """A function's code, and that of each function, class and comprehension within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_codes(constant)


def _imports(source: str, package: str) -> set[str]:
    """Every module that a source may import, at its top or inside a function, with the packages above each."""
    names = []
    with contextlib.suppress(SyntaxError, ImportError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                start = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{start}.{alias.name}" for alias in node.names]
    return {".".join(name.split(".")[: end + 1]) for name in names for end in range(name.count(".") + 1)}


def imported_files(path: Path) -> list[Path]:
    """The user's other files that this one imports, directly or through one another. Nothing is run."""
    folders = [path.parent, *(Path(each).resolve() for each in sys.path)]
    folders = [each for each in folders if is_users(types.SimpleNamespace(__file__=f"{each}{os.sep}"))]
    packages = itertools.takewhile(lambda folder: (folder / "__init__.py").is_file(), path.parents)
    found, waiting = {path}, [(path, ".".join(reversed([folder.name for folder in packages])))]
    while waiting:
        file, package = waiting.pop()
        for name in _imports(read_source(file), package):
            stems = [folder.joinpath(*name.split(".")) for folder in folders]
            files = (each for stem in stems for each in (stem / "__init__.py", stem.with_suffix(".py")))
            other = next((each for each in files if each.is_file()), None)
            if other and other not in found and not str(other).startswith(_PACKAGE):
                found.add(other)
                waiting.append((other, name if other.stem == "__init__" else name.rpartition(".")[0]))
    return sorted(found - {path})


def user_traceback(error: BaseException) -> str:
    """A traceback without rlterm's own frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [f for f in report.stack if not f.filename.startswith((_PACKAGE, contextlib.__file__))]
    return "".join(report.format()).rstrip()


@contextlib.contextmanager
def blamed(culprit: str) -> Iterator[None]:
    """Turn an exception in someone else's code into a message that holds their traceback."""
    try:
        yield
    except Error:
        raise
    except (Exception, SystemExit) as error:
        raise UserCodeError(f"{culprit} raised an error.\n{user_traceback(error)}") from error
