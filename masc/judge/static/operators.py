"""Binary operators, membership tests and slices."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from masc.judge.static.growth import ONE, Growth, N
from masc.judge.static.ledger import Work
from masc.judge.static.patterns import callee, is_literal, terms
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
    sign, kinds = node.text, (left.kind, right.kind)
    if sign == "%" and left.kind is Kind.STRING:
        return machine.make(Kind.STRING)
    if sign == "*" and max(kinds) in _SEQUENCES:
        sequence, count = (left, right) if left.kind in _SEQUENCES else (right, left)
        length = sequence.text_size if sequence.kind is Kind.STRING else sequence.size
        result = machine.make(sequence.kind, length * machine.extent(count), sequence.item)
        machine.ledger.charge(result.size, Work.LOOP, node.line, "fills a sequence")
        return result
    if sign == "+" and max(kinds) is Kind.STRING:
        result = machine.make(Kind.STRING, max(left.text_size, right.text_size))
    elif max(kinds) in (Kind.LIST, Kind.SET, Kind.DICT):
        size = max(machine.extent(left), machine.extent(right))
        if sign == "&":
            size = min(left.size, right.size)
        elif sign == "-":
            size = left.size
        result = machine.make(max(kinds), size, join(left.element(), right.element()))
        result.key = left.key or right.key
        if any(side.raw and side.born >= machine.total for side in (left, right)):
            return replace(result, raw=True)
    elif sign == "+" and Kind.OPAQUE in kinds and any(side.kind == "slice" for side in node.children):
        result = machine.make(Kind.OPAQUE, max(left.size, right.size))
    else:
        return calculate(machine, sign, left, right, node.line)
    machine.ledger.charge(result.size, Work.COPY, node.line, f"{sign} builds a new copy")
    return result


def calculate(machine: Machine, sign: str, left: Value, right: Value, line: int) -> Value:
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
        case "**":
            machine.ledger.charge(right.size.log(), Work.HALVING, line, "raises to a power by squaring")
            return number(max(left.size, right.size.exp()))
        case "<<":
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
    if not (added.raw and added.born >= machine.total):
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
        keyed = right.kind is Kind.OPAQUE and (node[1], node[0]) in machine.lookups
        if right.kind in (Kind.SET, Kind.DICT) or keyed:
            machine.ledger.techniques.add(Work.HASH)
        elif right.kind in (*_SEQUENCES, Kind.OPAQUE):
            size = right.size if right.kind is Kind.LIST else right.text_size
            machine.ledger.charge(size, Work.SEARCH, node.line, "`in` searches a sequence")
    elif left.kind is right.kind and left.kind in (Kind.LIST, Kind.SET, Kind.DICT) and "is" not in node.text:
        size = min(machine.extent(left), machine.extent(right))
        machine.ledger.charge(size, Work.AGGREGATE, node.line, "compares two containers")
    return number()


def distance(machine: Machine, start: Node, stop: Node) -> Growth:
    """How far apart two bounds can be, once the terms they share are cancelled."""
    if callee(stop) == "min" and len(stop.children) > 2:
        return min(distance(machine, start, bound) for bound in stop.children[1:])
    if callee(start) == "max" and len(start.children) > 2:
        return min(distance(machine, bound, stop) for bound in start.children[1:])
    weights: Counter[Node] = Counter()
    for sign, term in terms(stop) + terms(start, -1):
        if callee(term) in ("min", "max") and term is not start and term is not stop:
            outer = start if any(term is part for part in start.subtree) else stop
            if sum(not is_literal(part) for _, part in terms(outer)) == 1:
                return distance(machine, *((term, stop) if outer is start else (start, term)))
        weights[term] += sign
    return max((machine.extent(machine.peek(term)) for term, weight in weights.items() if weight), default=ONE)


def take_slice(machine: Machine, node: Node) -> Value:
    whole, *_ = [machine.evaluate(part) for part in node.children]
    _, start, stop, step = node.children
    if not whole.sized:
        return whole
    size = whole.text_size if whole.kind is Kind.STRING else machine.extent(whole)
    from_end = [bound.kind == "unary" for bound in (start, stop)]
    if step.kind == "unary":
        if "empty" not in (start.kind, stop.kind):
            size = min(size, distance(machine, stop, start))
    elif stop.kind == "empty":
        if from_end[0] and is_literal(start):
            size = ONE
    elif from_end[0] == from_end[1]:
        size = min(size, distance(machine, start, stop))
    trims_input = whole.raw and whole.born >= machine.total and step.kind == "empty"
    if trims_input and is_literal(start) and is_literal(stop):
        return whole if size > ONE or whole.inner else machine.make(whole.kind, ONE, whole.item)
    if whole.kind is not Kind.RANGE:
        machine.ledger.charge(size, Work.COPY, node.line, "a slice copies")
    if whole.kind is Kind.STRING and whole.inner:
        return replace(whole, raw=False)
    return machine.make(whole.kind, size, whole.element())
