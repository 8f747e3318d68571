"""A small syntax tree, lowered from tree-sitter's, in which each idea has one spelling.

Kinds of node, with `text` in quotes and children in brackets:

    name "x"   number "1"   string "ab" [interpolations]   empty   list|tuple|set|dict [items]
    binary|logic|compare "op" [left, right]   unary "op" [operand]   choice [test, then, otherwise]
    call [function, arguments]   keyword "name" [value]   star [value]   attribute "name" [owner]
    index [owner, key]   slice [owner, start, stop, step]   comprehension "list" [loop that emits]
    assign [target, value]   update "op" [target, value]   return|yield|emit|delete [value]
    block [statements]   if [test, then, otherwise]   while [test, body]   for [target, iterable, body]
    def "name" [parameters, body, decorators]   parameter "name" [default or required, annotation]
    class "name" [body, bases]   import "local name" [dotted name]   global "name"   break   continue   raise
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property


class Unsure(Exception):
    """The program cannot be classed. The message is the reason shown to the user."""


@dataclass(frozen=True)
class Node:
    """Two nodes are equal when they are the same code, wherever it stands."""

    kind: str
    text: str = ""
    children: tuple[Node, ...] = ()
    line: int = field(default=0, compare=False)

    def __getitem__(self, position: int) -> Node:
        return self.children[position]

    @cached_property
    def subtree(self) -> tuple[Node, ...]:
        """This node and all below it in source order, without the insides of nested definitions."""
        found = [self]
        for child in self.children:
            found.extend((child,) if child.kind in ("def", "class") and child.text else child.subtree)
        return tuple(found)

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(node.text for node in self.subtree if node.kind == "name")

    @cached_property
    def outer_names(self) -> frozenset[str]:
        """The names that it takes from around it, those in annotations and nested definitions included."""
        found = {name for node in self.find("def", "class") if node is not self for name in node.outer_names}
        found |= self.names | {word for p in self.find("parameter") for word in re.findall(r"\w+", p[1].text)}
        if self.kind == "def":
            bound = [node[0] for node in self.find("assign", "for") if node[0].kind in ("name", "tuple")]
            local = {part.text for node in bound for part in (node, *node.children) if part.kind == "name"}
            found -= (local | {p.text for p in self[0].children}) - {node.text for node in self.find("global")}
        return frozenset(found)

    @cached_property
    def attributes(self) -> frozenset[str]:
        return frozenset(node.text for node in self.walk() if node.kind == "attribute")

    def find(self, *kinds: str) -> list[Node]:
        """The caller must not change the list, which is kept for the next."""
        if kinds not in self._found:
            self._found[kinds] = [node for node in self.subtree if node.kind in kinds]
        return self._found[kinds]

    @cached_property
    def _found(self) -> dict[tuple[str, ...], list[Node]]:
        return {}

    def walk(self) -> Iterator[Node]:
        """Like `subtree`, but enters nested definitions."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))


EMPTY = Node("empty")
PERHAPS = Node("unary", "not", (EMPTY,))
"""The test of a branch that depends on an exception or a pattern."""
