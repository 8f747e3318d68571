"""Binary operators, membership tests and slices."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from masc.judge.static import objects, spans
from masc.judge.static.growth import LOG, ONE, Growth, N
from masc.judge.static.ledger import Work
from masc.judge.static.patterns import is_literal
from masc.judge.static.syntax import Node
from masc.judge.static.values import Kind, Value, constant, join, number

if TYPE_CHECKING:
    from masc.judge.static.machine import Machine

_FOLDED: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "**": lambda base, exponent: float(abs(base) ** exponent),
    "<<": lambda base, exponent: float(base * 2**exponent),
}
_SEQUENCES = (Kind.STRING, Kind.LIST)


def combine(machine: Machine, node: Node, left: Value, right: Value) -> Value:
    sign, (lesser, kind) = node.text, sorted((left.kind, right.kind))
    if sign == "%" and left.kind is Kind.STRING:
        return interpolate(machine, node, list(right.parts or [right]))
    if sign == "*" and kind in _SEQUENCES and lesser not in _SEQUENCES:
        return _repeat(machine, node, *((left, right) if left.kind is kind else (right, left)))
    sliced = kind is Kind.OPAQUE and any(side.kind == "slice" for side in node.children)
    joins = sign == "+" and lesser is not Kind.NUMBER and (kind in _SEQUENCES or sliced)
    if not (joins or (kind in (Kind.SET, Kind.DICT) and lesser is not Kind.NUMBER)):
        value = calculate(sign, left, right)
        return replace(value, pooled=left.pooled) if right.literal is not None and sign in ("+", "-", "//") else value
    sizes = [side.text_size if kind is Kind.STRING else machine.extent(side) for side in (left, right)]
    size = {"&": min(sizes), "-": sizes[0]}.get(sign, max(sizes))
    result = machine.make(kind, size, join(left.element(), right.element()))
    result.key = left.key or right.key
    if kind is Kind.LIST and (machine.is_being_read(left) or machine.is_being_read(right)):
        return replace(result, raw=True)
    result.frozen = left.frozen
    if joins or sign == "|":
        result.copy_of = max(left, right, key=lambda side: bool(side.copy_of or side.extended_at))
        machine.extend_copy(result, node)
    if result.size > LOG:
        machine.ledger.charge(result.size, Work.COPY, node.line, f"{sign} builds a new copy")
    return result


def digits(machine: Machine, value: Value) -> Growth:
    """The length of a number written out. Among n numbers, each is a machine word."""
    return value.size.log() if machine.total < N else ONE


def interpolate(machine: Machine, node: Node, values: list[Value]) -> Value:
    """A formatted string, which copies the strings that go into it."""
    strings = [value for value in values if value.kind is Kind.STRING]
    sizes = [value.text_size for value in strings]
    sizes += [min(digits(machine, value), LOG) for value in values if value.kind is Kind.NUMBER]
    result = machine.make(Kind.STRING, max(sizes, default=ONE))
    result.copy_of = max(strings, key=lambda value: bool(value.extended_at), default=None)
    machine.extend_copy(result, node)
    if result.size > LOG and machine.total > ONE:
        machine.ledger.charge(result.size, Work.COPY, node.line, "formatting builds a new copy")
    return result


def _repeat(machine: Machine, node: Node, sequence: Value, count: Value) -> Value:
    length = sequence.text_size if sequence.kind is Kind.STRING else sequence.size
    times = spans.shared_out(machine, machine.extent(count), *spans.divisors_in(node))
    result = machine.make(sequence.kind, length * times, sequence.element())
    machine.ledger.charge(result.size, Work.LOOP, node.line, "fills a sequence")
    return result


def calculate(sign: str, left: Value, right: Value) -> Value:
    """The magnitude of arithmetic on two numbers."""
    if left.literal is not None and right.literal is not None and sign in _FOLDED:
        try:
            return constant(_FOLDED[sign](left.literal, right.literal))
        except ArithmeticError:
            return number(N)
    match sign:
        case "*":
            scaled = left.literal is not None or right.literal is not None
            return number(max(left.size, right.size) if scaled else left.size * right.size)
        case "**" if right.literal is not None:
            return number(left.size.power(min(max(right.literal, 0), 8)))
        case "**" | "<<":
            return number(max(left.size, right.size.exp()))
        case "%":
            return number(right.size if right.literal is None else min(left.size, right.size))
        case "&":
            return number(min(left.size, right.size))
        case "/" | "//" if left.size > right.size and right.literal is None:
            return number(max(left.size / right.size, min(left.size, right.size)))
        case "/" | "//" | ">>":
            return number(left.size)
    return number(max(left.size, right.size))


def extend(machine: Machine, container: Value, added: Value, line: int) -> None:
    size = machine.extent(added) if added.sized else ONE
    if not machine.is_being_read(added):
        machine.ledger.charge(size, Work.COPY, line, "copies elements in")
    if container.kind is Kind.DICT:
        container.key = join(container.member(), added.member())
    elif container.kind is not Kind.OPAQUE:
        container.hold(added.member())
    machine.grow(container, size)


def compare(machine: Machine, node: Node) -> Value:
    left, right = machine.evaluate(node[0]), machine.evaluate(node[1])
    if node.text in ("in", "not in"):
        # `k in d` beside `d[k]` shows that a value of unknown type is a dictionary.
        keyed = right.kind is Kind.OPAQUE and (node[1], node[0]) in machine.facts.lookups
        objects.special(machine, right, "__contains__", node, left)
        if right.kind in (Kind.SET, Kind.DICT) or keyed:
            machine.ledger.techniques.add(Work.HASH)
        elif right.kind in (*_SEQUENCES, Kind.OPAQUE):
            machine.ledger.charge(
                search_cost(machine, right),
                machine.pass_over(right, Work.SEARCH),
                node.line,
                "`in` searches a sequence",
            )
    elif left.kind is right.kind and left.kind in (Kind.LIST, Kind.SET, Kind.DICT) and "is" not in node.text:
        size = min(machine.extent(left), machine.extent(right))
        machine.ledger.charge(size, Work.AGGREGATE, node.line, "compares two containers")
    return number()


def search_cost(machine: Machine, sequence: Value) -> Growth:
    if sequence.kind is Kind.OPAQUE:
        return machine.extent(sequence)
    return sequence.size if sequence.kind is Kind.LIST else sequence.text_size


def take_slice(machine: Machine, node: Node) -> Value:
    whole, *_ = [machine.evaluate(part) for part in node.children]
    _, start, stop, step = node.children
    if not whole.sized:
        return whole
    size = whole.text_size if whole.kind is Kind.STRING else machine.extent(whole)
    from_end = [bound.kind == "unary" for bound in (start, stop)]
    if step.kind == "unary":
        if "empty" not in (start.kind, stop.kind):
            size = min(size, spans.distance(machine, stop, start))
    elif stop.kind == "empty":
        if from_end[0] and is_literal(start):
            size = ONE
    elif from_end[0] == from_end[1]:
        size = min(size, spans.distance(machine, start, stop))
    size = spans.shared_out(machine, size, step)
    trims_input = machine.is_being_read(whole) and step.kind == "empty"
    if trims_input and is_literal(start) and is_literal(stop):
        return whole if size > ONE or whole.inner else machine.make(whole.kind, ONE, whole.item)
    if whole.kind is not Kind.RANGE and size > LOG:
        machine.ledger.charge(size, machine.pass_over(whole, Work.COPY), node.line, "a slice copies")
    if whole.kind is Kind.STRING and whole.inner:
        return replace(whole, raw=False)
    entire = start.kind == stop.kind == "empty"
    return replace(machine.make(whole.kind, size, whole.element()), copy_of=whole if entire else None)
