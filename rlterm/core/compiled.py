"""How rlterm uses numba: cached kernels, and named tuples whose methods work inside them."""

import contextlib
import inspect
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import overload_method, register_jitable

from rlterm.core.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Kernels allocate nothing, so reference counts are off: they would cost more than a whole update.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "forceinline": True}
_MODULES: dict[str, str] = {}
_METHODS: dict[str, dict[type, Any]] = {}
_COMPILING = event.TimingListener()
event.register("numba:compiler_lock", _COMPILING)


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing and returns no array. It releases the GIL."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def compiled(cls: Class) -> Class:
    """Make a named tuple's methods callable from Python and from kernels alike.

    A kernel that takes such a tuple is compiled once per class, with the methods inlined.
    Unlike numba's jitclass, and unlike passing functions, this hits the disk cache.
    In kernels a method hides any named tuple's field of the same name, so keep the two kinds of name apart.
    """
    # Cached machine code is linked by class name, so two classes of one name could run each other's code.
    assert _MODULES.setdefault(cls.__name__, cls.__module__) == cls.__module__, f"{cls.__name__} is taken"
    for name, method in list(vars(cls).items()):
        written_here = inspect.isfunction(method) and method.__module__ == cls.__module__
        if written_here and not hasattr(method, "uncompiled"):
            _register(cls, name, method)
            setattr(cls, name, kernel(method))
    return cls


def uncompiled(method: Function) -> Function:
    """Keep a method of a `compiled` class in Python."""
    vars(method)["uncompiled"] = True
    return method


def _register(cls: type, name: str, method: Callable[..., Any]) -> None:
    def select(self: Any, *args: Any) -> Any:
        chosen = _METHODS[name].get(self.instance_class)

        def call(self: Any, *args: Any) -> Any:
            return chosen(self, *args)  # type: ignore[misc]

        call.__qualname__ = f"call_{name}"
        return chosen and call

    if name not in _METHODS:
        overload_method(numba.types.BaseNamedTuple, name, jit_options=_OPTIONS)(select)
    _METHODS.setdefault(name, {})[cls] = register_jitable(**_OPTIONS)(method)


def interpreted(function: Function) -> Function:
    """A kernel's Python source, for arguments that numba cannot take."""
    return cast(Function, function.py_func)  # type: ignore[attr-defined]


def clock() -> float:
    """Seconds, less those spent compiling or loading compiled code, which say nothing of a run's speed."""
    return time.perf_counter() - (_COMPILING.duration if _COMPILING.done else 0.0)


@contextlib.contextmanager
def on_compile(report: Callable[[], None]) -> Iterator[None]:
    """Call `report` as each function is compiled. A cached function reports nothing."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            function = started.data["dispatcher"].py_func
            if function.__module__.startswith("rlterm"):
                report()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
