"""Assignment, and how a variable that is updated in a loop grows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from masc.judge.static import objects, operators
from masc.judge.static.growth import LOG, ONE, N
from masc.judge.static.ledger import Work
from masc.judge.static.patterns import callee, is_literal, terms
from masc.judge.static.syntax import EMPTY, Node
from masc.judge.static.values import Binding, Instance, Kind, Value, join

if TYPE_CHECKING:
    from masc.judge.static.machine import Machine


def assign(machine: Machine, target: Node, source: Node) -> Value:
    if callee(source) == "sorted" and _sorts_a_short_line(machine, target, source):
        with machine.ledger.muted():
            value = replace(machine.evaluate(source), size=ONE)
    elif (1, target) in terms(source) and _is_set_once(machine, target, source):
        value = replace(machine.evaluate(source), copy_of=None, extended_at=None)
    elif source.kind == "binary" and source[0] == target and source.text in ("+", "-", "*", "<<"):
        value = _advance(machine, source, in_place=False)
    elif source.kind == "binary" and source.text == "*" and source[1] == target:
        value = _advance(machine, replace(source, children=source.children[::-1]), in_place=False)
    elif (1, target) in terms(source) and source != target:
        value = machine.evaluate(source)
        if value.kind is not Kind.OPAQUE:
            value = replace(value, size=max(value.size, min(machine.total / machine.since(target), N)))
    else:
        value = machine.evaluate(source)
    if target.kind == source.kind == "tuple" and len(target.children) == len(value.parts):
        for part, origin, piece in zip(target.children, source.children, value.parts, strict=False):
            bind(machine, part, piece, advances=part in origin.subtree)
    else:
        bind(machine, target, value, advances=target in source.subtree)
    return value


def _is_set_once(machine: Machine, cell: Node, source: Node) -> bool:
    """Whether one pass over a table adds to each string in it, so that nothing builds up."""
    loop = machine.ledger.frames[-1].loop if machine.total == N else EMPTY
    if cell.kind != "index" or loop.kind != "for" or callee(loop[1]) not in ("range", "enumerate"):
        return False
    alone = all(read == cell for read in source.find("index") if read[0] == cell[0])
    return alone and cell[1] == loop[0].find("name")[0] and machine.peek(cell).kind is Kind.STRING


def _is_line_of_fields(value: Value) -> bool:
    """Words or numbers just read, as opposed to the characters of a string."""
    return value.raw and value.kind is Kind.LIST and value.element().size > ONE


def _sorts_a_short_line(machine: Machine, target: Node, source: Node) -> bool:
    reader = machine.reader
    if not (
        source.children[1:] and _is_line_of_fields(machine.peek(source[1])) and reader.is_short(target, reader.reads)
    ):
        return False
    # Only the smallest or largest of a long line may be read, so positions alone prove nothing.
    return target.kind == "tuple" or reader.is_record(target)


def update(machine: Machine, node: Node) -> None:
    value = _advance(machine, node, in_place=True)
    if node[0].kind == "index" and node.text == "+" and is_literal(node[1]) and not value.sized:
        value = replace(value, pooled=not is_literal(node[0][1]))
    bind(machine, node[0], value, advances=True)


def _advance(machine: Machine, node: Node, in_place: bool) -> Value:
    """The value of `x op y` when it is stored back in `x`, allowing for every earlier repetition."""
    old, added = machine.evaluate(node[0]), machine.evaluate(node[1])
    in_place = in_place and not old.frozen
    repeats = machine.total / machine.since(node[0])
    if node.text == "+" and max(old.kind, added.kind) is Kind.STRING and Kind.NUMBER not in (old.kind, added.kind):
        # CPython extends a string in place when the result replaces its only reference.
        if added.text_size > LOG:
            machine.ledger.charge(added.text_size, Work.COPY, node.line, "appends a string")
        return machine.make(Kind.STRING, max(old.text_size, repeats * added.text_size))
    if in_place and old.kind in (Kind.LIST, Kind.SET) and added.kind is not Kind.NUMBER and node.text in ("+", "|"):
        operators.extend(machine, old, added, node.line)
        return old
    if in_place and old.kind is Kind.OPAQUE and added.kind is Kind.LIST:
        machine.ledger.charge(added.size, Work.COPY, node.line, "extends a list")
        return old
    if in_place and old.kind is Kind.SET and node.text == "-":
        machine.ledger.charge(added.size, Work.AGGREGATE, node.line, "removes a set's members")
        return old
    value = operators.combine(machine, node, old, added)
    if value.kind is Kind.LIST and node.text == "+":
        value.size = max(value.size, repeats * machine.extent(added))
    elif value.kind is Kind.NUMBER and node.text in ("+", "-"):
        value = replace(value, size=max(value.size, min(repeats, N)))
    elif value.kind is Kind.NUMBER and node.text in ("*", "<<") and repeats > ONE:
        value = replace(value, size=max(old.size, added.size, repeats.exp()))
    return replace(value, literal=None) if value.kind is Kind.NUMBER else value


def bind(machine: Machine, target: Node, value: Value, advances: bool = False) -> None:
    """Store a value. With `advances`, the variable moves on from its last value rather than restarting."""
    match target.kind:
        case "name":
            since = machine.since(target) if advances else machine.total
            machine.scope.bind(target.text, Binding(_as_named(machine, target, value), since))
        case "tuple" | "list":
            _unpack(machine, target, value)
        case "attribute":
            owner = machine.evaluate(target[0])
            if isinstance(owner, Instance):
                owner.fields[target.text] = join(owner.fields.get(target.text, value), value)
                if not advances:
                    owner.resets[target.text] = max(owner.resets.get(target.text, ONE), machine.total)
        case "index":
            container, key = machine.evaluate(target[0]), machine.evaluate(target[1])
            objects.special(machine, container, "__setitem__", target, key, value)
            if container.sized and container.kind is not Kind.OPAQUE:
                container.hold(value)
            if container.kind is Kind.DICT:
                add_key(machine, container, key)
        case "slice":
            machine.evaluate(target)
            container = machine.peek(target[0])
            if container.kind is Kind.LIST and value.sized:
                container.size = max(container.size, value.size)


def add_key(machine: Machine, dictionary: Value, key: Value) -> None:
    dictionary.key = join(dictionary.member(), key)
    machine.grow(dictionary)
    if machine.total > ONE:
        machine.ledger.techniques.add(Work.HASH)


def _as_named(machine: Machine, target: Node, value: Value) -> Value:
    if value.raw and value.kind is Kind.LIST:
        if _is_line_of_fields(value) and machine.reader.is_short(target, machine.reader.reads - 1):
            machine.reader.several_counts |= machine.total == ONE
            return replace(value, size=ONE, pooled=False)
        if machine.total == ONE:
            machine.ledger.charge(value.size, Work.LOOP, target.line, "reads a list")
    if value.raw and value.kind is Kind.STRING and machine.reader.is_numeral(target):
        return replace(value, size=LOG)
    if value.inner and value.kind in (Kind.STRING, Kind.OPAQUE) and machine.total == ONE:
        return replace(value, inner=False, pooled=False)  # a word that is picked out once may be the whole input
    return value


def _unpack(machine: Machine, target: Node, value: Value) -> None:
    if value.raw and machine.total == ONE and len(target.children) > 1:
        machine.reader.several_counts = True
    starred = any(part.kind == "star" for part in target.children)
    if value.kind is Kind.OPAQUE and value.inner and not starred:
        value.size = ONE
    for position, part in enumerate(target.children):
        if part.kind == "star":
            if not value.raw:
                machine.ledger.charge(machine.extent(value), Work.COPY, target.line, "copies the rest")
            bind(machine, part[0], machine.make(Kind.LIST, machine.extent(value), value.member()))
        else:
            fits = len(value.parts) == len(target.children)
            bind(machine, part, value.parts[position] if fits else value.member())


def delete(machine: Machine, target: Node) -> None:
    if target.kind in ("index", "slice"):
        container = machine.evaluate(target[0])
        from_end = target[1].kind == "unary" and is_literal(target[1])
        by_position = container.kind is Kind.OPAQUE and (target.kind == "slice" or target[1].kind == "number")
        if (container.kind is Kind.LIST or by_position) and not from_end:
            machine.ledger.charge(container.size, Work.SHIFT, target.line, "del shifts the rest of a list")
