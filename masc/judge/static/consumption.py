"""Code that uses up a shared input as it goes, as a parser does. However it branches, it ends when the input does."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from masc.judge.static import objects
from masc.judge.static.growth import ONE, Growth, N
from masc.judge.static.patterns import PUSHES, assignments, callee, is_literal, mutations, root, sources, terms
from masc.judge.static.syntax import Node
from masc.judge.static.values import Function, Instance, Kind, Scope, Value

if TYPE_CHECKING:
    from masc.judge.static.call_tree import CallTree
    from masc.judge.static.machine import Machine

_TAKES = frozenset({"pop", "popleft", "popitem", "get_nowait", "heappop", "read", "readline", "__next__"})
_SIMPLE = ("assign", "update", "call", "return", "delete", "yield", "emit")


@dataclass
class Effects:
    """What some code, and the functions that it calls, does to places such as `tokens` and `self.position`."""

    taken: set[Node] = field(default_factory=set)
    advanced: set[Node] = field(default_factory=set)
    indexing: set[Node] = field(default_factory=set)
    restored: set[Node] = field(default_factory=set)

    @property
    def cursors(self) -> set[Node]:
        """A counter is one only if the input is read at it. Nothing is, if what was taken can be put back."""
        return (self.taken | (self.advanced & self.indexing)) - self.restored

    @property
    def moved(self) -> set[Node]:
        return self.taken | self.advanced

    def parts(self) -> tuple[set[Node], ...]:
        return self.taken, self.advanced, self.indexing, self.restored


def consuming_total(machine: Machine, function: Function, tree: CallTree) -> Growth | None:
    """How many calls there are in all, if each uses up some of the input. The machine is in the function's scope."""
    if _threads_position(machine, tree):
        return machine.total * N
    for loop in tree.loops_around(tree.sites[0]):
        shared = loop.kind == "for" and _shared({loop[1]}, function.definition) and loop[1].text not in tree.changes
        if shared and machine.peek(loop[1]).lazy:
            return max(machine.total, _starts(machine, loop[1]) * N)
    counted = [name for name in tree.changes if not tree.is_flag(name)]
    for cursor in _shared(_effects(machine, tree.body, machine.scope).cursors, function.definition):
        if cursor.names & tree.changes.keys():
            continue  # each call is given its own
        # With no argument that could end the recursion, only the cursor can.
        if not counted or all(_comes_with(machine, tree.body, site, cursor) for site in tree.sites):
            return max(machine.total, _starts(machine, cursor) * N)
    return None


def loop_starts(machine: Machine, loop: Node) -> Growth | None:
    """How many times the input starts afresh, for a loop that uses up some of it each time round."""
    running = machine.stack[-1].function.definition if machine.stack else None
    if machine.ledger.is_consuming and running and _threads_through(loop, running):
        return ONE
    effects = _effects(machine, loop, machine.scope)
    if loop.kind == "for":
        if machine.peek(loop[1]).lazy:
            return _starts(machine, loop[1])
        if not machine.ledger.is_consuming:
            return None
        moved = [_effects(machine, s, machine.scope).moved for s in _statements(loop[2]) if s.kind in _SIMPLE]
        cursors = effects.cursors & set().union(*moved)
    else:
        cursors = effects.cursors
    return max((_starts(machine, cursor) for cursor in cursors), default=None)


def _starts(machine: Machine, cursor: Node) -> Growth:
    held = machine.peek(cursor)
    if held.sized and held.kind is not Kind.OPAQUE and held.kind is not Kind.STRING:
        return min(held.born, machine.total)
    return machine.since(cursor)


def _statements(block: Node) -> tuple[Node, ...]:
    return block.children if block.kind == "block" else (block,)


def _comes_with(machine: Machine, body: Node, site: Node, cursor: Node) -> bool:
    """Whether a call is reached only along with another statement that moves the cursor."""
    return any(
        cursor in _effects(machine, statement if statement.kind in _SIMPLE else statement[0], machine.scope).moved
        for block in body.find("block")
        if any(node is site for node in block.subtree)
        for statement in block.children
        if statement.kind in (*_SIMPLE, "if", "while")
        if not any(node is site for node in statement.subtree) or statement.kind not in _SIMPLE
    )


def _threads_position(machine: Machine, tree: CallTree) -> bool:
    """`left, i = parse(i + 1)`: each call returns where it stopped, or what is left, and the next begins there."""
    handed = {name for site in tree.sites for argument in site.children[1:] for name in argument.find("name")}
    returns = tree.body.find("return")
    passed_on = handed | {name for node in returns for name in node.find("name")}
    results = [{target for target, value in assignments(tree.body) if value is site} for site in tree.sites]
    carried = handed & set().union(*results)
    read = _effects(machine, tree.body, machine.scope).indexing | {node[0] for node in tree.body.find("slice")}
    positions = {
        Node("name", name) for name, passed in tree.changes.items() if any(carried & set(p.subtree) for p in passed)
    }
    return bool(read & (carried | positions)) and all(
        targets & passed_on or any(node[0] is site for node in returns)
        for site, targets in zip(tree.sites, results, strict=True)
    )


def _threads_through(loop: Node, function: Node) -> bool:
    """Whether a loop moves on a position that its function was given, and returns."""
    given = {parameter.text for parameter in function[0].children}
    returned = {name for node in function.find("return") for name in node.find("name")}
    read = {name for node in loop.find("index") for name in node[1].find("name")}
    moved = {target for target, value in assignments(loop) if target in value.subtree}
    return any(source.names & given for target in moved & returned & read for source in sources(target, function))


def _effects(machine: Machine, node: Node, scope: Scope, receiver: Value | None = None) -> Effects:
    machine.spend(len(node.subtree) // 10)
    found = Effects()
    found.taken |= {container for container, _ in mutations(node, _TAKES)}
    found.taken |= {root(gone[0]) for gone in node.find("delete")}
    found.restored |= {container for container, _ in mutations(node, PUSHES | {"seek"})}
    writes = list(assignments(node))
    for target, value in writes:
        if value == target:
            continue
        if (1, target) in terms(value) and all(sign > 0 for sign, _ in terms(value)):
            found.advanced.add(target)
        elif value.kind == "slice" and value[0] == target:
            found.taken.add(target)
        elif (1, target) in terms(value) and target not in machine.facts.raised:
            found.advanced.add(target)  # counting down is as good, but not along with counting up
        elif (1, target) in terms(value) or value.kind == "name" or is_literal(value):
            found.restored.add(target)
    written = {id(target) for target, _ in writes}
    for read in node.find("index", "slice"):
        if id(read) not in written:
            found.indexing |= {t for key in read.children[1:] for s in _origins(key, writes) for _, t in terms(s)}
    for call in node.find("call"):
        if callee(call) in ("match", "search", "find", "startswith"):
            found.indexing.update(call.children[2:])
        if call[0] == Node("name", "next") and call.children[1:]:
            found.taken.add(call[1])
        elif isinstance(function := _resolve(call[0], scope, receiver), Function):
            for ours, theirs in zip(found.parts(), _of_function(machine, function).parts(), strict=True):
                ours |= {_as_seen_by(call, function, place) for place in theirs}
    return found


def _origins(key: Node, writes: list[tuple[Node, Node]]) -> list[Node]:
    return [key, *(value for target, value in writes if target == key and key.kind == "name")]


def _of_function(machine: Machine, function: Function) -> Effects:
    """The effects that a caller can see."""
    definition = function.definition
    if id(definition) not in machine.effects:
        found = machine.effects[id(definition)] = Effects()  # a call that comes back here adds nothing
        own = _effects(machine, definition[1], function.scope or machine.scope, function.receiver)
        for ours, places in zip(found.parts(), own.parts(), strict=True):
            ours |= _shared(places, definition, lasting=places is not own.indexing)
    return machine.effects[id(definition)]


def _shared(places: set[Node], definition: Node, lasting: bool = True) -> set[Node]:
    """The places that outlive a call, with `tokens` spelt out after `tokens = self.tokens`."""
    aliases = {t: v for t, v in assignments(definition) if t.kind == "name" and v.kind == "attribute"}
    rebound = {t.text for t, _ in assignments(definition) if t.kind == "name"}
    rebound |= {name for loop in definition.find("for") for name in loop[0].names}
    rebound -= {node.text for node in definition.find("global")}
    if not lasting:
        rebound -= {parameter.text for parameter in definition[0].children}
    spelt = (aliases.get(place, place) for place in places)
    return {place for place in spelt if place.names and not place.names & rebound and not place.find("call")}


def _as_seen_by(call: Node, function: Function, place: Node) -> Node:
    given = [*(call[0].children if function.receiver else ()), *call.children[1:]]
    arguments = {p.text: a for p, a in zip(function.definition[0].children, given, strict=False) if a.kind != "keyword"}

    def substitute(node: Node) -> Node:
        if node.kind == "name":
            return arguments.get(node.text, node)
        return Node(node.kind, node.text, tuple(map(substitute, node.children)))

    return substitute(place)


def _resolve(node: Node, scope: Scope, receiver: Value | None) -> Value | None:
    """What a dotted name stands for, found without running anything."""
    if node.kind == "name":
        binding = scope.lookup(node.text)
        return receiver if receiver and node.text == "self" else binding.value if binding else None
    if node.kind == "attribute" and isinstance(owner := _resolve(node[0], scope, receiver), Instance):
        found = owner.fields.get(node.text)
        return objects.bound(found, owner) if isinstance(found, Function) else found
    return None
