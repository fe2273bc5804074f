"""A set's order, which decides what `random.choice(list(seen))` picks, and depends on the set's whole history.

No public call reproduces it, so this reads and arranges CPython's hash table (`PySetObject` in setobject.h).
"""

import ctypes
from typing import Any

import numpy as np

from rlterm.core.arrays import Array

_EMPTY, _MEMBER, _REMOVED = range(3)


class _Header(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_ssize_t) for name in ("fill", "used", "mask", "table"))


def _table(members: set[Any]) -> tuple[_Header, Array]:
    """Each row is a slot: a member's address and its hash."""
    header = _Header.from_address(id(members) + object.__basicsize__)
    return header, np.frombuffer(
        (ctypes.c_ssize_t * (2 * header.mask + 2)).from_address(header.table), np.intp
    ).reshape(-1, 2)


def has_fixed_hash(value: object) -> bool:
    """Text and most objects hash differently in each process, so no program can count on their order."""
    return all(map(has_fixed_hash, value)) if isinstance(value, tuple) else isinstance(value, int | float | np.number)


def layout(members: set[Any]) -> Array:
    addresses, hashes = _table(members)[1].T
    return np.where(addresses == 0, _EMPTY, np.where(hashes == -1, _REMOVED, _MEMBER)).astype(np.uint8)


def arrange(members: set[Any], items: list[Any], slots: Array) -> None:
    """Fill an empty set with items, given in their order, so that its layout is `slots`."""
    header = _table(members)[0]
    members.add(0)
    while header.mask + 1 < len(slots):  # each of these doubles the table
        members.update(dict.fromkeys(range(max(5, (header.mask + 1) * 3 // 5))))
    while members:
        members.pop()
    table = _table(members)[1]
    removed = table[table[:, 0] != 0][0]
    table[:], header.fill = 0, 0
    for item in items:
        members.add(item)
    table, places = _table(members)[1], np.flatnonzero(slots == _MEMBER)
    if len(table) != len(slots) or not len(members) == len(items) == len(places) or slots.all():
        raise ValueError("a set's layout")
    entries = {address: (address, code) for address, code in table.tolist()}
    arranged = np.zeros_like(table)
    arranged[places] = np.array([entries[id(item)] for item in items], np.intp).reshape(-1, 2)
    arranged[slots == _REMOVED] = removed
    table[:], header.fill = arranged, np.count_nonzero(arranged[:, 0])
