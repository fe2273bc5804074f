"""Python objects inside kernels, each known by its address, through CPython's stable C functions.

A cheap agent's step takes less time than a Python wrapper around it would. All of this needs the GIL.
"""

from types import FunctionType
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rlterm.core.arrays import Array
from rlterm.core.compiled import interpreted, kernel

_OBJECT, _SIZE = types.intp, types.intp
new_int = types.ExternalFunction("PyLong_FromSsize_t", _OBJECT(_SIZE))
new_float = types.ExternalFunction("PyFloat_FromDouble", _OBJECT(types.float64))
new_bool = types.ExternalFunction("PyBool_FromLong", _OBJECT(types.long_))
release = types.ExternalFunction("Py_DecRef", types.void(_OBJECT))  # which takes 0 too
_retain = types.ExternalFunction("Py_IncRef", types.void(_OBJECT))
_as_float = types.ExternalFunction("PyFloat_AsDouble", types.float64(_OBJECT))
_as_index = types.ExternalFunction("PyNumber_AsSsize_t", _SIZE(_OBJECT, _OBJECT))
_get_item = types.ExternalFunction("PyObject_GetItem", _OBJECT(_OBJECT, _OBJECT))
_dict_item = types.ExternalFunction("PyDict_GetItem", _OBJECT(_OBJECT, _OBJECT))
_get_attribute = types.ExternalFunction("PyObject_GetAttr", _OBJECT(_OBJECT, _OBJECT))
_list_item = types.ExternalFunction("PyList_GetItem", _OBJECT(_OBJECT, _SIZE))
_new_tuple = types.ExternalFunction("PyTuple_New", _OBJECT(_SIZE))
_set_in_tuple = types.ExternalFunction("PyTuple_SetItem", types.intc(_OBJECT, _SIZE, _OBJECT))
_vectorcall = types.ExternalFunction("PyObject_Vectorcall", _OBJECT(_OBJECT, _OBJECT, _SIZE, _OBJECT))
_is_sequence = types.ExternalFunction("PySequence_Check", types.intc(_OBJECT))  # which a dict is not
_is_subtype = types.ExternalFunction("PyType_IsSubtype", types.intc(_OBJECT, _OBJECT))
_type_of = types.ExternalFunction("PyObject_Type", _OBJECT(_OBJECT))
_error = types.ExternalFunction("PyErr_Occurred", _OBJECT())
_clear_error = types.ExternalFunction("PyErr_Clear", types.void())


def holding_the_gil(function: Any) -> Any:
    """A kernel compiled anew, for a caller whose every step is in Python."""
    source = interpreted(function)
    twin = FunctionType(source.__code__, source.__globals__)
    twin.__qualname__ += ".holding_the_gil"  # cached code is found by name, and the other releases it
    compiled: Any = kernel(twin)
    compiled.targetoptions["nogil"] = False
    return compiled


@intrinsic  # type: ignore[untyped-decorator]
def _raise_unless(_: Any, result: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        with builder.if_then(cgutils.is_null(builder, values[0]), likely=False):
            context.call_conv.return_exc(builder)
        return values[0]

    return _OBJECT(_OBJECT), generate


# Each of these that returns an object returns a new reference, or 0 for none.


@kernel
def call(function: int, arguments: Array, count: int) -> int:
    """It releases the arguments. An exception leaves the kernel at once."""
    result = _vectorcall(function, arguments.ctypes.data, count, 0)
    for i in range(count):
        release(arguments[i])
    return _raise_unless(result)  # type: ignore[no-any-return]


@kernel
def retained(value: int) -> int:
    _retain(value)
    return value


@kernel
def list_item(items: int, place: int) -> int:
    return retained(_list_item(items, place))


@kernel
def attribute(owner: int, name: int) -> int:
    value = _get_attribute(owner, name) if owner else 0
    if value == 0:
        _clear_error()
    return value


@kernel
def is_dict(value: int, dict_type: int) -> bool:
    kind = _type_of(value)
    release(kind)
    return bool(_is_subtype(kind, dict_type))


@kernel
def item(container: int, key: int, dict_type: int) -> int:
    """It adds nothing to a defaultdict."""
    if is_dict(container, dict_type):
        return retained(_dict_item(container, key))
    value = _get_item(container, key) if _is_sequence(container) else 0
    if value == 0:
        _clear_error()
    return value


@kernel
def pair(first: int, second: int) -> int:
    both = _new_tuple(2)
    _set_in_tuple(both, 0, retained(first))
    _set_in_tuple(both, 1, retained(second))
    return both  # type: ignore[no-any-return]


@kernel
def take_float(value: int, missing: float) -> float:
    """It releases the value. One that is no number gives NaN."""
    if value == 0:
        return missing
    number = _as_float(value)
    if number == -1 and _error():
        _clear_error()
        number = np.nan
    release(value)
    return number  # type: ignore[no-any-return]


@kernel
def as_index(value: int) -> int:
    """−1 if it is no whole number."""
    number = _as_index(value, 0)
    if number == -1:
        _clear_error()
    return number  # type: ignore[no-any-return]
