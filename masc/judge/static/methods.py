"""The cost and result of the methods of strings and containers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from masc.judge.static import assignment, iterables, operators
from masc.judge.static.growth import LOG, ONE, N
from masc.judge.static.ledger import Work
from masc.judge.static.rules import RuleTable
from masc.judge.static.values import Kind, Value, join, number, record

if TYPE_CHECKING:
    from masc.judge.static.calls import CallSite
    from masc.judge.static.machine import Machine

METHODS: RuleTable[Callable[[Machine, str, Value, CallSite], Value]] = RuleTable()


@METHODS.register("append appendleft add put insert")
def _push(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    if owner.kind is Kind.OPAQUE and name == "add" and not owner.inner:
        owner.item, owner.kind = owner.element(), Kind.SET
    if owner.kind in (Kind.LIST, Kind.SET):
        owner.hold(call[1] if name == "insert" else call[0])
        if id(call.node) not in machine.facts.balanced:
            machine.grow(owner)
            machine.extend_copy(owner, call.node)
    if owner.ranked:
        machine.ledger.charge(owner.size.log(), Work.HEAP, call.node.line, "keeps a heap in order")
    if name == "insert" and owner.sized:
        machine.ledger.charge(owner.size, Work.SHIFT, call.node.line, "insert shifts the rest of a list")
    return Value(Kind.NOTHING)


@METHODS.register("extend extendleft update subtract")
def _extend(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    if owner.sized:
        operators.extend(machine, owner, call[0], call.node.line)
    return Value(Kind.NOTHING)


@METHODS.register("pop popleft popitem get_nowait")
def _pop(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    from_end = not call.arguments or (call[0].literal or 0) < 0
    if name == "pop" and not from_end and len(call.arguments) == 1 and owner.kind in (Kind.LIST, Kind.OPAQUE):
        machine.ledger.charge(machine.extent(owner), Work.SHIFT, call.node.line, "pop shifts the rest of a list")
    return record(owner.member(), owner.element()) if name == "popitem" else owner.element()


@METHODS.register("count index find rfind rindex remove")
def _search(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    if owner.kind in (Kind.LIST, Kind.STRING, Kind.OPAQUE):
        size = operators.search_cost(machine, owner)
        machine.ledger.charge(size, Work.SEARCH, call.node.line, f"{name} searches a sequence")
    return number(owner.size)


@METHODS.register("get setdefault")
def _get(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    if owner.kind is Kind.OPAQUE and not owner.inner:
        owner.key = owner.item = owner.element()
        owner.kind = Kind.DICT
    if name == "setdefault" and owner.kind is Kind.DICT:
        owner.hold(call[1])
        assignment.add_key(machine, owner, call[0])
    found = join(owner.element(), call[1])
    return replace(number(N), pooled=True) if found.kind is Kind.NUMBER else found


@METHODS.register("keys values items elements")
def _view(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    item = {"values": owner.element(), "items": record(owner.member(), owner.element())}.get(name, owner.member())
    size = N if name == "elements" else owner.size
    return replace(machine.make(Kind.SET if name == "keys" else Kind.LIST, size, item), pooled=owner.pooled)


@METHODS.register("sort most_common")
def _sort(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    size = machine.extent(owner)
    kept = min(size, call[0].size) if name == "most_common" and call.arguments else size
    iterables.apply_key(machine, call, owner)
    machine.ledger.charge(size * (LOG if owner.pooled else kept.log()), Work.SORT, call.node.line, "sorts")
    return machine.make(Kind.LIST, kept, record(owner.member(), owner.element()))


@METHODS.register("copy reverse union intersection difference symmetric_difference issubset issuperset isdisjoint")
def _copy(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    size = max(machine.extent(owner), machine.extent(call[0]))
    machine.ledger.charge(size, Work.COPY, call.node.line, f"{name} goes through a container")
    result = replace(machine.make(owner.kind, size, owner.element()), key=owner.key, copy_of=owner)
    if name == "union":
        machine.extend_copy(result, call.node)
    return result


@METHODS.register("clear discard rotate move_to_end empty qsize start close flush startswith endswith")
def _quick(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    if name.endswith("with"):
        size = min(owner.text_size, call[0].text_size)
        machine.ledger.charge(size, Work.SEARCH, call.node.line, "compares a prefix or suffix")
    return number(owner.size if name == "qsize" else ONE)


@METHODS.register("strip rstrip lstrip decode encode")
def _trim(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    return replace(owner, kind=Kind.STRING, item=None) if owner.kind is Kind.OPAQUE else owner


@METHODS.register(
    "lower upper swapcase title capitalize casefold replace translate zfill ljust rjust center "
    "removeprefix removesuffix isdigit isalpha isalnum islower isupper isspace isnumeric isdecimal"
)
def _transform(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    machine.ledger.charge(owner.text_size, Work.AGGREGATE, call.node.line, f"{name} goes through a string")
    if name.startswith("is"):
        return number()
    return Value(
        Kind.STRING,
        owner.size,
        born=machine.total,
        letter=owner.letter,
        inner=owner.inner,
        pooled=owner.pooled or (owner.kind is Kind.OPAQUE and owner.inner),
    )


@METHODS.register("format")
def _format(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    return operators.interpolate(machine, call.node, call.arguments)


@METHODS.register("split rsplit splitlines partition rpartition")
def _split(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    if not machine.is_being_read(owner):
        machine.ledger.charge(owner.text_size, Work.LOOP, call.node.line, "splits a string")
    return machine.reader.tokens(owner, machine.total)


@METHODS.register("join")
def _join(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    size = machine.extent(call[0]) if call[0].sized else ONE
    if (longest := call[0].member().text_size) > LOG:
        size = max(size, longest)
    machine.ledger.charge(size, Work.LOOP, call.node.line, "joins strings")
    return machine.make(Kind.STRING, size)


@METHODS.register("bit_length bit_count")
def _bits(machine: Machine, name: str, owner: Value, call: CallSite) -> Value:
    return number(owner.size.log())
