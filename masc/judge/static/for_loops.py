"""How many times a `for` loop runs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from masc.judge.static import assignment, consumption, objects, spans, worklists
from masc.judge.static.growth import EXPONENTIAL, LOG, ONE, Growth, N
from masc.judge.static.ledger import CostFrame, Step, Work
from masc.judge.static.patterns import (
    POPS,
    PUSHES,
    arithmetic,
    assignments,
    callee,
    exponents,
    is_literal,
    leaves_loop,
    mutations,
    root,
    scales,
    sources,
)
from masc.judge.static.syntax import EMPTY, Node
from masc.judge.static.values import LARGE, Function, Kind, Value, number

if TYPE_CHECKING:
    from masc.judge.static.machine import Machine

_COMBINATORS = ("combinations", "combinations_with_replacement", "permutations", "product")
_WORD_WIDTHS = range(11, 101)


def run(machine: Machine, loop: Node) -> Value:
    """Run the loop, and return what it went through."""
    target, source, body = loop.children
    iterable = machine.reader.opened(machine.evaluate(source), machine.total)
    iterable = objects.special(machine, iterable, "__iter__", source) or iterable
    member = iterable.member() if iterable.sized else Value(Kind.OPAQUE, N, inner=True)
    if source.kind == "name" and any(queue == source for queue, _ in mutations(body, PUSHES)):
        frame = worklists.traversal(machine, loop, source)
    elif _covers_bits(machine, loop):
        member = number(LOG)
        frame = CostFrame(Step(machine.total * LOG, Work.HALVING, loop.line, "loops over a number's bits"), loop)
    else:
        assignment.bind(machine, target, member)
        trips, work = _trips(machine, loop, iterable)
        frame = CostFrame(Step(machine.total * trips, work, loop.line, f"loops O({trips}) times"), loop)
    with machine.ledger.within(frame, free=only_parses(machine, loop, iterable)):
        assignment.bind(machine, target, member)
        machine.repeat(body)
    for held, call in mutations(body, frozenset({"append"})) if iterable.kind is Kind.LIST else ():
        # A list that is rebuilt entry by entry descends from the old one, as a comprehension's does.
        copy = machine.peek(held) if held.kind == "name" and call.names & target.names else iterable
        if copy is not iterable and copy.born == machine.total > ONE:
            copy.copy_of = copy.copy_of or iterable
    return iterable


def only_parses(machine: Machine, loop: Node, iterable: Value) -> bool:
    """`[int(x) for x in input().split()]`."""
    return loop[2].kind == "emit" and iterable.kind is Kind.LIST and machine.is_being_read(iterable)


def _trips(machine: Machine, loop: Node, iterable: Value) -> tuple[Growth, Work]:
    target, source, body = loop.children
    counted = callee(source) in ("range", "xrange")
    if leaves_loop(body) or machine.reader.prints_answers(loop):
        return ONE, Work.LOOP
    if (counted or source.text == "*") and machine.repeats_tests(loop):
        return ONE, Work.LOOP
    enclosing = [frame.loop for frame in machine.ledger.frames if frame.loop.kind == "for"]
    # The mean length of a row holds only while each row is visited once.
    revisited = any(
        outer[1] == source or (source.kind == "index" and any(row == source for row, _ in mutations(outer, PUSHES)))
        for outer in enclosing
    )
    revisited |= _is_asked_for(machine, source)
    if iterable.pooled and iterable.kind is not Kind.STRING and revisited:
        return iterable.size, Work.PAIRS
    if worklists.drains_frontier(machine, source) or (machine.total >= N and _lists_neighbours(machine, loop)):
        return ONE, Work.TRAVERSAL
    trips = machine.extent(iterable) if iterable.sized else N
    shared = iterable.lazy or machine.ledger.is_consuming
    if shared and trips == N and (starts := consumption.loop_starts(machine, loop)):
        return starts * N / machine.total, Work.POINTERS
    if counted and trips >= N and _counts_masks(machine, loop):
        return EXPONENTIAL, Work.ENUMERATION
    if counted and any(spans.is_harmonic(machine, d) for d in (*source.children[3:], *spans.divisors_in(source))):
        return trips, Work.SIEVE
    if counted and (pointer := _resumed_from(loop)):
        return machine.since(pointer) * trips / machine.total, Work.POINTERS
    outer = machine.ledger.frames[-1].loop if machine.ledger.frames else EMPTY
    if outer.kind == "while" and _advances(body, outer) and trips <= N <= machine.total:
        return ONE, Work.POINTERS
    if emptied := _emptied(body, outer):
        held = machine.peek(emptied)
        trips = min(trips, held.born * held.size / machine.total)
    if _stops_at_root(target, body):
        trips = min(trips, N.power(0.5))
    return trips, _purpose(machine, loop, iterable, trips)


def _is_asked_for(machine: Machine, row: Node) -> bool:
    """Whether a data structure's caller chooses the row, and so may choose the same one every time."""
    frames, stack = machine.ledger.frames, machine.stack
    if row.kind != "index" or not len(stack) == len(frames) == 1 or stack[0].site is not stack[0].function.definition:
        return False
    return stack[0].depth == 1 and any(p.text == row[1].text for p in stack[0].function.definition[0].children)


def _simple_statements(body: Node) -> list[Node]:
    return [node for node in body.children if node.kind not in ("if", "for", "while", "block")]


def _advances(body: Node, outer: Node) -> bool:
    """Whether every iteration moves the pointer of the enclosing `while`, which nothing moves back."""
    moved = [t for node in _simple_statements(body) for t, value in assignments(node) if t in value.subtree]
    restarted = [target for target, value in assignments(outer) if target not in value.subtree]
    return any(t.kind == "name" and t in outer[0].subtree and t not in restarted for t in moved)


def _emptied(body: Node, outer: Node) -> Node | None:
    """A container that loses an element on every iteration, and so bounds them all."""
    pushed = {container for loop in (body, *outer.find("for", "while")[1:]) for container, _ in mutations(loop, PUSHES)}
    direct = _simple_statements(body)
    popped = (c for node in direct for c, call in mutations(node, POPS) if "pop" in callee(call))
    return next((container for container in popped if container.kind == "name" and container not in pushed), None)


def _lists_neighbours(machine: Machine, loop: Node) -> bool:
    """Whether a row of the input is a node's neighbours: each is then looked up or visited in turn."""
    target, source, body = loop.children
    while callee(source) in ("sorted", "reversed", "list", "items", "values", "keys"):
        source = source[0][0] if source[0].kind == "attribute" else source.children[:2][-1]
    if source.kind == "name" and machine.stack and machine.peek(source).kind is Kind.OPAQUE:
        function = machine.stack[-1].function.definition  # recursion into nested lists
        again = [call for call in body.find("call") if callee(call) == function.text]
        nested = any(a.kind == "name" and a.text in target.names for call in again for a in call.children[1:])
        return nested and any(parameter.text == source.text for parameter in function[0].children)
    if source.kind not in ("index", "attribute") and callee(source) != "get":
        return False
    row = machine.peek(source)
    if not (row.inner and row.kind in (Kind.OPAQUE, Kind.LIST)) or row.born > ONE:
        return False
    if any(frame.step.work is Work.TRAVERSAL for frame in machine.ledger.frames):
        return True
    keys = [node[1] for node in body.find("index")]
    keys += [node[0] for node in body.find("compare") if node.text.endswith("in")]
    for call in body.find("call"):
        if call[0].kind in ("name", "attribute") and isinstance(machine.peek(call[0]), Function):
            keys += call.children[1:]
    return any(key.kind == "name" and key.text in target.names for key in keys)


def _resumed_from(loop: Node) -> Node | None:
    """The pointer, if a loop starts where its last run stopped: `for j in range(p, n): p = j`."""
    target, source, body = loop.children
    if len(source.children) == 3 and len(names := source[1].find("name")) == 1 and body.find("break"):
        moved = any(t == names[0] and (target in v.subtree or t in v.subtree) for t, v in assignments(body))
        return names[0] if moved else None
    return None


def _stops_at_root(target: Node, body: Node) -> bool:
    """`if i * i > n: break`."""
    return any(
        leaves_loop(branch[1]) and branch[0].text in (">", ">=") and worklists.is_squared(target, branch[0])
        for branch in body.children
        if branch.kind == "if"
    )


def _covers_bits(machine: Machine, loop: Node) -> bool:
    """A fixed loop over a word's bits or digits, or of bisections, stands for the log of the largest input."""
    target, source, body = loop.children
    ranges = [call for call in source.find("call") if callee(call) == "range"]
    bounds = [machine.peek(bound).literal for call in ranges[:1] for bound in call.children[1:]]
    if None in bounds or not any(bound in _WORD_WIDTHS for bound in bounds):
        return False
    bisects = any(t.kind == v.kind == "name" and scales(t, sources(v, body)[-1]) for t, v in assignments(body))
    return bisects or any(shift.names & target.names for shift in exponents(body))


def _counts_masks(machine: Machine, loop: Node) -> bool:
    """Whether a counter runs up to a fixed or tabulated power of two and is read bit by bit, as a subset is."""
    target, source, body = loop.children
    bit_tests = [node for node in body.find("binary") if node.text == "&" and target in arithmetic(node)]
    for bound in source.children[1:3]:
        if bound.kind == "index" and any(bound[0] == row[0] for test in bit_tests for row in test.find("index")):
            return True
        limit = machine.peek(bound).literal or 0
        if limit >= LARGE and math.log2(limit).is_integer() and any(map(exponents, bit_tests)):
            return True
    return False


def _purpose(machine: Machine, loop: Node, iterable: Value, trips: Growth) -> Work:
    """What a loop is for. This names the strategy and never changes the cost."""
    target, source, body = loop.children
    if trips.exponentials or any(callee(call) in _COMBINATORS for call in source.find("call")):
        return Work.ENUMERATION
    if trips.degree == 0.5:
        return Work.SQUARE_ROOT
    writes = list(assignments(body))
    if any(
        t.kind == "index"
        and v.kind != "index"
        and any(root(n) == root(t) and n not in t.subtree for n in v.find("index"))
        for t, v in writes
    ):
        return Work.TABLE
    if machine.total < N:
        return Work.LOOP
    if iterable.inner or any(n[0].kind == "index" and n[1].names & target.names for n in body.find("index")):
        return Work.GRID
    if body.kind == "emit" and not body.names & target.names:
        return Work.GRID
    restarted = [t for t, v in writes if t in v.subtree and machine.since(t) == machine.total]
    tested = {name for branch in body.find("if") for name in branch[0].names}
    if restarted and len(writes) == 1 and restarted[0].text not in tested:
        return Work.RESCAN if body.find("if") else Work.RESUM
    counted = callee(source) == "range" and not all(map(is_literal, source.children[1:]))
    outer = {name for frame in machine.ledger.frames if frame.loop.kind == "for" for name in frame.loop[0].names}
    return Work.PAIRS if counted or source.names & outer else Work.RESCAN
