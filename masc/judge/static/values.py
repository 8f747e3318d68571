"""Abstract values: what kind of thing a name holds, and how large it gets."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import reduce

from masc.judge.static.growth import ONE, Growth, N
from masc.judge.static.syntax import EMPTY, Node

# A literal this large is taken for the statement's limit on the input, as in a sieve up to 10**6.
LARGE = 10_000


class Kind(IntEnum):
    """Where two paths give different kinds, the later member wins."""

    NOTHING = 0
    NUMBER = 1
    OPAQUE = 2  # input of unknown type: a number, a sequence or a linked node
    STRING = 3
    RANGE = 4
    SET = 5
    DICT = 6
    LIST = 7
    OBJECT = 8
    CALLABLE = 9


@dataclass(eq=False)
class Value:
    """Containers are shared and grow in place, as in Python, so aliases need no tracking."""

    kind: Kind
    size: Growth = ONE
    """A container's length, or a number's magnitude."""
    item: Value | None = None
    """Stands for every element, or for every value of a dictionary."""
    key: Value | None = None
    parts: tuple[Value, ...] = ()
    """The members of a tuple, one by one."""
    born: Growth = ONE
    """How many times the line that made this container runs."""
    literal: float | None = None
    letter: bool = False
    """One character, from an alphabet of fixed size."""
    frozen: bool = False
    """A tuple, which `+=` copies."""
    ranked: bool = False
    """A priority queue, which keeps a heap."""
    raw: bool = False
    """Input that has only been read and parsed."""
    inner: bool = False
    """An element of another container."""
    pooled: bool = False
    """One of n rows or counts that add up to n, like an adjacency list."""
    lazy: bool = False
    """An iterator, which gives each item once however many loops go through it."""
    text: str | None = None
    """A string literal, or the pattern of a compiled regular expression."""
    copy_of: Value | None = None
    extended_at: Node | None = None
    """With `copy_of`, shows a sequence that grows by being copied and extended over and over."""

    @property
    def sized(self) -> bool:
        return Kind.OPAQUE <= self.kind <= Kind.LIST

    @property
    def text_size(self) -> Growth:
        """The length as a string. One word among many counts as short, as all of them add up to n."""
        return ONE if self.inner or not self.sized else self.size

    def element(self) -> Value:
        """What indexing gives."""
        if self.kind is Kind.STRING:
            return Value(Kind.STRING, letter=True)
        if self.kind is Kind.OPAQUE and self.item is None:
            self.item = Value(Kind.OPAQUE, N, inner=True, born=self.born)
        if self.parts and self.item is None:
            self.item = join_all(self.parts)
        return self.item or Value(Kind.NOTHING)

    def member(self) -> Value:
        """What iterating gives."""
        return (self.key or Value(Kind.NOTHING)) if self.kind is Kind.DICT else self.element()

    def hold(self, item: Value) -> None:
        if item.kind in (Kind.LIST, Kind.SET, Kind.DICT) and not item.parts:
            item.inner = True
        held = self.element()
        parsed = held.kind is Kind.STRING and held.inner and item.kind is Kind.NUMBER  # a[i] = int(a[i])
        self.item = item if parsed else join(held, item)
        self.parts = ()


@dataclass(eq=False)
class Function(Value):
    definition: Node = EMPTY
    scope: Scope | None = None
    receiver: Value | None = None
    owner: Instance | None = None
    """The class whose body defines it."""


@dataclass(eq=False)
class LibraryName(Value):
    """A name that the program does not define, or with a receiver, a method of a builtin type."""

    name: str = ""
    receiver: Value | None = None


@dataclass(eq=False)
class Instance(Value):
    """Every instance of one class at once. The class itself shares its fields, and is callable."""

    name: str = ""
    definition: Node = EMPTY
    fields: dict[str, Value] = field(default_factory=dict)
    inherited: dict[str, Value] = field(default_factory=dict)
    resets: dict[str, Growth] = field(default_factory=dict)
    """How many times each field is set afresh, rather than advanced from its last value."""
    others: tuple[Instance, ...] = ()
    """The other classes that the value may be of."""
    made: bool = False
    """Whether an instance has been made to serve as input."""


@dataclass
class Binding:
    value: Value
    since: Growth
    """How many times the name is set afresh, rather than advanced from its last value."""


class Scope:
    def __init__(self, parent: Scope | None = None) -> None:
        self.parent = parent
        self.bindings: dict[str, Binding] = {}
        self.outer_names: set[str] = set()

    def lookup(self, name: str) -> Binding | None:
        return self.bindings.get(name) or (self.parent.lookup(name) if self.parent else None)

    def bind(self, name: str, binding: Binding) -> None:
        if name not in self.outer_names or self.parent is None:
            self.bindings[name] = binding
            return
        owner = self.parent
        while name not in owner.bindings and owner.parent:
            owner = owner.parent
        # The caller's branches are not in view here, so the old value stays possible.
        owner.merge({name: binding})

    def merge(self, other: dict[str, Binding]) -> None:
        """Allow for the bindings that another path left."""
        for name, theirs in other.items():
            if (ours := self.bindings.setdefault(name, theirs)) is not theirs:
                self.bindings[name] = Binding(join(ours.value, theirs.value), max(ours.since, theirs.since))


def number(size: Growth = ONE) -> Value:
    return Value(Kind.NUMBER, size)


def constant(literal: float) -> Value:
    return Value(Kind.NUMBER, N if abs(literal) >= LARGE else ONE, literal=literal)


def record(*parts: Value) -> Value:
    return Value(Kind.LIST, parts=parts)


def join(first: Value, second: Value, depth: int = 3) -> Value:
    """A value that covers both. Of two containers, the larger is kept and takes on the other's elements."""
    if first is second:
        return first
    if isinstance(first, Instance) and isinstance(second, Instance):
        classes = {id(one.fields): one for one in (first, *first.others, second, *second.others)}
        others = tuple(classes.values())[1:]
        return first if len(others) == len(first.others) else replace(first, others=others)
    low, high = sorted(
        (second, first), key=lambda value: (value.kind, value.size, not value.pooled, bool(value.copy_of))
    )
    if high.kind is Kind.NUMBER and low.kind is Kind.NUMBER:
        return replace(high, literal=high.literal if high.literal == low.literal else None)
    if low.kind is Kind.OPAQUE and high.kind is Kind.STRING and low.text_size > high.size:
        return replace(high, size=low.size, letter=False)
    if low.kind is Kind.OPAQUE and not low.inner and high.sized and low.size > high.size:
        return replace(high, size=low.size, item=low.element(), parts=())
    if depth and low.kind is high.kind:
        if low.item or len(low.parts) != len(high.parts):
            high.item = join(high.element(), low.element(), depth - 1)
        if low.key:
            high.key = join(high.member(), low.key, depth - 1)
        if len(low.parts) == len(high.parts):
            high.parts = tuple(join(a, b, depth - 1) for a, b in zip(high.parts, low.parts, strict=True))
    return high


def join_all(values: Iterable[Value]) -> Value:
    return reduce(join, values, Value(Kind.NOTHING))
