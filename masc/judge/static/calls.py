"""Calls to the program's own functions and classes. Each call is run afresh with its own arguments."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from masc.judge.static import library, methods, objects, recursion
from masc.judge.static.call_tree import RecursiveCall
from masc.judge.static.growth import ONE, N
from masc.judge.static.ledger import Work
from masc.judge.static.replays import PastCall, replay_for
from masc.judge.static.syntax import Node
from masc.judge.static.values import Function, Instance, Kind, LibraryName, Scope, Value, join

if TYPE_CHECKING:
    from masc.judge.static.machine import Machine


@dataclass
class CallSite:
    node: Node
    arguments: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)

    def __getitem__(self, position: int) -> Value:
        return self.arguments[position] if position < len(self.arguments) else Value(Kind.NOTHING)


@dataclass
class Activation:
    """A function that is being run."""

    function: Function
    site: Node
    depth: int
    """How many of the ledger's frames lie outside the function."""
    yielded: Value
    replay: PastCall
    result: Value = field(default_factory=lambda: Value(Kind.NOTHING))
    assumed: Value = field(default_factory=lambda: Value(Kind.OPAQUE, N, inner=True))
    """What a recursive call is taken to return."""
    recursive_calls: list[RecursiveCall] = field(default_factory=list)


def evaluate(machine: Machine, node: Node) -> Value:
    (function, *others), call = objects.callees(machine, node[0]), CallSite(node, [])
    for argument in node.children[1:]:
        value = machine.evaluate(argument)
        if argument.kind == "keyword":
            call.keywords[argument.text] = value
        elif argument.kind == "star":
            if not value.raw or (isinstance(function, LibraryName) and function.name == "print"):
                machine.ledger.charge(machine.extent(value), Work.LOOP, node.line, "spreads a sequence")
            if isinstance(function, LibraryName) and function.name == "zip":
                column = machine.make(Kind.LIST, value.size, value.member().member())
                return machine.make(Kind.LIST, value.member().size, column)
            call.arguments += value.parts or [value.member()] * _arity(function)
        else:
            call.arguments.append(value)
    result = apply(machine, function, call)
    for other in others:
        result = join(result, apply(machine, other, call))
    return result


def _arity(function: Value) -> int:
    return len(function.definition[0].children) if isinstance(function, Function) else 2


def apply(machine: Machine, function: Value, call: CallSite) -> Value:
    if isinstance(function, Function):
        return _invoke(machine, function, call)
    if isinstance(function, Instance) and function.kind is Kind.OBJECT:
        return objects.special(machine, function, "__call__", call.node, *call.arguments) or Value(Kind.NOTHING)
    if isinstance(function, Instance):
        if "readline" in function.fields:
            return LibraryName(Kind.CALLABLE, name="sys.stdin")  # a template's own buffered stream
        instance = replace(function, kind=Kind.OBJECT)
        if isinstance(initialiser := function.fields.get("__init__"), Function):
            _invoke(machine, replace(initialiser, receiver=instance), call)
        return instance
    if isinstance(function, LibraryName):
        if function.name.startswith("re."):
            return library.match_pattern(machine, function, call)
        if function.receiver is None:
            return library.apply(machine, function.name, call)
        if function.name in methods.METHODS:
            return methods.METHODS[function.name](machine, function.name, function.receiver, call)
    return Value(Kind.OPAQUE, N, inner=True)


def _invoke(machine: Machine, function: Function, call: CallSite) -> Value:
    arguments, ledger = _match(machine, function, call), machine.ledger
    if running := _reenter(machine, call.node, function.definition, call.node, arguments):
        return running.assumed
    replay = replay_for(machine, function, arguments.values())
    if replay.result and replay.is_settled(machine):
        for reentry in list(replay.reentries.values()):
            _reenter(machine, call.node, *reentry)
        ledger.peak = max(ledger.peak, replay.peak)
        return replay.result if replay.result.inner or replay.result.born < machine.total else replace(replay.result)
    peak, ledger.peak, replay.reentries = ledger.peak, ONE, {}
    replay.result = _follow(machine, function, call.node, arguments, replay)
    replay.runs, replay.peak, ledger.peak = replay.runs + 1, ledger.peak, max(peak, ledger.peak)
    return replay.result


def _reenter(
    machine: Machine, site: Node, definition: Node, call: Node, arguments: dict[str, Value]
) -> Activation | None:
    """Note a call to a function that is already running, if it is. `site` leads to it from the innermost one."""
    for position, running in enumerate(machine.stack):
        if running.function.definition is definition:
            between = machine.stack[position + 1 :]
            running.recursive_calls.append(RecursiveCall(between[0].site if between else site, call, arguments))
            for activation in between:
                activation.replay.reentries[id(call)] = definition, call, arguments
            return running
    return None


def _follow(machine: Machine, function: Function, site: Node, arguments: dict[str, Value], replay: PastCall) -> Value:
    first, scope = _run(machine, function, site, arguments, replay)
    own_cost = machine.ledger.peak / machine.total
    if not first.recursive_calls:
        return first.result
    # The first run found the recursive calls. The second is charged once for each call in the whole tree.
    with machine.inside(scope):
        frame, widened = recursion.solve(machine, first, arguments, own_cost)
    assumed = recursion.widen(first.result)
    with machine.ledger.within(frame):
        second, _ = _run(machine, function, site, widened, replay, assumed)
    result = join(assumed, second.result)
    if result.kind in (Kind.LIST, Kind.STRING) and not result.parts:
        count = frame.step.total / machine.total
        listed = count.exponentials and result.kind is Kind.LIST
        result = replace(result, size=count if listed else min(result.size, max(assumed.size, count)))
    return result


def _match(machine: Machine, function: Function, call: CallSite) -> dict[str, Value]:
    given = [function.receiver, *call.arguments] if function.receiver else list(call.arguments)
    arguments = {}
    for parameter in function.definition[0].children:
        name = parameter.text.lstrip("*")
        if parameter.text.startswith("*"):
            arguments[name] = call.keywords.get(parameter.text) or machine.make(Kind.LIST)
            while given:
                arguments[name].hold(given.pop())
        elif given:
            arguments[name] = given.pop(0)
        else:
            arguments[name] = call.keywords.get(name) or machine.peek(parameter[0])
            if name not in call.keywords and arguments[name].sized and parameter[0].kind != "name":
                arguments[name].born = ONE  # a default is made once
    return arguments


def _run(
    machine: Machine,
    function: Function,
    site: Node,
    arguments: dict[str, Value],
    replay: PastCall,
    assumed: Value | None = None,
) -> tuple[Activation, Scope]:
    body, scope = function.definition[1], Scope(function.scope)
    activation = Activation(function, site, len(machine.ledger.frames), machine.make(Kind.LIST), replay)
    activation.assumed = assumed or activation.assumed
    machine.stack.append(activation)
    with machine.inside(scope):
        for name, value in arguments.items():
            machine.define(name, value)
        machine.execute(body)
    machine.stack.pop()
    if body.find("yield"):
        activation.result = activation.yielded
    return activation, scope
