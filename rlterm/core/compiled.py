"""How rlterm uses numba: cached kernels, and named tuples whose methods work inside them."""

import contextlib
import inspect
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.core.typing import templates
from numba.extending import infer_getattr, lower_builtin, overload, register_jitable

from rlterm.core.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Kernels allocate nothing, so reference counts are off: they would cost more than a whole update.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}
_MODULES: dict[str, str] = {}
_METHODS: dict[tuple[type, str], Any] = {}
_COMPILING = event.TimingListener()
event.register("numba:compiler_lock", _COMPILING)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """Other kernels call `inner`, which lacks the code that unpacks Python's objects. That is slow to compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        options = _OPTIONS | {"nopython": True}
        super().__init__(function, targetoptions=options)
        self.inner = CPUDispatcher(function, targetoptions=options | {"no_cpython_wrapper": True})
        self._cache, self.inner._cache = KernelCache(function, "outer"), KernelCache(function, "inner")

    @property
    def _numba_type_(self) -> Any:
        return self.inner._numba_type_


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing and returns no array. It releases the GIL."""
    return cast(Function, _Kernel(function))


def compiled(cls: Class) -> Class:
    """Make a named tuple's methods callable from Python and from kernels alike.

    A kernel that takes such a tuple is compiled once per class, with the methods inlined.
    Unlike numba's jitclass, and unlike passing functions, this hits the disk cache.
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


@infer_getattr
class _Methods(templates.AttributeTemplate):  # type: ignore[misc]
    """Tells numba what `thing.name` is, where a `compiled` class has a method of that name."""

    key = numba.types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        if (method := _METHODS.get((owner.instance_class, name))) is None:
            return None

        class Call(templates.AbstractTemplate):  # type: ignore[misc]
            key = _Methods, name

            def generic(self, args: Any, keywords: Any) -> Any:
                return (
                    self.context.resolve_value_type(method).get_call_type(self.context, (owner, *args), {}).as_method()
                )

        return numba.types.BoundFunction(Call, owner)


def _register(cls: type, name: str, method: Callable[..., Any]) -> None:
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = context.typing_context.resolve_value_type(_METHODS[signature.args[0].instance_class, name])
        code = context.get_function(function, function.get_call_type(context.typing_context, signature.args, {}))
        context.add_linking_libs(getattr(code, "libs", ()))
        return code(builder, values)

    if not any(name == known for _, known in _METHODS):
        lower_builtin((_Methods, name), numba.types.BaseNamedTuple, numba.types.VarArg(numba.types.Any))(call)
    _METHODS[cls, name] = register_jitable(**_OPTIONS)(method)


def as_vector(value: Any) -> Any:
    """An array as it is, and a number as a sequence of one, so that a kernel can serve both."""
    return value if hasattr(value, "__len__") else (value,)


@overload(as_vector, jit_options=_OPTIONS)
def _as_vector(value):  # type: ignore[no-untyped-def]  # numba wants the signature of the lambdas
    return (lambda value: value) if isinstance(value, numba.types.Array) else (lambda value: (value,))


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
