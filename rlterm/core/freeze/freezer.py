"""Objects to arrays. Values are frozen a column at a time, so that a replay buffer costs a few array operations.

An object that can change is numbered when it is first met, and is only that number from then on.
"""

import collections
import itertools
import math
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from rlterm.core.freeze import kinds, sets, sharing, tensors
from rlterm.core.freeze.kinds import Node, Skip
from rlterm.core.freeze.pool import Pool
from rlterm.core.freeze.scope import Scope, UnfreezableError, is_constant

_DEEPEST = 50  # objects within objects, which Python's stack has room for
_FEW = 8  # so few numbers are written out in the description
_RECORD = 16  # a tuple up to this long is a record, whose fields each make a column


def _joined(groups: Iterable[Iterable[Any]]) -> list[Any]:
    return list(itertools.chain.from_iterable(groups))


def _array_layout(array: Any) -> tuple[Any, ...]:
    if sharing.is_view(array):
        return array.dtype, array.shape, array.strides
    return array.dtype, array.shape, array.ndim > 1 and array.flags.fnc


class Freezer:
    def __init__(self, scope: Scope, skip: Skip | None, lenient: type | None = None, longest: float = np.inf) -> None:
        """An attribute of a `lenient` object, or a variable, is left out if it cannot be saved.

        Of a container past the `longest`, or an array a hundred times that, only the size is kept, and the result
        cannot be thawed.
        """
        self._longest, self._depth = longest, 0
        self.pool, self._scope, self._skip = Pool(), scope, skip
        self.met: list[Any] = []
        self._numbers: dict[object, int] = {}  # by an object's id, or a storage's address and size
        self._graphs = tensors.Graphs()
        self._lenient, self.left_out, self.unsaved = lenient, list[str](), list[Any]()
        self.has_graphs = False

    def column(self, values: Sequence[Any]) -> Node:
        if not values:
            return {"kind": "plain", "values": []}
        return self._grouped(values, list(map(type, values)), self._of_one_type)

    def fields(
        self, names: Iterable[str], columns: Iterable[Sequence[Any]], owner: type | None = None
    ) -> dict[str, Node]:
        nodes = {}
        for name, values in zip(names, columns, strict=False):
            count = len(self.met)
            try:
                self._depth += 1
                if self._depth > _DEEPEST:
                    raise UnfreezableError(None, f"chain of more than {_DEEPEST} objects")
                nodes[name] = self.column(values)
            except UnfreezableError as error:
                error.path.insert(0, name.rpartition(" ")[2])
                if self._lenient is None or (owner and not issubclass(owner, self._lenient)):
                    raise
                while len(self.met) > count:
                    self.met.pop(), self._numbers.popitem()
                nodes[name] = {"kind": "left_out"}
                self.left_out.append(str(error))
                self.unsaved += values
            finally:
                self._depth -= 1
        return nodes

    def links(self) -> list[sharing.Link] | None:
        """Among all that has been frozen. None if there are none, and no tensor either."""
        memories = {}
        for number, (key, each) in enumerate(zip(self._numbers, self.met, strict=True)):
            if type(key) is tuple:
                memories[number] = tensors.memory_of(each)
            elif type(each) is np.ndarray and not (sharing.is_view(each) or each.dtype.hasobject):
                memories[number] = each
        links = sharing.links(memories)
        return links if links or tuple in map(type, self._numbers) else None

    def _grouped(self, values: Sequence[Any], keys: list[Any], freeze: Callable[[Sequence[Any], Any], Node]) -> Node:
        if keys.count(keys[0]) == len(keys):
            return freeze(values, keys[0])
        groups = collections.defaultdict(list)
        for key, value in zip(keys, values, strict=True):
            groups[key].append(value)
        places = {key: place for place, key in enumerate(groups)}
        which = self._whole([places[key] for key in keys])
        return {"kind": "mixed", "which": which, "groups": [freeze(group, key) for key, group in groups.items()]}

    def _whole(self, numbers: Sequence[int]) -> Node:
        return self._of_one_type(numbers, int)

    def _first_met(self, values: Sequence[Any], keys: Iterable[object] | None = None) -> tuple[Node, list[Any]]:
        """Each value's number, and those of the values that had none."""
        known, numbers, new = self._numbers, [], []
        for key, value in zip(keys or map(id, values), values, strict=True):
            if (number := known.get(key)) is None:
                number = known[key] = len(known)
                new.append(value)
            numbers.append(number)
        self.met += new
        return self._whole(numbers), new

    def _of_one_type(self, values: Sequence[Any], kind: Any) -> Node:
        if kind in (bool, int, float) and len(values) > _FEW and (array := np.array(values)).dtype == kind:
            return {"kind": "numbers", "data": self.pool.put(array)}
        if kind in (bool, int, float, str):
            return {"kind": "plain", "values": values}
        if kind is types.NoneType:
            return {"kind": "none"}
        if not self._scope.fixed.isdisjoint(map(id, values)):
            keys = [id(value) in self._scope.fixed for value in values]
            return self._grouped(values, keys, lambda some, fixed: self._named(some) if fixed else self.column(some))
        if not hasattr(kind, "__module__"):  # as with SWIG's
            raise UnfreezableError(kind)
        if issubclass(kind, np.generic) and kind is not np.void:
            return {"kind": "scalars", "data": self.pool.put(np.array(values))}
        if kind is np.ndarray:
            return self._grouped(values, list(map(_array_layout, values)), self._arrays)
        if kind is bytes:
            data = self.pool.put(np.frombuffer(b"".join(values), np.uint8))
            return {"kind": "bytes", "lengths": self._whole(list(map(len, values))), "data": data}
        if composite := kinds.COMPOSITES.get(kinds.title(kind)):
            parts = self.column(list(map(composite[0], values)))
            return {"kind": "composites", "class": kinds.title(kind), "parts": parts}
        if kind is types.FunctionType:
            return self._grouped(values, [function.__code__ for function in values], self._functions)
        if is_constant(kind):
            return self._named(values)
        if issubclass(kind, tuple):
            return self._grouped(values, list(map(len, values)), self._tuples)
        if tensors.is_tensor(kind):
            return self._grouped(values, list(map(self._tensor_layout, values)), self._tensors)
        if source := kinds.SOURCES.get(kinds.title(kind)):
            numbers, new = self._first_met(values)
            states = self.column(list(map(source.read, new)))
            return {"kind": "generators", "class": kinds.title(kind), "numbers": numbers, "states": states}
        if kinds.base_of(kind) is None:
            raise UnfreezableError(kind)
        if kind in (list, dict):
            return self._objects(values, ())
        return self._grouped(values, list(map(self._attribute_names, values)), self._objects)

    def _named(self, values: Sequence[Any]) -> Node:
        return {"kind": "named", "names": list(map(self._scope.name, values))}

    def _tuples(self, values: Sequence[Any], length: int) -> Node:
        node = {"kind": "tuples", "class": self._scope.name(type(values[0])), "length": length}
        if 0 < length <= _RECORD and len(values) > 1:
            return node | {"fields": [self.column([value[i] for value in values]) for i in range(length)]}
        return node | {"items": self.column(_joined(values))}

    def _arrays(self, values: Sequence[Any], layout: tuple[Any, ...]) -> Node:
        (numbers, new), (dtype, shape, order) = self._first_met(values), layout
        if math.prod(shape) > 100 * self._longest:
            return {"kind": "arrays", "numbers": numbers, "shape": shape}
        if dtype.hasobject:
            if dtype.names:
                raise UnfreezableError(dtype)
            items = self.column(_joined(array.flat for array in new))
            return {"kind": "object_arrays", "numbers": numbers, "shape": shape, "items": items}
        if isinstance(order, tuple):
            offsets = self._whole([view.ctypes.data - view.base.ctypes.data for view in new])
            node = {"kind": "views", "numbers": numbers, "shape": shape, "strides": order, "offsets": offsets}
            return node | {"like": self.pool.put(np.zeros(1, dtype)), "bases": self.column([view.base for view in new])}
        data = self.pool.put(np.array(new, dtype, order="C").reshape(len(new), *shape))
        return {"kind": "arrays", "numbers": numbers, "order": "F" if order else "C", "data": data}

    def _tensor_layout(self, tensor: Any) -> tuple[Any, ...]:
        if not tensor.is_cpu or tensor.layout != tensors.torch().strided or tensor.is_quantized:
            raise UnfreezableError(tensor)
        role = "constant"
        if tensor.requires_grad:
            role = "leaf" if tensor.is_leaf else "graph" if self._graphs.is_live(tensor) else "spent"
        return role, tensor.dtype, tensor.shape, tensor.stride(), tensor.untyped_storage().nbytes()

    def _tensors(self, values: Sequence[Any], layout: tuple[Any, ...]) -> Node:
        (numbers, new), (role, dtype, shape, strides, size) = self._first_met(values), layout
        self.has_graphs |= role == "graph"
        # Tensors may share a storage, as a network and its `state_dict` do.
        keys = [(t.untyped_storage().data_ptr() if size else id(t), size) for t in new]
        storages, first = self._first_met(new, keys)
        return {
            "kind": "tensors",
            "numbers": numbers,
            "is_parameter": type(values[0]) is not tensors.torch().Tensor,
            "layout": [role, self._scope.name(dtype), shape, strides],
            "storages": storages,
            "data": self.pool.put(np.array(list(map(tensors.memory_of, first)))),
            "offsets": self._whole([tensor.storage_offset() for tensor in new]),
            "gradients": self.column([tensor.grad for tensor in new] if role == "leaf" else []),
        }

    def _functions(self, values: Sequence[Any], code: types.CodeType) -> Node:
        if self._scope.is_learning:
            self._scope.learn(values[0])
        if code not in self._scope.globals_of:
            return self._named(values)
        numbers, new = self._first_met(values)
        cells, _ = self._first_met(_joined(function.__closure__ or () for function in new))
        parts = self.column([(kinds.cell_contents(f), f.__defaults__, f.__kwdefaults__, vars(f)) for f in new])
        return {"kind": "functions", "numbers": numbers, "code": self._scope.name(code), "cells": cells, "parts": parts}

    def _attribute_names(self, owner: object) -> tuple[str, ...]:
        names = kinds.attributes(owner)
        return tuple(name for name in names if not self._skip(owner, name)) if self._skip else tuple(names)

    def _objects(self, values: Sequence[Any], names: tuple[str, ...]) -> Node:
        kind: type = type(values[0])
        base, (numbers, new) = kinds.base_of(kind), self._first_met(values)
        node = {"kind": "objects", "class": self._scope.name(kind), "numbers": numbers}
        if not new:
            return node
        if names:
            rows = list(map(kinds.attributes, new))
            node["attributes"] = self.fields(names, ([row[name] for row in rows] for name in names), kind)
        if base is collections.deque or base is collections.defaultdict:
            node["extra"] = self.column(
                [each.maxlen if base is collections.deque else each.default_factory for each in new]
            )
        if hasattr(base, "__len__") and any(lengths := list(map(base.__len__, new))):
            node |= {"lengths": self._whole(lengths), **self._contents(new, base)}
        return node

    def _contents(self, containers: list[Any], base: Any) -> Node:
        containers = [each for each in containers if base.__len__(each) <= self._longest]
        items = _joined(map(base.__iter__, containers))
        if issubclass(base, dict):
            return {"keys": self.column(items), "items": self.column(_joined(map(base.values, containers)))}
        if base is not set:
            return {"items": self.column(items)}
        if all(map(sets.has_fixed_hash, items)):
            return {"items": self.column(items), "layouts": self.column(list(map(sets.layout, containers)))}
        return {"items": self.column(_joined(sorted(members, key=repr) for members in containers))}
