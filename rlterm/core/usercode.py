"""Loading a user's own `file.py:Class`, and reporting what goes wrong inside it."""

import contextlib
import inspect
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path

from rlterm.core.errors import Error, UserCodeError, find

_PACKAGE = str(Path(__file__).parents[1])


def names_a_file(name: str) -> bool:
    return name.rpartition(":")[0].endswith(".py") or name.endswith(".py")


def load_class(name: str, methods: tuple[str, ...]) -> tuple[type, str]:
    """Run the file and return the class with its full name. `file.py` alone means its one fitting class."""
    file, _, wanted = (name, "", "") if name.endswith(".py") else name.rpartition(":")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise Error(f"there is no file {path}.")
    module = types.ModuleType(f"rlterm_user_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up here
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    with blamed(path.name):
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    classes = own_classes(module.__name__)
    if not wanted:
        fitting = [key for key, cls in classes.items() if all(hasattr(cls, method) for method in methods)]
        fitting = fitting or list(classes)
        if len(fitting) != 1:
            raise Error(f"name the class, as in {path.name}:{next(iter(fitting), 'MyClass')}.")
        wanted = fitting[0]
    cls = classes[find(wanted, classes, f"class in {path.name}:")]
    if missing := [method for method in methods if not callable(getattr(cls, method, None))]:
        raise Error(f"{cls.__name__} has no {missing[0]} method. It needs {' and '.join(methods)}.")
    return cls, f"{path}:{cls.__name__}"


def own_classes(module: str) -> dict[str, type]:
    """The classes that a module defines."""
    members = vars(sys.modules[module]).values()
    return {cls.__name__: cls for cls in members if inspect.isclass(cls) and cls.__module__ == module}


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
