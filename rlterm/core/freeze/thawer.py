"""Arrays to objects: the inverse of `Freezer`, with one method for each kind of column.

Each takes the `old` values that stand in the same places now. One that fits is refilled rather than replaced, so that
whoever holds a table or a network still holds the live one.
"""

import collections
import contextlib
import itertools
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from rlterm.core.arrays import Array, State
from rlterm.core.freeze import kinds, sets, sharing, tensors
from rlterm.core.freeze.kinds import Node, Skip
from rlterm.core.freeze.pool import take
from rlterm.core.freeze.scope import Scope


def _cut(items: Sequence[Any], lengths: Iterable[int]) -> list[Any]:
    return [items[start:stop] for start, stop in itertools.pairwise(itertools.accumulate(lengths, initial=0))]


def _padded(olds: Iterable[Any], lengths: Iterable[int]) -> list[Any]:
    """The items of old sequences, each made as long as the one that replaces it."""
    items: list[Any] = []
    for old, length in zip(olds, lengths, strict=True):
        some = list(old)[:length] if isinstance(old, tuple | list | collections.deque) else []
        items += some + [None] * (length - len(some))
    return items


class Thawer:
    def __init__(
        self, arrays: State, links: list[Any], scope: Scope, skip: Skip | None, keep_graphs: bool, borrows: bool
    ) -> None:
        """If it `borrows`, it also refills memory that an old array does not own, such as a tensor's."""
        self._data, self._scope, self._skip, self._keep_graphs = arrays, scope, skip, keep_graphs
        self._met: list[Any] = []
        self._reused: dict[int, object] = dict.fromkeys(scope.fixed)
        self._unfilled: list[tuple[Callable[..., None], tuple[Any, ...]]] = []
        self._links = {link.number: link for link in map(sharing.Link._make, links)}
        self._blocks: dict[int, Any] = {}
        self._borrows, self._refilled = borrows, dict[int, Array]()

    def column(self, node: Node, old: Sequence[Any]) -> list[Any]:
        values: list[Any] = getattr(self, f"_thaw_{node['kind']}")(node, old)
        if len(values) != len(old):
            raise ValueError("a column's length")
        return values

    def finish(self) -> None:
        """Dicts and sets are filled last, when their keys are whole and can be hashed."""
        for fill, arguments in self._unfilled:
            fill(*arguments)

    def has_refilled_twice(self) -> bool:
        """Whether old objects that shared their memory became new ones that must not."""
        return bool(sharing.links(self._refilled))

    def _whole(self, node: Node) -> list[int]:
        return self._thaw_numbers(node, ()) if "data" in node else list(node["values"])

    def _first_met(self, node: Node, old: Sequence[Any]) -> tuple[list[int], slice, list[Any]]:
        """Each value's number, the places kept for the new ones, and the old values that those replace."""
        numbers, start, replaced = self._whole(node), len(self._met), list[Any]()
        for number, value in zip(numbers, old, strict=True):
            if number == start + len(replaced):
                replaced.append(value)
        self._met += [None] * len(replaced)
        return numbers, slice(start, len(self._met)), replaced

    def _numbered(self, numbers: list[int]) -> list[Any]:
        return [self._met[number] for number in numbers]

    def _claim(self, old: object, key: int = 0) -> bool:
        """An old object can become only one new one."""
        is_free = (key := key or id(old)) not in self._reused
        self._reused.setdefault(key, old)
        return is_free

    # Values

    def _thaw_plain(self, node: Node, old: Sequence[Any]) -> list[Any]:
        return list(node["values"])

    def _thaw_none(self, node: Node, old: Sequence[Any]) -> list[Any]:
        return [None] * len(old)

    def _thaw_left_out(self, node: Node, old: Sequence[Any]) -> list[Any]:
        return list(old)

    def _thaw_numbers(self, node: Node, old: Sequence[Any]) -> list[Any]:
        return list(take(self._data, node["data"]).tolist())

    def _thaw_scalars(self, node: Node, old: Sequence[Any]) -> list[Any]:
        return list(take(self._data, node["data"]))

    def _thaw_bytes(self, node: Node, old: Sequence[Any]) -> list[Any]:
        return _cut(take(self._data, node["data"]).tobytes(), self._whole(node["lengths"]))

    def _thaw_named(self, node: Node, old: Sequence[Any]) -> list[Any]:
        return list(map(self._scope.find, node["names"]))

    def _thaw_mixed(self, node: Node, old: Sequence[Any]) -> list[Any]:
        which, olds = self._whole(node["which"]), [list[Any]() for _ in node["groups"]]
        for group, value in zip(which, old, strict=True):
            olds[group].append(value)
        groups = [iter(self.column(group, some)) for group, some in zip(node["groups"], olds, strict=True)]
        return [next(groups[group]) for group in which]

    def _thaw_composites(self, node: Node, old: Sequence[Any]) -> list[Any]:
        split, join = kinds.COMPOSITES[node["class"]]
        olds = [kinds.title(type(each)) == node["class"] and split(each) for each in old]
        return [join(*parts) for parts in self.column(node["parts"], olds)]

    def _thaw_tuples(self, node: Node, old: Sequence[Any]) -> list[Any]:
        kind, length = self._scope.find(node["class"]), node["length"]
        olds = _padded(old, [length] * len(old))
        if "fields" in node:
            rows = list(zip(*(self.column(f, olds[i::length]) for i, f in enumerate(node["fields"])), strict=True))
        else:
            rows = _cut(self.column(node["items"], olds), [length] * len(old))
        if not issubclass(kind, tuple):
            raise TypeError(kind)
        return [tuple.__new__(kind, row) for row in rows] if hasattr(kind, "_make") else list(map(kind, rows))

    # Arrays and tensors

    def _thaw_arrays(self, node: Node, old: Sequence[Any]) -> list[Any]:
        numbers, places, olds = self._first_met(node["numbers"], old)
        data, order = take(self._data, node["data"]), node["order"]
        self._met[places] = [self._array(places.start + i, data[i, ...], each, order) for i, each in enumerate(olds)]
        return self._numbered(numbers)

    def _array(self, number: int, data: Array, old: Any, order: Any) -> Array:
        fits = type(old) is np.ndarray and (old.dtype, old.shape) == (data.dtype, data.shape) and old.flags.writeable
        if number in self._links:
            return self._linked(number, data, old if fits and not sharing.is_view(old) and self._claim(old) else None)
        if fits and old.base is None and old.flags[order] and self._claim(old):
            old[...], self._refilled[number] = data, old
            return old  # type: ignore[no-any-return]
        return data.copy(order)

    def _linked(self, number: int, data: Array, old: Array | None) -> Array:
        """An array in the block of memory that it shares. The first to need the block may lend its old memory."""
        _, block, size, offset, strides = self._links[number]
        if block not in self._blocks:
            if old is not None and old.flags.forc and old.nbytes == size and (self._borrows or old.base is None):
                self._refilled[block] = old
            self._blocks[block] = sharing.as_block(self._refilled.get(block, np.zeros(size, np.uint8)))
        array = np.ndarray(data.shape, data.dtype, self._blocks[block], offset, strides)
        array[...] = data
        return old if old is not None and old.__array_interface__ == array.__array_interface__ else array

    def _thaw_views(self, node: Node, old: Sequence[Any]) -> list[Any]:
        numbers, places, olds = self._first_met(node["numbers"], old)
        bases = self.column(node["bases"], [each.base if type(each) is np.ndarray else None for each in olds])
        dtype, views = take(self._data, node["like"]).dtype, []
        for base, offset, each in zip(bases, self._whole(node["offsets"]), olds, strict=True):
            if type(base) is not np.ndarray or base.dtype.hasobject:
                raise TypeError("a view's base")
            view = np.ndarray(node["shape"], dtype, base, offset, node["strides"])
            is_same = type(each) is np.ndarray and each.__array_interface__ == view.__array_interface__
            views.append(each if is_same and self._claim(each) else view)
        self._met[places] = views
        return self._numbered(numbers)

    def _thaw_object_arrays(self, node: Node, old: Sequence[Any]) -> list[Any]:
        numbers, places, olds = self._first_met(node["numbers"], old)
        self._met[places] = arrays = [np.empty(node["shape"], object) for _ in olds]
        sizes = [array.size for array in arrays]
        olds = [list(each.flat) if type(each) is np.ndarray else None for each in olds]
        for array, items in zip(arrays, _cut(self.column(node["items"], _padded(olds, sizes)), sizes), strict=True):
            array.reshape(-1)[:] = np.fromiter(items, object, len(items))
        return self._numbered(numbers)

    def _thaw_tensors(self, node: Node, old: Sequence[Any]) -> list[Any]:
        torch, (role, dtype, shape, strides) = tensors.torch(), node["layout"]
        dtype, kind = self._scope.find(dtype), torch.nn.Parameter if node["is_parameter"] else torch.Tensor
        numbers, places, olds = self._first_met(node["numbers"], old)
        olds = [each if type(each) is kind and each.dtype == dtype else None for each in olds]
        storages, storage_places, owners = self._first_met(node["storages"], olds)
        data = take(self._data, node["data"])
        self._met[storage_places] = [
            self._storage(storage_places.start + i, data[i], each, dtype) for i, each in enumerate(owners)
        ]
        made = []
        for storage, offset, each in zip(self._numbered(storages), self._whole(node["offsets"]), olds, strict=True):
            view = storage.view(dtype).as_strided(shape, strides, offset)
            made.append(self._tensor(view, each, role, node["is_parameter"]))
        self._met[places] = made
        if role == "leaf":
            for tensor, gradient in zip(made, self.column(node["gradients"], [t.grad for t in made]), strict=True):
                tensor.grad = gradient
        return self._numbered(numbers)

    def _storage(self, number: int, data: Array, old: Any, dtype: Any) -> Any:
        storage = old.untyped_storage() if old is not None and self._borrows else None
        fits = storage is not None and storage.nbytes() == data.nbytes and self._claim(storage, -storage.data_ptr())
        if number in self._links:
            memory = self._linked(number, data, tensors.memory_of(old) if fits else None)
            return tensors.torch().from_numpy(memory).view(dtype)
        if fits:
            flat, self._refilled[number] = old.detach().as_strided((len(data),), (1,), 0), tensors.memory_of(old)
        else:
            flat = tensors.torch().empty(len(data), dtype=dtype)
        tensors.memory_of(flat)[:] = data  # through NumPy, so that a graph does not take it for an update
        return flat

    def _tensor(self, view: Any, old: Any, role: str, is_parameter: bool) -> Any:
        torch = tensors.torch()
        if role == "graph" and self._keep_graphs:
            if old is None or old.grad_fn is None or old.shape != view.shape:
                raise ValueError("a tensor's graph")
            if old.data_ptr() != view.data_ptr():
                old.data = view
            return old
        if role in ("graph", "spent"):
            return tensors.spent(view)
        if old is not None and old.is_leaf and self._claim(old):
            old.data = view
            return old.requires_grad_(role == "leaf")
        return torch.nn.Parameter(view, role == "leaf") if is_parameter else view.data.requires_grad_(role == "leaf")

    # Objects

    def _thaw_generators(self, node: Node, old: Sequence[Any]) -> list[Any]:
        numbers, places, olds = self._first_met(node["numbers"], old)
        source, generators = kinds.SOURCES[node["class"]], []
        for state, each in zip(self.column(node["states"], [None] * len(olds)), olds, strict=True):
            fits = kinds.title(type(each)) == node["class"] and self._claim(each)
            generators.append(each if fits else source.make(state))
            source.write(generators[-1], state)
        self._met[places] = generators
        return self._numbered(numbers)

    def _thaw_functions(self, node: Node, old: Sequence[Any]) -> list[Any]:
        numbers, places, olds = self._first_met(node["numbers"], old)
        code = self._scope.find(node["code"])
        olds = [each if getattr(each, "__code__", None) is code else None for each in olds]
        widths = [len(code.co_freevars)] * len(olds)
        cells, cell_places, old_cells = self._first_met(
            node["cells"], _padded([f and f.__closure__ for f in olds], widths)
        )
        self._met[cell_places] = [c if c is not None and self._claim(c) else types.CellType() for c in old_cells]
        made = []
        for closure, each in zip(_cut(self._numbered(cells), widths), olds, strict=True):
            is_same = each and list(map(id, each.__closure__ or ())) == list(map(id, closure)) and self._claim(each)
            made.append(
                each if is_same else types.FunctionType(code, self._scope.globals_of[code], closure=tuple(closure))
            )
        self._met[places] = made
        parts = self.column(
            node["parts"], [(kinds.cell_contents(f), f.__defaults__, f.__kwdefaults__, vars(f)) for f in made]
        )
        for function, (contents, *rest) in zip(made, parts, strict=True):
            function.__defaults__, function.__kwdefaults__, function.__dict__ = rest
            for cell, content in zip(function.__closure__ or (), contents, strict=True):
                for value in content:
                    cell.cell_contents = value
        return self._numbered(numbers)

    def _thaw_objects(self, node: Node, old: Sequence[Any]) -> list[Any]:
        numbers, places, olds = self._first_met(node["numbers"], old)
        kind = self._scope.find(node["class"])
        base = kinds.base_of(kind)
        self._met[places] = made = [o if type(o) is kind and self._claim(o) else base.__new__(kind) for o in olds]
        if not made:
            return self._numbered(numbers)
        if kind not in (list, dict):
            self._set_attributes(kind, made, node.get("attributes", {}))
        if base is collections.defaultdict:
            for each, factory in zip(made, self.column(node["extra"], [m.default_factory for m in made]), strict=True):
                each.default_factory = factory
        if hasattr(base, "__len__"):
            self._fill(made, base, node)
        return self._numbered(numbers)

    def _set_attributes(self, kind: type, owners: list[Any], nodes: dict[str, Node]) -> None:
        rows, slots = list(map(kinds.attributes, owners)), kinds.slots_of(kind)
        columns = {name: self.column(node, [row.get(name) for row in rows]) for name, node in nodes.items()}
        for i, (owner, row) in enumerate(zip(owners, rows, strict=True)):
            values = {name: column[i] for name, column in columns.items()}
            values |= {name: value for name, value in row.items() if self._skip and self._skip(owner, name)}
            for name, slot in slots.items():
                if name in values:
                    slot.__set__(owner, values.pop(name))
                elif name in row:
                    slot.__delete__(owner)
            if kind.__dictoffset__:
                vars(owner).clear()
                vars(owner).update(values)

    def _fill(self, containers: list[Any], base: Any, node: Node) -> None:
        lengths = self._whole(node["lengths"]) if "lengths" in node else [0] * len(containers)
        limits = self.column(node["extra"], [None] * len(containers)) if base is collections.deque else []
        keys, olds = _cut([], lengths), containers
        if "keys" in node:
            keys = _cut(self.column(node["keys"], _padded(map(list, map(base.keys, containers)), lengths)), lengths)
            olds = [[_entry(old, key) for key in some] for old, some in zip(containers, keys, strict=True)]
        items = _cut(self.column(node["items"], _padded(olds, lengths)) if "items" in node else [], lengths)
        layouts = self.column(node["layouts"], [None] * len(containers)) if "layouts" in node else []
        for i, container in enumerate(containers):
            base.clear(container)
            if base is collections.deque:
                base.__init__(container, items[i], limits[i])
            elif base is list:
                base.extend(container, items[i])
            elif layouts:
                sets.arrange(container, items[i], layouts[i])
            elif base is set:
                self._unfilled.append((set.update, (container, items[i])))
            elif all(type(key) in (str, int) for key in keys[i]):
                _insert(base, container, keys[i], items[i])
            else:
                self._unfilled.append((_insert, (base, container, keys[i], items[i])))


def _entry(mapping: dict[Any, Any], key: object) -> Any:
    with contextlib.suppress(AttributeError):  # a key that is not yet whole has no hash
        return dict.get(mapping, key)


def _insert(base: Any, mapping: dict[Any, Any], keys: list[Any], values: list[Any]) -> None:
    for key, value in zip(keys, values, strict=True):
        base.__setitem__(mapping, key, value)
