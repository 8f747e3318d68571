"""How many times a `for` loop runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from masc.judge.static import assignment, worklists
from masc.judge.static.growth import LOG, ONE, Growth, N
from masc.judge.static.ledger import Frame, Step, Work
from masc.judge.static.patterns import (
    PUSHES,
    assignments,
    callee,
    is_literal,
    leaves_loop,
    mutations,
    root,
    sources,
)
from masc.judge.static.syntax import Node
from masc.judge.static.values import Function, Kind, Value, number

if TYPE_CHECKING:
    from masc.judge.static.machine import Machine

_WORD_WIDTHS = range(17, 71)


def run(machine: Machine, loop: Node, may_parse: bool = False) -> Value | None:
    """Run the loop. If it may, and does, no more than parse a line of input, return that line."""
    target, source, body = loop.children
    iterable = machine.reader.opened(machine.evaluate(source), machine.total)
    member = iterable.member() if iterable.sized else Value(Kind.OPAQUE, N, inner=True)
    parses = may_parse and iterable.raw and iterable.kind is Kind.LIST and iterable.born >= machine.total
    if source.kind == "name" and any(queue == source for queue, _ in mutations(body, PUSHES)):
        frame = worklists.traversal(machine, loop, source)
    elif _covers_bits(machine, loop):
        member = number(LOG)
        frame = Frame(Step(machine.total * LOG, Work.HALVING, loop.line, "loops over a number's bits"), loop)
    else:
        trips, work = _trips(machine, loop, iterable)
        frame = Frame(Step(machine.total * trips, work, loop.line, f"loops O({trips}) times"), loop)
    doubled = [(machine.peek(node), node) for node in _doubled(body)]
    trips = frame.step.total / machine.total
    with machine.ledger.within(frame, free=parses):
        assignment.bind(machine, target, member)
        machine.repeat(body)
    for before, node in doubled:
        if before.kind is Kind.LIST:
            machine.peek(node).size = trips.exp()
            machine.ledger.charge(trips.exp(), Work.ENUMERATION, node.line, "a list doubles each time round")
    return iterable if parses else None


def _trips(machine: Machine, loop: Node, iterable: Value) -> tuple[Growth, Work]:
    target, source, body = loop.children
    if leaves_loop(body) or worklists.drains_frontier(machine, source):
        return ONE, Work.TRAVERSAL if not leaves_loop(body) else Work.LOOP
    counted = callee(source) in ("range", "xrange")
    if counted and body.kind == "block" and machine.reader.repeats_tests(source, body, machine.total):
        return ONE, Work.LOOP
    enclosing = [frame.loop for frame in machine.ledger.frames if frame.loop.kind == "for"]
    if iterable.pooled and any(outer[1] == source for outer in enclosing):
        return iterable.size, Work.PAIRS
    if machine.total >= N and _lists_neighbours(machine, loop):
        return ONE, Work.TRAVERSAL
    trips = machine.extent(iterable) if iterable.sized else N
    if counted and len(source.children) > 1:
        if _is_harmonic(machine, source) and trips >= N:
            return trips / min(machine.total, N) * LOG, Work.SIEVE
        if _resumes(loop) is not None:
            pointer = source[1].find("name")[0]
            return max(machine.since(pointer) * trips / machine.total, ONE), Work.POINTERS
    if _stops_at_root(target, body):
        trips = trips.power(0.5)
    return trips, _purpose(machine, loop, iterable, trips)


def _lists_neighbours(machine: Machine, loop: Node) -> bool:
    """Whether a row of the input is a node's neighbours: each is then looked up or visited in turn."""
    target, source, body = loop.children
    while callee(source) in ("sorted", "reversed", "enumerate", "list", "items", "values", "keys"):
        source = source[1] if len(source.children) > 1 else source[0].children[0] if source[0].children else source[0]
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


def _is_harmonic(machine: Machine, source: Node) -> bool:
    """`range(i, n, i)` or `range(n // i)`, where an outer loop steps `i`: n/1 + n/2 + ... is n log n."""
    bounds = source.children[1:]
    divisors = [node[1] for bound in bounds[:2] for node in bound.find("binary") if node.text == "//"]
    counters = {
        name
        for frame in machine.ledger.frames
        if frame.loop.children and frame.step.total > ONE
        for name in frame.loop[0].names
        if frame.loop.kind == "for" or any(target.text == name for target, _ in assignments(frame.loop))
    }
    return any(step.names & counters and machine.peek(step).size > ONE for step in (*bounds[2:], *divisors))


def _resumes(loop: Node) -> Node | None:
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
    """A loop over a word's bit positions stands for the logarithm of the largest input."""
    target, source, body = loop.children
    ranges = [call for call in source.find("call") if callee(call) == "range"]
    shifts = any(n.text in ("<<", ">>", "**") and n[1].names & target.names for n in body.find("binary"))
    if not (ranges and shifts):
        return False
    bounds = [machine.peek(bound).literal for bound in ranges[0].children[1:]]
    return None not in bounds and any(bound in _WORD_WIDTHS for bound in bounds)


def _doubled(body: Node) -> list[Node]:
    """Lists that each run of `body` refills with two or more entries for each one they had."""

    def passes(node: Node, name: Node) -> int:
        loops = [loop for loop in node.find("for") if name in loop[1].subtree]
        mapped = [call for call in node.find("call") if callee(call) == "map" and name in call.children]
        return sum(1 + bool(loop[2].find("for")) for loop in loops) + len(mapped)

    found = []
    for target, value in assignments(body):
        if target.kind != "name":
            continue
        kept = value.kind == "binary" and value.text == "+" and target in value.children
        refills = [loop for loop in body.find("for") if loop[1] == target and value.kind == "name"]
        pushes = [[call for into, call in mutations(loop, PUSHES) if into == value] for loop in refills]
        if any(worklists.multiplies(loop[2], calls) for loop, calls in zip(refills, pushes, strict=True)):
            found.append(target)
        elif value.kind in ("comprehension", "binary", "list"):
            nested = value.kind == "comprehension" and len(value.find("for")) > 1 and value[0][2].kind == "for"
            count = max(passes(source, target) for source in sources(value, body) if source.kind != "call")
            if count + kept > 1 or (count and nested):
                found.append(target)
    for container, call in mutations(body, frozenset({"append", "extend"})):
        repeats = any(
            container in loop[1].subtree and leaves_loop(loop[2]) is None and call in loop[2].children
            for loop in body.find("for")
        )
        if container.kind == "name" and (repeats or (callee(call) == "extend" and passes(call, container))):
            found.append(container)
    restarted = {t for t, v in assignments(body) if v.kind == "list" and t not in v.subtree}
    return [node for node in found if node not in restarted]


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
        return Work.COPY
    restarted = [t for t, v in writes if t in v.subtree and machine.since(t) == machine.total]
    tested = {name for branch in body.find("if") for name in branch[0].names}
    if restarted and len(writes) == 1 and restarted[0].text not in tested:
        return Work.RESCAN if body.find("if") else Work.RESUM
    counted = callee(source) == "range" and not all(map(is_literal, source.children[1:]))
    outer = {name for frame in machine.ledger.frames if frame.loop.kind == "for" for name in frame.loop[0].names}
    return Work.PAIRS if counted or source.names & outer else Work.RESCAN


_COMBINATORS = ("combinations", "combinations_with_replacement", "permutations", "product")
