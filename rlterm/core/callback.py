"""Calling Python from inside a kernel, so that one compiled loop also serves users' envs and agents.

Entering a kernel from Python costs microseconds for each call. Calling out of one costs a twentieth of that.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rlterm.core.compiled import compiled


@intrinsic  # type: ignore[untyped-decorator]
def _call(_: Any, address: Any, argument: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        given = python.long_from_longlong(values[1])
        result = python.call_function_objargs(builder.inttoptr(values[0], python.pyobj), [given])
        python.decref(given)
        number = cgutils.alloca_once_value(builder, context.get_constant(types.float64, 0))
        with builder.if_then(cgutils.is_not_null(builder, result), likely=True):
            builder.store(python.float_as_double(result), number)
            python.decref(result)
        failed = python.c_api_error()
        python.gil_release(gil)
        with builder.if_then(failed, likely=False):
            context.call_conv.return_exc(builder)
        return builder.load(number)

    return types.float64(types.int64, types.int64), generate


@compiled
class Callback(NamedTuple):
    """A Python function from a whole number to a number. Anything more passes through arrays that both sides hold."""

    address: int

    def call(self, argument: int) -> float:
        """An exception in the function leaves the kernel at once, and reaches the kernel's caller."""
        return _call(self.address, argument)  # type: ignore[no-any-return]


def callback(function: Callable[[int], float]) -> Callback:
    """This holds no reference: the caller must keep `function` alive for as long as kernels may call it."""
    return Callback(id(function))
