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

    def find(self, *kinds: str) -> list[Node]:
        return [node for node in self.subtree if node.kind in kinds]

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
