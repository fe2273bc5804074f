"""Breakpoint conditions, turned into small stack programs that kernels run after every step."""

import ast
import operator
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel
from rlterm.core.errors import Error, find, spelling
from rlterm.core.words import parse_value

MAX_LENGTH = 500

CELL, NUMBER, END, ABS, NOT, NEGATE, LT, LE, GT, GE, EQ, NE, AND, OR, ADD, SUB, MUL, DIV, MOD = range(19)
_OPERATORS: dict[type[ast.AST], int] = {
    **{ast.Lt: LT, ast.LtE: LE, ast.Gt: GT, ast.GtE: GE, ast.Eq: EQ, ast.NotEq: NE},
    **{ast.And: AND, ast.Or: OR, ast.Not: NOT, ast.USub: NEGATE},
    **{ast.Add: ADD, ast.Sub: SUB, ast.Mult: MUL, ast.Div: DIV, ast.Mod: MOD},
}

_ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
Instruction = tuple[int, float]


def assemble(conditions: Sequence[str], columns: Mapping[str, int], constants: Mapping[str, int]) -> Array:
    """One program for all the conditions. Nothing in their text is ever executed."""
    program: list[Instruction] = []
    for index, text in enumerate(conditions):
        if len(text) > MAX_LENGTH:
            raise Error(f"a condition may have at most {MAX_LENGTH} characters.")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text.strip(), mode="eval")
            program += _instructions(tree.body, columns, constants)
        except (SyntaxError, ValueError, OverflowError, MemoryError, RecursionError):
            raise Error(f"cannot read the condition {text!r}. Write it like: reward > 0 and action == 2") from None
        program.append((END, index))
    return np.array(program, np.float64).reshape(-1, 2)


def require_possible(condition: str, ranges: Mapping[str, range]) -> None:
    """Refuse a comparison with a number that a column never has, or never gets past. `assemble` must have taken it."""
    with warnings.catch_warnings(action="ignore"):
        comparisons = [node for node in ast.walk(ast.parse(condition.strip())) if isinstance(node, ast.Compare)]
    for node in comparisons:
        for test, pair in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
            left, right = map(ast.unparse, pair)
            for name, other, order in ((left, right, 1), (right, left, -1)):
                values, number = ranges.get(spelling(name).replace("-", "_")), parse_value(other)
                if not (values and isinstance(number, int | float)):
                    continue
                ends, holds = (values[0], values[-1]), _ORDERS.get(type(test))
                if holds:
                    is_possible = any(holds(*(end, number)[::order]) for end in ends)
                else:
                    is_possible = number % 1 == 0 and int(number) in values
                if not is_possible:
                    told = f"is a whole number from {ends[0]} to {ends[1]} here"
                    raise Error(f"{name} {told}, so it cannot be compared with {other}.")


def _instructions(node: ast.expr, columns: Mapping[str, int], constants: Mapping[str, int]) -> list[Instruction]:
    def walk(node: ast.expr) -> Iterator[Instruction]:
        match node:
            case ast.Constant(value=int() | float() as value):
                yield NUMBER, float(value)
            case ast.Constant(value=str(action)):
                yield NUMBER, constants[find(action, constants, "action")]
            case ast.Name(id="done") if "done" not in constants:
                yield from walk(ast.parse("terminated or truncated", mode="eval").body)
            case ast.Name() | ast.Subscript():
                name = find(ast.unparse(node), [*constants, *columns], "name")
                yield (CELL, columns[name]) if name in columns else (NUMBER, constants[name])
            case ast.Call(func=ast.Name(id="abs"), args=[operand], keywords=[]):
                yield from (*walk(operand), (ABS, 0))
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                yield from (*walk(operand), (_OPERATORS[type(op)], 0))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                yield from (*walk(left), *walk(right), (_OPERATORS[type(op)], 0))
            case ast.BoolOp(op=op, values=[first, *others]):
                yield from walk(first)
                for other in others:
                    yield from (*walk(other), (_OPERATORS[type(op)], 0))
            case ast.Compare(left=left, ops=ops, comparators=rest) if all(type(op) in _OPERATORS for op in ops):
                for test, (a, b) in zip(ops, pairwise([left, *rest]), strict=True):
                    yield from (*walk(a), *walk(b), (_OPERATORS[type(test)], 0))
                yield from [(AND, 0)] * (len(ops) - 1)
            case _:
                raise Error(
                    f"a condition cannot use {ast.unparse(node)!r}. "
                    "It may use numbers, names, comparisons, + - * / %, abs, and, or, not."
                )

    return list(walk(node))


@kernel
def first_true(program: Array, cells: Array, stack: Array) -> int:
    """The index of the first condition that holds for these cells, or -1."""
    top, depth = 0.0, 0
    for i in range(len(program)):
        code, operand = int(program[i, 0]), program[i, 1]
        if code <= NUMBER:
            stack[depth], depth = top, depth + 1
            top = cells[int(operand)] if code == CELL else operand
        elif code == END:
            if top:
                return int(operand)
            depth = 0
        elif code <= NEGATE:
            top = abs(top) if code == ABS else 1.0 * (top == 0) if code == NOT else -top
        else:
            depth -= 1
            top = _apply(code, stack[depth], top)
    return -1


@kernel
def _apply(code: int, a: float, b: float) -> float:
    if code <= GE:
        return 1.0 * (a < b if code == LT else a <= b if code == LE else a > b if code == GT else a >= b)
    if code <= NE:
        return 1.0 * ((a == b) == (code == EQ))
    if code <= OR:
        return 1.0 * ((a != 0) & (b != 0) if code == AND else (a != 0) | (b != 0))
    if code <= MUL:
        return a + b if code == ADD else a - b if code == SUB else a * b
    return a / b if code == DIV else a % b
