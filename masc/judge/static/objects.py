"""The program's own classes: their fields, and which method a receiver stands for."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from masc.judge.static import calls
from masc.judge.static.growth import N
from masc.judge.static.patterns import assignments
from masc.judge.static.syntax import Node, Unsure
from masc.judge.static.values import Function, Instance, Kind, Scope, Value

if TYPE_CHECKING:
    from masc.judge.static.machine import Machine

_MAX_NAMESAKES = 4
_PROPERTIES = frozenset({"property", "cached_property"})


def define_class(machine: Machine, node: Node) -> None:
    scope, defined = Scope(machine.scope), Instance(Kind.CALLABLE, name=node.text, definition=node)
    for base in reversed(node[1].children):
        if isinstance(parent := machine.peek(base), Instance):
            defined.inherited.update(parent.fields)
    defined.fields.update(defined.inherited)
    with machine.inside(scope):
        for member in node[0].children:
            if not (member.kind == "def" and member[2].attributes & {"setter", "deleter"}):
                machine.execute(member)
    for name, binding in scope.bindings.items():
        defined.fields[name] = value = binding.value
        if isinstance(value, Function) and value.scope is scope:
            defined.fields[name] = as_method(defined, value.definition, machine.scope)
    machine.classes.append(defined)
    machine.define(node.text, defined)


def as_method(owner: Instance, definition: Node, scope: Scope) -> Function:
    return Function(Kind.CALLABLE, definition=definition, scope=scope, owner=owner)


def bound(function: Function, receiver: Instance) -> Function:
    """A function as it is got from an object or its class."""
    decorators = function.definition[2].names
    if function.receiver or not function.owner or "staticmethod" in decorators:
        return function
    if "classmethod" in decorators:
        return replace(function, receiver=replace(receiver, kind=Kind.CALLABLE))
    return replace(function, receiver=receiver) if receiver.kind is Kind.OBJECT else function


def attribute(machine: Machine, owner: Instance, node: Node) -> Value:
    found = owner.fields.get(node.text) or _set_elsewhere(machine, owner, node.text)
    if not isinstance(found, Function):
        return found or machine.attribute(Value(Kind.OPAQUE, N, inner=True), node)
    found, decorators = bound(found, owner), found.definition[2]
    if found.receiver and (decorators.names | decorators.attributes) & _PROPERTIES:
        return calls.apply(machine, found, calls.CallSite(node, []))
    return found


def _set_elsewhere(machine: Machine, owner: Instance, name: str) -> Instance | None:
    """The object in a field that a method which has not been run makes, as in `self.index = Index()`."""
    for method in owner.definition[0].find("def"):
        for target, value in assignments(method) if name in method.attributes else ():
            if (target.kind, target.text, value.kind) == ("attribute", name, "call") and value[0].kind == "name":
                binding = machine.scope.lookup(value[0].text)
                if binding and isinstance(binding.value, Instance):
                    return replace(binding.value, kind=Kind.OBJECT)
    return None


def callees(machine: Machine, node: Node) -> list[Value]:
    """All that the expression before a call's brackets may stand for."""
    if node.kind != "attribute":
        return [machine.evaluate(node)]
    if node[0].kind == "call" and node[0][0] == Node("name", "super"):
        return [_inherited(machine, node.text)]
    receiver = machine.evaluate(node[0])
    if isinstance(receiver, Instance):
        return [attribute(machine, owner, node) for owner in (receiver, *receiver.others)]
    found = machine.attribute(receiver, node)
    return (_namesakes(machine, node) if found.kind is Kind.OPAQUE else []) or [found]


def _inherited(machine: Machine, name: str) -> Value:
    running = next((call.function for call in reversed(machine.stack) if call.function.owner), None)
    if running and running.owner and isinstance(running.receiver, Instance):
        method = running.owner.inherited.get(name)
        if isinstance(method, Function):
            return bound(method, running.receiver)
    return Value(Kind.OPAQUE, N, inner=True)


def _namesakes(machine: Machine, node: Node) -> list[Value]:
    """The program's own methods of this name, for a receiver whose class is not known."""
    found: dict[int, Value] = {}
    running = [call.function.definition for call in machine.stack]
    for owner in machine.classes:
        if isinstance(method := owner.fields.get(node.text), Function):
            if any(method.definition is d for d in running) and not _may_be_absent(node[0], running[-1]):
                continue  # with no base case this is no recursion, but a wrapper that calls what it wraps
            found.setdefault(id(method.definition), bound(method, replace(owner, kind=Kind.OBJECT)))
    if len(found) > _MAX_NAMESAKES:
        raise Unsure(f"{len(found)} classes define {node.text}, and line {node.line} does not show which is meant")
    return list(found.values())


def _may_be_absent(receiver: Node, function: Node) -> bool:
    return any(receiver in guard[0].subtree for guard in function.find("if", "choice", "logic", "for", "while"))


def special(machine: Machine, receiver: Value, name: str, node: Node, *arguments: Value) -> Value | None:
    """Run the method behind an operator, such as `__contains__`, if the receiver's class has it."""
    if isinstance(receiver, Instance) and receiver.kind is Kind.OBJECT:
        method = receiver.fields.get(name)
        if isinstance(method, Function):
            return calls.apply(machine, bound(method, receiver), calls.CallSite(node, list(arguments)))
    return None
