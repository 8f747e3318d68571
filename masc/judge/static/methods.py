"""The cost and result of the methods of strings and containers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from masc.judge.static import assignment, library, operators
from masc.judge.static.growth import LOG, ONE, N
from masc.judge.static.ledger import Work
from masc.judge.static.values import Kind, Value, join, number, record

if TYPE_CHECKING:
    from masc.judge.static.calls import Call
    from masc.judge.static.machine import Machine

Method = Callable[["Machine", str, Value, "Call"], Value]
METHODS: dict[str, Method] = {}


def _method(names: str) -> Callable[[Method], Method]:
    def register(method: Method) -> Method:
        METHODS.update(dict.fromkeys(names.split(), method))
        return method

    return register


@_method("append appendleft add put insert")
def _push(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    if owner.kind is Kind.OPAQUE and name == "add" and not owner.inner:
        owner.item, owner.kind = owner.element(), Kind.SET
    if owner.kind in (Kind.LIST, Kind.SET):
        owner.hold(call[1] if name == "insert" else call[0])
        machine.grow(owner)
    if name == "insert" and owner.sized:
        machine.ledger.charge(owner.size, Work.SHIFT, call.node.line, "insert shifts the rest of a list")
    return Value(Kind.NOTHING)


@_method("extend extendleft update subtract")
def _extend(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    if owner.sized:
        operators.extend(machine, owner, call[0], call.node.line)
    return Value(Kind.NOTHING)


@_method("pop popleft popitem get_nowait")
def _pop(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    from_end = not call.arguments or (call[0].literal or 0) < 0
    if name == "pop" and not from_end and len(call.arguments) == 1 and owner.kind in (Kind.LIST, Kind.OPAQUE):
        machine.ledger.charge(machine.extent(owner), Work.SHIFT, call.node.line, "pop shifts the rest of a list")
    return record(owner.member(), owner.element()) if name == "popitem" else owner.element()


@_method("count index find rfind rindex remove")
def _search(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    if owner.kind in (Kind.LIST, Kind.STRING, Kind.OPAQUE):
        size = owner.size if owner.kind is Kind.LIST else owner.text_size
        machine.ledger.charge(size, Work.SEARCH, call.node.line, f"{name} searches a sequence")
    return number(owner.size)


@_method("get setdefault")
def _get(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    if owner.kind is Kind.OPAQUE and not owner.inner:
        owner.key = owner.item = owner.element()
        owner.kind = Kind.DICT
    if name == "setdefault" and owner.kind is Kind.DICT:
        owner.hold(call[1])
        assignment.add_key(machine, owner, call[0])
    found = join(owner.element(), call[1])
    return replace(number(N), pooled=True) if found.kind is Kind.NUMBER else found


@_method("keys values items elements")
def _view(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    item = {"values": owner.element(), "items": record(owner.member(), owner.element())}.get(name, owner.member())
    size = N if name == "elements" else owner.size
    return replace(machine.make(Kind.SET if name == "keys" else Kind.LIST, size, item), pooled=owner.pooled)


@_method("sort most_common")
def _sort(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    size = machine.extent(owner)
    kept = min(size, call[0].size) if name == "most_common" and call.arguments else size
    library.apply_key(machine, call, owner)
    machine.ledger.charge(size * (LOG if owner.pooled else kept.log()), Work.SORT, call.node.line, "sorts")
    return machine.make(Kind.LIST, kept, record(owner.member(), owner.element()))


@_method("copy reverse union intersection difference symmetric_difference issubset issuperset isdisjoint")
def _copy(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    size = max(machine.extent(owner), machine.extent(call[0]))
    machine.ledger.charge(size, Work.COPY, call.node.line, f"{name} goes through a container")
    return replace(machine.make(owner.kind, size, owner.element()), key=owner.key)


@_method("clear discard rotate move_to_end empty qsize start close flush startswith endswith")
def _quick(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    if name.endswith("with"):
        size = min(owner.text_size, call[0].text_size)
        machine.ledger.charge(size, Work.SEARCH, call.node.line, "compares a prefix or suffix")
    return number(owner.size if name == "qsize" else ONE)


@_method("strip rstrip lstrip decode encode")
def _trim(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    return replace(owner, kind=Kind.STRING, item=None) if owner.kind is Kind.OPAQUE else owner


@_method(
    "lower upper swapcase title capitalize casefold replace translate zfill ljust rjust center "
    "removeprefix removesuffix isdigit isalpha isalnum islower isupper isspace isnumeric isdecimal"
)
def _transform(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    machine.ledger.charge(owner.text_size, Work.AGGREGATE, call.node.line, f"{name} goes through a string")
    if name.startswith("is"):
        return number()
    return Value(Kind.STRING, owner.size, born=machine.total, letter=owner.letter, inner=owner.inner)


@_method("format")
def _format(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    return machine.make(Kind.STRING, max((a.text_size for a in call.arguments if a.kind is Kind.STRING), default=ONE))


@_method("split rsplit splitlines partition rpartition")
def _split(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    if not (owner.raw and owner.born >= machine.total):
        machine.ledger.charge(owner.text_size, Work.LOOP, call.node.line, "splits a string")
    return machine.reader.tokens(owner, machine.total)


@_method("join")
def _join(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    size = machine.extent(call[0]) if call[0].sized else ONE
    machine.ledger.charge(size, Work.LOOP, call.node.line, "joins strings")
    return machine.make(Kind.STRING, size)


@_method("bit_length bit_count")
def _bits(machine: Machine, name: str, owner: Value, call: Call) -> Value:
    return number(owner.size.log())
