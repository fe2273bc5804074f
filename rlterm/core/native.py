"""Calling a shared library's functions from kernels, without the GIL."""

import ctypes
from typing import Any

import llvmlite.binding
from numba import types

LIBC = ctypes.CDLL(None)


def address_of(library: ctypes.CDLL, symbol: str) -> int:
    return ctypes.addressof(ctypes.c_char.in_dll(library, symbol))


def foreign(library: ctypes.CDLL, symbol: str, result: str, *arguments: str) -> Any:
    """A function that only kernels can call, with numba's names for its types. A pointer is an `intp`.

    It is linked by name, so a kernel that calls it can be cached, which one that calls through ctypes cannot.
    """
    llvmlite.binding.add_symbol(f"rlterm_{symbol}", address_of(library, symbol))
    signature = getattr(types, result)(*(getattr(types, argument) for argument in arguments))
    return types.ExternalFunction(f"rlterm_{symbol}", signature)
