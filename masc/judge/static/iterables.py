"""The cost and result of library functions that build or go through collections."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from masc.judge.static import calls, spans
from masc.judge.static.growth import EXPONENTIAL, LOG, ONE, N
from masc.judge.static.ledger import CostFrame, Step, Work
from masc.judge.static.patterns import callee
from masc.judge.static.rules import RuleTable
from masc.judge.static.syntax import EMPTY
from masc.judge.static.values import Kind, LibraryName, Value, join, join_all, number, record

if TYPE_CHECKING:
    from masc.judge.static.calls import CallSite
    from masc.judge.static.machine import Machine

FUNCTIONS: RuleTable[Callable[[Machine, str, CallSite], Value]] = RuleTable()


@FUNCTIONS.register("range xrange")
def _range(machine: Machine, name: str, call: CallSite) -> Value:
    bounds = call.node.children[1:]
    largest = max(call[0].size, call[1].size)
    size = max(machine.extent(call[0]), machine.extent(call[1]))
    if size > ONE and len(bounds) == len(call.arguments) and callee(call.node) != "map":
        start, stop = (EMPTY, *bounds)[-2:] if len(bounds) < 3 else bounds[:2]
        if len(bounds) == 3 and bounds[2].kind == "unary":
            start, stop = stop, start
        size = min(size, spans.distance(machine, start, stop))
        size = spans.shared_out(machine, size, *bounds[2:], *spans.divisors_in(start, stop))
    return machine.make(Kind.RANGE, size, number(largest))


@FUNCTIONS.register("list tuple deque set frozenset bytearray array copy deepcopy Counter dict OrderedDict fromkeys")
def _collect(machine: Machine, name: str, call: CallSite) -> Value:
    source = call[1] if name == "array" and call[0].letter else call[0]
    source = machine.reader.opened(source, machine.total)
    kind = {"set": Kind.SET, "frozenset": Kind.SET, "copy": source.kind, "deepcopy": source.kind}.get(name, Kind.LIST)
    if name in ("Counter", "dict", "OrderedDict", "fromkeys"):
        kind = Kind.DICT
    source.pooled |= name == "dict" and source.kind is Kind.OPAQUE and source.inner  # a record
    if name == "bytearray" and source.kind is Kind.NUMBER:
        source = machine.make(Kind.LIST, source.size, number())
    result = machine.make(kind, machine.extent(source) if source.sized else ONE)
    result.frozen = name in ("tuple", "frozenset")
    if source.sized:
        result.copy_of = source
        member = source.member()
        result.item, result.key = (source.element() if source.kind is kind else member), source.key
        if kind is Kind.DICT and source.kind is not kind:
            result.key, result.item = member.parts if len(member.parts) == 2 else (member, call[1])
    if kind is Kind.LIST and machine.is_being_read(source):
        return replace(result, size=source.size, raw=True, pooled=source.pooled)
    nested = name == "deepcopy" and source.element().kind is Kind.LIST
    cost = result.size * (machine.extent(source.element()) if nested else ONE)
    work = Work.HASH if kind in (Kind.SET, Kind.DICT) else Work.COPY
    machine.ledger.charge(cost, machine.pass_over(source, work), call.node.line, f"{name} goes through its argument")
    if name == "Counter":
        result.item = replace(number(N), pooled=True)
    if work is Work.HASH and result.member().letter:
        result.size = ONE
    return result


@FUNCTIONS.register("defaultdict")
def _default_dictionary(machine: Machine, name: str, call: CallSite) -> Value:
    result = machine.make(Kind.DICT)
    if call[0].kind is Kind.CALLABLE:
        with machine.ledger.muted(), machine.ledger.within(CostFrame(Step(machine.total * N, Work.HASH, 0, ""))):
            result.hold(calls.apply(machine, call[0], calls.CallSite(call.node, [])))
    return result


@FUNCTIONS.register("Queue LifoQueue PriorityQueue SimpleQueue")
def _queue(machine: Machine, name: str, call: CallSite) -> Value:
    return replace(machine.make(Kind.LIST), ranked=name == "PriorityQueue")


def _each(machine: Machine, function: Value, call: CallSite, *sequences: Value, free: bool = False) -> Value:
    """Apply a function to each member of some sequences, and return what it gives."""
    trips = min(map(machine.extent, sequences))
    step = Step(machine.total * trips, Work.LOOP, call.node.line, f"calls a function O({trips}) times")
    with machine.ledger.within(CostFrame(step), free):
        return calls.apply(machine, function, calls.CallSite(call.node, [s.member() for s in sequences]))


def apply_key(machine: Machine, call: CallSite, sequence: Value) -> None:
    if "key" in call.keywords:
        _each(machine, call.keywords["key"], call, sequence)


@FUNCTIONS.register("map starmap filter filterfalse takewhile dropwhile")
def _map(machine: Machine, name: str, call: CallSite) -> Value:
    sequences = [machine.reader.opened(s, machine.total) for s in call.arguments[1:]]
    source = sequences[0] if sequences else call[1]
    parses = name == "map" and machine.is_being_read(source)
    item = _each(machine, call[0], call, source, *sequences[1:], free=parses)
    result = machine.make(Kind.LIST, source.size if parses else machine.extent(source))
    result.hold(item if name.endswith("map") else source.member())
    return replace(result, raw=parses, pooled=parses and source.pooled, copy_of=source)


@FUNCTIONS.register("reduce")
def _reduce(machine: Machine, name: str, call: CallSite) -> Value:
    return join(_each(machine, call[0], call, call[1], call[1]), call[2])


@FUNCTIONS.register("sum min max any all prod fsum mean median gcd lcm")
def _aggregate(machine: Machine, name: str, call: CallSite) -> Value:
    if len(call.arguments) > 1 and name != "sum":
        smallest = min(call.arguments, key=lambda value: value.size)
        chosen = smallest if name in ("min", "gcd") and smallest.kind <= Kind.OPAQUE else join_all(call.arguments)
        return number(chosen.size) if chosen.kind is Kind.NUMBER else chosen
    source = call[0]
    size = machine.extent(source) if source.sized else ONE
    apply_key(machine, call, source)
    if name == "sum" and call[1].kind is Kind.LIST:
        joined = size * machine.extent(source.member())
        machine.ledger.charge(size * joined, Work.COPY, call.node.line, "sum copies the list at each step")
        return machine.make(Kind.LIST, joined, source.member().member())
    machine.ledger.charge(
        size, machine.pass_over(source, Work.AGGREGATE), call.node.line, f"{name} goes through its argument"
    )
    if name in ("min", "max"):
        return replace(source.member(), pooled=False, literal=None)
    return number(ONE if name in ("any", "all") else max(min(size, N), source.member().size))


@FUNCTIONS.register("sorted nlargest nsmallest")
def _sort(machine: Machine, name: str, call: CallSite) -> Value:
    source = call[0] if name == "sorted" else call[1]
    size = machine.extent(source)
    kept = size if name == "sorted" else min(size, call[0].size)
    apply_key(machine, call, source)
    cost = size * (LOG if source.pooled else kept.log())
    machine.ledger.charge(cost, Work.SORT if name == "sorted" else Work.HEAP, call.node.line, "sorts")
    return machine.make(Kind.LIST, kept, source.member())


@FUNCTIONS.register("reversed iter cycle islice")
def _view(machine: Machine, name: str, call: CallSite) -> Value:
    source = call[0]
    if not source.sized:
        return source
    view = machine.make(Kind.LIST, source.size, source.member())
    return replace(view, pooled=source.pooled, raw=source.raw, lazy=name == "iter")


@FUNCTIONS.register("next choice")
def _next(machine: Machine, name: str, call: CallSite) -> Value:
    return machine.reader.line(machine.total) if isinstance(call[0], LibraryName) else call[0].member()


@FUNCTIONS.register("enumerate zip zip_longest pairwise groupby")
def _pair_up(machine: Machine, name: str, call: CallSite) -> Value:
    sources = [machine.reader.opened(s, machine.total) for s in call.arguments]
    sources = sources if name.startswith("zip") else sources[:1]
    size = (min if name == "zip" else max)(map(machine.extent, sources), default=ONE)
    members = [source.member() for source in sources]
    if name == "enumerate":
        members.insert(0, number(size))
    elif name == "pairwise":
        members *= 2
    elif name == "groupby":
        members.append(replace(machine.make(Kind.LIST, size, call[0].member()), pooled=True))
    return replace(machine.make(Kind.LIST, size, record(*members)), copy_of=call[0])


@FUNCTIONS.register("accumulate chain merge from_iterable shuffle sample")
def _sweep(machine: Machine, name: str, call: CallSite) -> Value:
    source = join_all(value for value in call.arguments if value.sized)
    size, item = machine.extent(source), source.member()
    if name == "from_iterable":
        size, item = size * (ONE if item.pooled else item.size), item.member()
    machine.ledger.charge(size, Work.AGGREGATE, call.node.line, f"{name} goes through its argument")
    return machine.make(Kind.LIST, size, item)


@FUNCTIONS.register("count repeat")
def _endless(machine: Machine, name: str, call: CallSite) -> Value:
    return machine.make(Kind.RANGE, call[1].size if len(call.arguments) > 1 and name == "repeat" else N, number(N))


@FUNCTIONS.register("combinations combinations_with_replacement permutations product")
def _enumerate_choices(machine: Machine, name: str, call: CallSite) -> Value:
    pool, length = call[0].size, call.keywords.get("repeat" if name == "product" else "r")
    if name == "product":
        pool = ONE
        for factor in call.arguments:
            pool *= factor.size
        if (call.node.children[-1:] or [EMPTY])[0].kind == "star":
            length = number(machine.peek(call.node[-1]).size)
        length = length or replace(number(), literal=1)
    elif length is None:
        length = call[1] if len(call.arguments) > 1 else number(pool)
    if length.literal is not None and length.size == ONE:
        count = pool.power(length.literal)
    elif pool == ONE and (name != "product" or length.size == ONE):
        count = ONE
    else:
        count = EXPONENTIAL
    machine.ledger.charge(count, Work.ENUMERATION, call.node.line, f"{name} lists every choice")
    return machine.make(Kind.LIST, count, machine.make(Kind.LIST, length.size, call[0].member()))


@FUNCTIONS.register("heappush heappop heapreplace heappushpop heapify")
def _heap(machine: Machine, name: str, call: CallSite) -> Value:
    heap = call[0]
    if name == "heappush" and heap.kind is Kind.LIST:
        heap.hold(call[1])
        if id(call.node) not in machine.facts.balanced:
            machine.grow(heap)
    cost = heap.size if name == "heapify" else heap.size.log()
    machine.ledger.charge(cost, Work.HEAP, call.node.line, "keeps a heap in order")
    return heap.element()


@FUNCTIONS.register("bisect bisect_left bisect_right insort insort_left insort_right")
def _bisect(machine: Machine, name: str, call: CallSite) -> Value:
    if name.startswith("insort"):
        return calls.apply(machine, LibraryName(Kind.CALLABLE, name="insert", receiver=call[0]), call)
    machine.ledger.charge(call[0].size.log(), Work.BINARY_SEARCH, call.node.line, "bisects a list")
    return number(call[0].size)
