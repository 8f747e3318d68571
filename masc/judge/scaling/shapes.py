"""What a task's example inputs are made of, whether they are standard input or a call's arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Kind = Literal[
    "value", "text", "list", "table", "grid", "picture", "ragged", "commands", "mapping", "calls", "tree", "nested"
]
"""
value: one number, or anything else that cannot grow.      text: a string.
list: items of one type.                                   table: rows with fixed columns, such as edges or queries.
grid: rows of one growing width.                           picture: a grid whose rows are strings.
ragged: short rows of different widths.                    commands: rows whose first item decides their columns.
mapping: a dictionary whose keys are data.                 calls: the methods called on an object, with their arguments.
tree: a binary tree, level by level.                       nested: lists or dictionaries that hold their like.
"""


class Link(NamedTuple):
    """A length that an earlier number of the input gives: `factor * number + offset`."""

    part: int
    factor: int = 1
    offset: int = 0

    def of(self, number: int) -> int:
        return self.factor * number + self.offset


class Slot(NamedTuple):
    kind: Kind
    length: Link | None = None
    width: Link | None = None
    ends_line: bool = True


@dataclass(frozen=True)
class Shape:
    """One reading of the examples."""

    slots: tuple[Slot, ...]
    examples: Sequence[Sequence[Any]]
    """For each example, or each test case within one, the value in every slot."""
    form: Literal["arguments", "calls", "stdin", "cases"]
    """`cases` is standard input that holds a count and then that many test cases."""
    paths: tuple[tuple[Any, ...], ...] = ()
    """For each slot of a call, its argument's number and then, inside a record, the keys that lead to it."""
    fixed: frozenset[int] = frozenset()
    """The slots whose size may not change."""

    def samples(self, part: int) -> list[Any]:
        return [example[part] for example in self.examples]


def is_int(value: object) -> bool:
    return type(value) is int


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def items_of(value: Any) -> Any:
    """In an order that is the same in every process."""
    if isinstance(value, set):
        return sorted(value, key=ascii)
    return list(value.items()) if isinstance(value, dict) else value


def branches(node: Any) -> list[Any]:
    """The children of a record, or else the lists in a list or the dictionaries in a dictionary."""
    values = list(node.values()) if isinstance(node, dict) else node
    for value in values if isinstance(node, dict) else ():
        if value and isinstance(value, list) and all(isinstance(v, dict) and v.keys() <= node.keys() for v in value):
            return value
    return [value for value in values if type(value) is type(node)]
