"""Calling a kernel by its address, as one would a virtual method.

numba compiles a caller anew for each type that it is given, and copies into it all that it calls. A caller that goes
through an address is compiled once, and quickly. Nothing checks that the arguments have the types that were promised.
"""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel


def entry_point(function: Any, *argument_types: Any) -> int:
    """Where the kernel's machine code for these types lies."""
    function.inner.compile(argument_types)
    result = function.inner.overloads[argument_types]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def _caller(result: Any) -> Any:
    def typed(_: Any, address: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            convention, given = context.call_conv, tuple(arguments)
            function = builder.inttoptr(values[0], convention.get_function_type(result, given).as_pointer())
            status, value = convention.call_function(
                builder, function, result, given, cgutils.unpack_tuple(builder, values[1])
            )
            with builder.if_then(status.is_error, likely=False):
                convention.return_status_propagate(builder, status)
            return value

        return result(types.int64, arguments), generate

    return intrinsic(typed)


# Each takes an entry point and a tuple of arguments.
call, call_for_int = _caller(types.none), _caller(types.int64)


@intrinsic  # type: ignore[untyped-decorator]
def _put(_: Any, address: Any, thing: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        context.pack_value(
            builder, thing, values[1], builder.inttoptr(values[0], context.get_data_type(thing).as_pointer())
        )

    return types.void(types.int64, thing), generate


@kernel
def _pack(address: int, thing: Any) -> None:
    _put(address, thing)


def box(thing: Any) -> tuple[Array, Any]:
    """Memory that holds a named tuple as kernels do, and the type under which a kernel takes its address.

    The caller must keep both the memory and the tuple alive.
    """
    kind, context = numba.typeof(thing), cpu_target.target_context
    memory = np.zeros(context.get_abi_sizeof(context.get_data_type(kind)) // 8 + 1, np.int64)
    _pack(memory.ctypes.data, thing)
    return memory, types.CPointer(kind)


@intrinsic  # type: ignore[untyped-decorator]
def unbox(_: Any, pointer: Any) -> Any:
    return pointer.dtype(pointer), lambda context, builder, _, values: context.unpack_value(
        builder, pointer.dtype, *values
    )
