"""Tiles: small matrices of float32 that kernels keep in vector registers, on any processor that LLVM knows.

Tiles add, subtract, multiply and divide, with each other and with numbers. They are read from and written to
memory through raw pointers, with no bounds checks.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16  # every row of weights or units is padded to a multiple of this
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
BIG_REGISTERS = "+avx512f" in _FEATURES  # 512 floats in all, where other processors hold 128

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FUSED = ("contract",)  # a product and a sum may become one instruction


class Tile(types.Type):  # type: ignore[misc]
    def __init__(self, rows: int, lanes: int) -> None:
        self.rows, self.lanes, self.row = rows, lanes, ir.VectorType(_FLOAT, lanes)
        super().__init__(f"Tile{rows}x{lanes}")

    def __reduce__(self) -> Any:
        return Tile, (self.rows, self.lanes)


@register_model(Tile)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, ir.ArrayType(tile.row, tile.rows))


def _instruction(define: Callable[..., Any]) -> Any:
    """`define` takes its arguments' types. It returns a signature, and what builds the result from values."""
    return intrinsic(prefer_literal=True)(define)


def _emit(result: Any, given: tuple[Any, ...], build: Callable[..., Any]) -> Any:
    given = tuple(types.int64 if isinstance(each, types.Integer) else each for each in given)
    return result(*given), lambda context, builder, _, values: build(builder, *values)


def _repeated(builder: Any, number: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(number.type, lanes), None)
    first = builder.insert_element(blank, number, _INT(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT, lanes), None))


def _place(builder: Any, pointer: Any, at: Any, stride: Any = None, row: int = 0) -> Any:
    return builder.gep(pointer, [builder.add(at, builder.mul(stride, stride.type(row))) if row else at])


def _read(builder: Any, place: Any, tile: Tile) -> Any:
    return builder.load(builder.bitcast(place, tile.row.as_pointer()), align=4)


def _write(builder: Any, place: Any, row: Any) -> None:
    builder.store(row, builder.bitcast(place, row.type.as_pointer()), align=4)


def _llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), values)


def _rowwise(build: Callable[..., Any]) -> Callable[..., Any]:
    """Lowers an operation on tiles, row by row. A number counts as a tile that is full of it."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        tile = signature.return_type

        def rows(kind: Any, value: Any) -> Any:
            if isinstance(kind, Tile):
                return cgutils.unpack_tuple(builder, value, tile.rows)
            return [_repeated(builder, context.cast(builder, value, kind, types.float32), tile.lanes)] * tile.rows

        operands = map(rows, signature.args, values)
        return cgutils.pack_array(builder, [build(builder, *row) for row in zip(*operands, strict=True)])

    return lower


def _define_operator(functions: tuple[Any, ...], name: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return next((each for each in (left, right) if isinstance(each, Tile)), None)

    lower = _rowwise(lambda builder, left, right: getattr(builder, name)(left, right, flags=_FUSED))
    for function in functions:
        type_callable(function)(lambda _: typer)
        for operands in (Tile, Tile), (Tile, types.Number), (types.Number, Tile):
            lower_builtin(function, *operands)(lower)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv,), "fdiv")


@_instruction
def floats(_: Any, address: Any) -> Any:
    return _emit(types.CPointer(types.float32), (address,), lambda b, value: b.inttoptr(value, _FLOAT.as_pointer()))


@_instruction
def integers(_: Any, address: Any) -> Any:
    return _emit(types.CPointer(types.int32), (address,), lambda b, value: b.inttoptr(value, _INT.as_pointer()))


@_instruction
def shorts(_: Any, address: Any) -> Any:
    pointer = ir.IntType(16).as_pointer()
    return _emit(types.CPointer(types.uint16), (address,), lambda b, value: b.inttoptr(value, pointer))


@_instruction
def prefetch(_: Any, address: Any) -> Any:
    """Begin to bring a cache line in from memory."""

    def build(builder: Any, value: Any) -> None:
        _llvm(builder, "prefetch.p0", ir.VoidType(), builder.inttoptr(value, cgutils.voidptr_t), *map(_INT, (0, 2, 1)))

    return _emit(types.void, (address,), build)


@_instruction
def zeros(_: Any, rows: Any, lanes: Any) -> Any:
    """The size must be known to the compiler."""
    tile = Tile(rows.literal_value, lanes.literal_value)
    return tile(rows, lanes), (lambda *_: ir.Constant(ir.ArrayType(tile.row, tile.rows), None))


@_instruction
def load(_: Any, like: Any, pointer: Any, at: Any) -> Any:
    """A tile shaped as `like`, each of whose rows is `pointer[at:]`."""

    def build(builder: Any, _: Any, pointer: Any, at: Any) -> Any:
        return cgutils.pack_array(builder, [_read(builder, _place(builder, pointer, at), like)] * like.rows)

    return _emit(like, (like, pointer, at), build)


@_instruction
def load_rows(_: Any, like: Any, pointer: Any, at: Any, stride: Any) -> Any:
    """Row i is `pointer[at + i * stride:]`."""

    def build(builder: Any, _: Any, pointer: Any, at: Any, stride: Any) -> Any:
        places = (_place(builder, pointer, at, stride, i) for i in range(like.rows))
        return cgutils.pack_array(builder, [_read(builder, place, like) for place in places])

    return _emit(like, (like, pointer, at, stride), build)


@_instruction
def load_column(_: Any, like: Any, pointer: Any, at: Any, stride: Any) -> Any:
    """Row i is full of the number `pointer[at + i * stride]`."""

    def build(builder: Any, _: Any, pointer: Any, at: Any, stride: Any) -> Any:
        numbers = [builder.load(_place(builder, pointer, at, stride, i)) for i in range(like.rows)]
        return cgutils.pack_array(builder, [_repeated(builder, number, like.lanes) for number in numbers])

    return _emit(like, (like, pointer, at, stride), build)


@_instruction
def store(_: Any, pointer: Any, at: Any, tile: Any) -> Any:
    def build(builder: Any, pointer: Any, at: Any, rows: Any) -> None:
        _write(builder, _place(builder, pointer, at), builder.extract_value(rows, 0))

    return _emit(types.void, (pointer, at, tile), build)


@_instruction
def store_rows(_: Any, pointer: Any, at: Any, stride: Any, tile: Any) -> Any:
    def build(builder: Any, pointer: Any, at: Any, stride: Any, rows: Any) -> None:
        for i in range(tile.rows):
            _write(builder, _place(builder, pointer, at, stride, i), builder.extract_value(rows, i))

    return _emit(types.void, (pointer, at, stride, tile), build)


@_instruction
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` where `left < right`, lane by lane. `otherwise` must be a tile."""
    lower = _rowwise(lambda b, left, right, *choices: b.select(b.fcmp_ordered("<", left, right), *choices))
    return otherwise(left, right, then, otherwise), lower


@_instruction
def root(_: Any, tile: Any) -> Any:
    return tile(tile), _rowwise(lambda b, row: _llvm(b, f"sqrt.v{tile.lanes}f32", row.type, row))


@_instruction
def magnitude(_: Any, tile: Any) -> Any:
    return tile(tile), _rowwise(lambda b, row: _llvm(b, f"fabs.v{tile.lanes}f32", row.type, row))


@_instruction
def total(_: Any, tile: Any) -> Any:
    """The sum of the first row, whose length is a power of two."""

    def build(builder: Any, rows: Any) -> Any:
        row = builder.extract_value(rows, 0)
        while half := row.type.count // 2:
            picks = (ir.Constant(ir.VectorType(_INT, half), [*range(start, start + half)]) for start in (0, half))
            row = builder.fadd(*(builder.shuffle_vector(row, row, each) for each in picks), flags=_FUSED)
        return builder.extract_element(row, _INT(0))

    return _emit(types.float32, (tile,), build)


@_instruction
def transposed(_: Any, tile: Any) -> Any:
    """Of a square tile whose side is a power of two. Each stage interleaves the upper rows with the lower."""

    def build(builder: Any, packed: Any) -> Any:
        rows, side = cgutils.unpack_tuple(builder, packed), tile.rows
        order = [lane + other for lane in range(side) for other in (0, side)]
        halves = [ir.Constant(ir.VectorType(_INT, side), each) for each in (order[:side], order[side:])]
        for _ in range(side.bit_length() - 1):
            pairs = zip(rows, rows[side // 2 :], strict=False)
            rows = [builder.shuffle_vector(upper, lower, half) for upper, lower in pairs for half in halves]
        return cgutils.pack_array(builder, rows)

    return _emit(tile, (tile,), build)


def _nonzero(builder: Any, row: Any) -> tuple[Any, Any]:
    """Which lanes are not 0, and the same as the bits of a number."""
    lanes = builder.fcmp_unordered("!=", row, ir.Constant(row.type, None))
    return lanes, builder.bitcast(lanes, ir.IntType(row.type.count))


@_instruction
def any_nonzero(_: Any, tile: Any) -> Any:
    def build(builder: Any, rows: Any) -> Any:
        return cgutils.is_not_null(builder, _nonzero(builder, builder.extract_value(rows, 0))[1])

    return _emit(types.boolean, (tile,), build)


@_instruction
def append_nonzero(_: Any, indices: Any, values: Any, end: Any, tile: Any, first: Any) -> Any:
    """Add the lanes that are not 0 to a list, with their indices counted from `first`. Returns the list's new end.

    It writes a whole row, so the list needs that much room to spare.
    """

    def build(builder: Any, indices: Any, values: Any, end: Any, rows: Any, first: Any) -> Any:
        row, count = builder.extract_value(rows, 0), tile.lanes
        lanes, bits = _nonzero(builder, row)
        offsets = ir.Constant(ir.VectorType(_INT, count), [*range(count)])
        numbers = builder.add(_repeated(builder, builder.trunc(first, _INT), count), offsets)
        for pointer, vector, kind in (indices, numbers, "i32"), (values, row, "f32"):
            name, rest = f"experimental.vector.compress.v{count}{kind}", ir.Constant(vector.type, ir.Undefined)
            _write(builder, _place(builder, pointer, end), _llvm(builder, name, vector.type, vector, lanes, rest))
        return builder.add(end, builder.zext(builder.ctpop(bits), end.type))

    return _emit(types.int64, (indices, values, end, tile, first), build)
