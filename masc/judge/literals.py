"""A program's own whole numbers, any of which may be a size at which it begins to behave otherwise."""

import ast
import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from masc.python_source import parse_module

SMALLEST, LARGEST = 16, 300_000
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Pow: lambda base, power: base ** min(max(power, 0), 64),
    ast.LShift: lambda base, shift: base * 2 ** min(max(shift, 0), 64),
}


@lru_cache(256)
def literals(source: str) -> frozenset[int]:
    """With arithmetic on them worked out, as in `5 * 10**3`."""
    found: set[int] = set()
    _rewritten(source, lambda value: found.add(value))
    return frozenset(found)


def enlarged(source: str, literal: int) -> str:
    """With a far larger number in its place, which is still a mask if it was one."""
    return _rewritten(source, lambda value: (value + 1) * 64 - 1 if value == literal else None)


def _rewritten(source: str, replacement: Callable[[int], int | None]) -> str:
    class Rewriter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if (value := _value(node)) is None:
                return self.generic_visit(node)
            new = replacement(value) if SMALLEST <= value <= LARGEST else None
            return node if new is None else ast.Constant(new)

    try:
        return ast.unparse(Rewriter().visit(parse_module(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return source


def _value(node: ast.AST) -> int | None:
    match node:
        case ast.Constant(int(number) | float(number)) if abs(number) < 1e18 and number == int(number):
            return int(number)
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
            if (first := _value(left)) is not None and (second := _value(right)) is not None:
                return int(max(min(_OPERATORS[type(operation)](first, second), 10**18), -(10**18)))
    return None
