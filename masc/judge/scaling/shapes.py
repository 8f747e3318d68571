"""What a task's example inputs are made of, whether they are standard input or a call's arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Kind = Literal["value", "text", "list", "table", "grid", "picture", "ragged", "commands"]
"""
value: one number, or anything else that cannot grow.      text: a string.
list: items of one type.                                   table: rows with fixed columns, such as edges or queries.
grid: rows of one growing width.                           picture: a grid whose rows are strings.
ragged: short rows of different widths.                    commands: rows whose first item decides their columns.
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
    form: Literal["arguments", "stdin", "cases"]
    """`cases` is standard input that holds a count and then that many test cases."""

    def samples(self, part: int) -> list[Any]:
        return [example[part] for example in self.examples]


def is_int(value: object) -> bool:
    return type(value) is int


def is_number(value: object) -> bool:
    return type(value) in (int, float)
