"""Visited sets and memo tables, which bound a search by the number of its states."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from masc.judge.static.growth import EXPONENTIAL, ONE, Growth, N
from masc.judge.static.patterns import PUSHES, assignments, callee, is_literal, mutations, root, sources, terms
from masc.judge.static.syntax import EMPTY, PERHAPS, Node

if TYPE_CHECKING:
    from masc.judge.static.machine import Machine


@dataclass(frozen=True)
class Mark:
    """A write under a key, which may record that a state has been visited or solved."""

    container: Node
    coordinates: tuple[Node, ...]
    value: Node
    line: int


def marks(body: Node) -> list[Mark]:
    """Writes to containers that some condition in `body` also reads."""
    tests = [source for branch in body.find("if", "choice") for source in sources(branch[0], body)]
    tests += [branch[1] for branch in body.find("if") if branch[0] == PERHAPS]
    tested = {
        root(node[1] if node.kind == "compare" else node[0])
        for test in tests
        for node in test.subtree
        if node.kind == "index" or (node.kind, node.text) in _LOOKUPS
    }
    writes = [(target, value) for target, value in assignments(body) if target.kind == "index"]
    writes += [
        (Node("index", "", (container, call[1]), call.line), EMPTY)
        for container, call in mutations(body, frozenset({"add", "append"}))
        if len(call.children) == 2 and (callee(call) == "add" or _is_searched(container, tests))
    ]
    refilled = {container for container, _ in mutations(body, PUSHES)}
    writes += [  # crossing a state off those that remain
        (Node("index", "", (container, call[1]), call.line), EMPTY)
        for container, call in mutations(body, frozenset({"remove", "discard"}))
        if len(call.children) == 2 and container not in refilled and _is_searched(container, tests)
    ]
    found = (Mark(root(target), _coordinates(target, body), value, target.line) for target, value in writes)
    return [mark for mark in found if mark.coordinates and mark.container in tested]


_LOOKUPS = {("compare", "in"), ("compare", "not in"), ("attribute", "get")}


def _is_searched(container: Node, tests: list[Node]) -> bool:
    return any(node.text.endswith("in") and node[1] == container for t in tests for node in t.find("compare"))


def _coordinates(target: Node, body: Node) -> tuple[Node, ...]:
    if target.kind != "index":
        return ()
    key = target[1]
    if key.kind == "name" and not any(t == key and key in value.subtree for t, value in assignments(body)):
        key = next((v for v in sources(key, body) if v.kind in ("tuple", "string", "call", "binary")), key)
    if key.kind in ("tuple", "string"):
        keys = key.children
    else:  # a flattened table, as in `i * width + j`, has a coordinate for each term
        flattened = any(term.kind == "binary" and term.text == "*" for _, term in terms(key))
        keys = tuple(term for _, term in terms(key)) if flattened else (key,)
    return _coordinates(target[0], body) + tuple(part for part in keys if not is_literal(part))


def ranges_over_subsets(machine: Machine, body: Node, keys: tuple[Node, ...]) -> bool:
    """Whether states with these keys stand for subsets or orderings, of which there are 2^n or more."""
    names = {name for key in keys for name in key.names}
    bit_mask = any(
        _is_single_bit(part)
        for node in body.find("binary")
        if node.text in "|^+-&" and node.names & names
        for operand in node.children
        for part in (sources(operand, body) if operand.kind == "name" else [operand])
    )
    return bit_mask or any(
        callee(node) == "frozenset"
        or (callee(node) == "tuple" and machine.peek(node).size > ONE)
        or (node.kind == "binary" and node[0].find("slice") and node[1].find("slice"))
        for key in keys
        for node in key.subtree
    )


def _is_single_bit(node: Node) -> bool:
    if node.kind == "unary":
        return _is_single_bit(node[0])
    return node.kind == "binary" and node.text in ("<<", "**") and is_literal(node[0]) and not is_literal(node[1])


def marked_total(machine: Machine, found: list[Mark], body: Node) -> Growth:
    """How often code can run if each run needs a new mark. The marks outlive calls, so this is amortised."""

    def total(mark: Mark) -> Growth:
        states = N.power(len(mark.coordinates))
        if ranges_over_subsets(machine, body, mark.coordinates):
            states = EXPONENTIAL
        return min(machine.peek(mark.container).born, machine.total) * states

    dimensions = max(len(mark.coordinates) for mark in found)
    return max(machine.total, min(total(mark) for mark in found if len(mark.coordinates) == dimensions))
