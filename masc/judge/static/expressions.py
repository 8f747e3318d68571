"""The value of an expression."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from masc.judge.static import assignment, calls, for_loops, methods, objects, operators
from masc.judge.static.growth import ONE, N
from masc.judge.static.ledger import Work
from masc.judge.static.patterns import is_empty
from masc.judge.static.syntax import Node
from masc.judge.static.values import (
    Function,
    Instance,
    Kind,
    LibraryName,
    Scope,
    Value,
    constant,
    join,
    join_all,
    number,
    record,
)

if TYPE_CHECKING:
    from masc.judge.static.machine import Machine

_CONTAINERS = {"list": Kind.LIST, "tuple": Kind.LIST, "set": Kind.SET, "dict": Kind.DICT}
_ALPHABETS = frozenset({"ascii_lowercase", "ascii_uppercase", "ascii_letters", "digits", "punctuation"})


def evaluate(machine: Machine, node: Node) -> Value:
    match node.kind:
        case "name":
            return _name(machine, node)
        case "number":
            return _number(node.text)
        case "string":
            if not node.children:
                return Value(Kind.STRING, letter=True, text=node.text)
            return operators.interpolate(machine, node, [machine.evaluate(hole) for hole in node.children])
        case "binary":
            return operators.combine(machine, node, machine.evaluate(node[0]), machine.evaluate(node[1]))
        case "unary":
            value = machine.evaluate(node[0])
            if node.text == "-" and value.literal is not None:
                return constant(-value.literal)
            return number(ONE if node.text == "not" else value.size)
        case "compare":
            return operators.compare(machine, node)
        case "logic" | "choice":
            values = [machine.evaluate(part) for part in node.children]
            return join(values[-2], values[-1])
        case "call":
            return calls.evaluate(machine, node)
        case "attribute":
            return attribute(machine, machine.evaluate(node[0]), node)
        case "index":
            return _index(machine, node)
        case "slice":
            return operators.take_slice(machine, node)
        case "list" | "tuple" | "set" | "dict":
            return _display(machine, node)
        case "comprehension":
            return _comprehension(machine, node)
        case "assign":
            return assignment.assign(machine, *node.children)
        case "def":
            return Function(Kind.CALLABLE, born=machine.total, definition=node, scope=machine.scope)
        case "yield" if machine.stack:
            emit(machine, machine.stack[-1].yielded, node[0])
        case "star":
            return machine.reader.opened(machine.evaluate(node[0]), machine.total)
        case "keyword":
            return machine.evaluate(node[0])
        case "block":
            machine.execute(node)
    return Value(Kind.NOTHING)


def emit(machine: Machine, container: Value, node: Node) -> None:
    """Add one element, or with a star every element, to a container under construction."""
    value = machine.evaluate(node)
    if node.kind == "star":
        value.pooled |= container.kind is Kind.DICT and value.kind is Kind.OPAQUE and value.inner  # a record
        operators.extend(machine, container, value, node.line)
    elif container.kind is Kind.DICT and len(value.parts) == 2:
        container.hold(value.parts[1])
        assignment.add_key(machine, container, value.parts[0])
    else:
        container.hold(value)
        machine.grow(container)


def _name(machine: Machine, node: Node) -> Value:
    binding = machine.scope.lookup(node.text)
    value = _resolve(binding.value if binding else LibraryName(Kind.CALLABLE, name=node.text))
    if node in machine.upcoming and is_empty(machine.upcoming[node]) and value.born < machine.total:
        # A buffer that is about to be emptied: filling it has paid for this last look.
        return replace(value, pooled=True, inner=True)
    return value


def _number(text: str) -> Value:
    try:
        return constant(float(int(text, 0) if text[:2].lower() in ("0x", "0b", "0o") else text))
    except (ValueError, OverflowError):  # imaginary, or beyond a float
        return number(N)


def _resolve(value: Value) -> Value:
    if isinstance(value, LibraryName) and value.receiver is None:
        last = value.name.rpartition(".")[2]
        if last in _ALPHABETS:
            return Value(Kind.STRING)
        if last in ("inf", "maxsize", "pi", "e"):
            return number(N if last in ("inf", "maxsize") else ONE)
    return value


def attribute(machine: Machine, owner: Value, node: Node) -> Value:
    name = node.text
    if isinstance(owner, Instance):
        return objects.attribute(machine, owner, node)
    if isinstance(owner, LibraryName) and owner.receiver is None:
        return _resolve(replace(owner, name=f"{owner.name}.{name}"))
    if name in methods.METHODS:
        return LibraryName(Kind.CALLABLE, name=name, receiver=owner)
    return Value(Kind.OPAQUE, N, inner=True)  # a field of a linked node


def _index(machine: Machine, node: Node) -> Value:
    container, key = machine.evaluate(node[0]), machine.evaluate(node[1])
    if found := objects.special(machine, container, "__getitem__", node, key):
        return found
    if key.literal is not None and -len(container.parts) <= key.literal < len(container.parts):
        return container.parts[int(key.literal)]
    if container.kind is Kind.DICT and container.item and container.item.born > container.born:
        assignment.add_key(machine, container, key)  # a defaultdict makes the row it is asked for
    if container.inner and container.born == ONE and key.text and container.kind in (Kind.OPAQUE, Kind.DICT):
        container.pooled = True  # read by name, so a record
    if container.kind is Kind.OPAQUE and container.inner and key.literal is not None:
        container.pooled |= not machine.reader.has_grid  # read by position, so a record and not a row
    return container.element() if container.sized else Value(Kind.OPAQUE, N, inner=True)


def _display(machine: Machine, node: Node) -> Value:
    kind = _CONTAINERS[node.kind]
    if kind is Kind.LIST and not any(part.kind == "star" for part in node.children):
        return replace(record(*map(machine.evaluate, node.children)), born=machine.total, frozen=node.kind == "tuple")
    if kind is Kind.LIST:
        values = [(part.kind == "star", machine.evaluate(part)) for part in node.children]
        spread = [value for starred, value in values if starred]
        item = join_all(value.member() if starred else value for starred, value in values)
        result = machine.make(kind, max(map(machine.extent, spread)), item)
        if all(map(machine.is_being_read, spread)):
            return replace(spread[0], item=item)
        result.copy_of = spread[0]
        if len(values) > 1:
            machine.extend_copy(result, node)
        machine.ledger.charge(result.size, Work.COPY, node.line, "copies a sequence")
        return result
    result = machine.make(kind)
    for part in node.children:
        emit(machine, result, part)
        if part.kind == "star" and len(node.children) > 1:
            result.copy_of = machine.peek(part)
            machine.extend_copy(result, node)
    return result


def _comprehension(machine: Machine, node: Node) -> Value:
    result = machine.make(_CONTAINERS[node.text])
    machine.outputs.append(result)
    loop = node[0]
    with machine.inside(Scope(machine.scope)):
        source = result.copy_of = for_loops.run(machine, loop)
    machine.outputs.pop()
    if for_loops.only_parses(machine, loop, source) and result.kind is Kind.LIST:
        result.raw, result.pooled, result.size = True, source.pooled, source.size
    return result
