"""What a module defines, and the part of it that one function needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from masc.judge.static.patterns import assignments, root
from masc.judge.static.syntax import Node

# Python calls these without their being named.
_IMPLICIT = ("__init__", "__call__", "__contains__", "__getitem__", "__setitem__", "__iter__", "__len__")


@dataclass(frozen=True)
class Definition:
    node: Node
    classes: tuple[Node, ...]
    """Those around it, outermost first."""

    @property
    def name(self) -> str:
        return ".".join(node.text for node in (*self.classes, self.node))

    @property
    def is_public(self) -> bool:
        return not any(part.startswith("_") and not part.endswith("__") for part in self.name.split("."))


class Outline:
    def __init__(self, program: Node) -> None:
        self.program = program
        self._statements = list(_hoisted(program))
        self.definitions = list(_definitions(program, ()))
        """Every function and method. One inside a function is part of that function."""
        self._providers: dict[str, list[Node]] = {}
        imported = {statement.text for statement in self._statements if statement.kind == "import"}
        for statement in self._statements:
            for name in _provided(statement, imported):
                self._providers.setdefault(name, []).append(statement)

    def script(self) -> Node:
        """The top level without the definitions that it never reaches, so that a template cannot colour it."""
        statements = self.program.children
        kept = {id(statement) for statement in statements if not _is_definition(statement)}
        pending = [statement for statement in statements if id(statement) in kept]
        while pending:
            for name in {node.text for node in pending.pop().walk() if node.kind == "name"}:
                found = [s for s in self._providers.get(name, ()) if _is_definition(s) and id(s) not in kept]
                kept.update(map(id, found))
                pending += found
        return replace(self.program, children=tuple(s for s in statements if id(s) in kept))

    def needed_by(self, names: Iterable[str], methods: Iterable[str]) -> Node:
        """The statements that set up these names and all that they use, without the methods that nothing mentions."""
        kept: set[int] = set()
        waiting: dict[str, list[Node]] = {}
        mentioned, wanted = {*methods, *_IMPLICIT}, set(names)
        pending = [statement for name in wanted for statement in self._providers.get(name, ())]
        while pending:
            node = pending.pop()
            if id(node) in kept:
                continue
            kept.add(id(node))
            if node.kind == "class":
                pending.append(node[1])
                for member in _hoisted(node[0]):
                    unmentioned = member.kind in ("def", "class") and member.text not in mentioned
                    (waiting.setdefault(member.text, []) if unmentioned else pending).append(member)
                continue
            for name in node.outer_names - wanted:
                wanted.add(name)
                pending += self._providers.get(name, ())
            mentioned |= node.attributes
            for name in node.attributes | node.outer_names:
                pending += waiting.pop(name, ())
        return _pruned(self._statements, kept)


def _is_definition(statement: Node) -> bool:
    return statement.kind in ("def", "class") or (statement.kind == "assign" and statement[1].kind == "def")


def _hoisted(node: Node) -> Iterator[Node]:
    """A block's statements, with those that define or import something under a condition brought up beside them."""
    for statement in node.children[node.kind == "if" :]:
        if statement.kind == "block" or (statement.kind == "if" and statement.find("def", "class", "import")):
            yield from _hoisted(statement)
        elif statement.kind != "empty":
            yield statement


def _definitions(block: Node, classes: tuple[Node, ...]) -> Iterator[Definition]:
    for node in block.find("def", "class"):
        if node.kind == "class":
            yield from _definitions(node[0], (*classes, node))
        elif node.text:
            yield Definition(node, classes)


def _provided(statement: Node, imported: set[str]) -> set[str]:
    """The names that a statement binds, or whose containers it may fill."""
    if statement.kind in ("def", "class", "import"):
        return {statement.text}
    changed = [target for target, _ in assignments(statement)]
    receivers = (call[0][0] for call in statement.find("call") if call[0].kind == "attribute")
    changed += [receiver for receiver in receivers if not receiver.names & imported]
    return {name for node in changed for name in root(node).names}


def _pruned(statements: Iterable[Node], kept: set[int]) -> Node:
    children = (
        replace(s, children=(_pruned(_hoisted(s[0]), kept), s[1])) if s.kind == "class" else s
        for s in statements
        if id(s) in kept
    )
    return Node("block", "", tuple(children))
