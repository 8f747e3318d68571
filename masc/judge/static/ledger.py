"""Where the time goes: how often the current line runs, and the dearest work met so far.

Counts are absolute, over the whole run. An ordinary loop multiplies the count; an amortised loop names
its own total, which may be no more than that of the loop around it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum

from masc.judge.static.growth import ONE, Growth
from masc.judge.static.syntax import EMPTY, Node


class Work(StrEnum):
    """Kinds of work by strategy name. Of those that decide a program's cost, the earliest names it."""

    BACKTRACKING = "backtracking"
    REGEX = "backtracking regular expression"
    BRANCHING = "plain recursion"
    ENUMERATION = "enumerating combinations"
    MEMOISED = "memoised recursion"
    DIVIDE = "divide and conquer"
    TRAVERSAL = "graph or tree traversal"
    UNION_FIND = "union-find"
    HEAP = "heap"
    BINARY_SEARCH = "binary search"
    SORT = "sorting"
    SIEVE = "sieve"
    SQUARE_ROOT = "search up to a square root"
    TABLE = "dynamic programming"
    SEARCH = "linear search"
    AGGREGATE = "aggregation"
    SHIFT = "list shifting"
    COPY = "copying"
    RESUM = "recomputing each total"
    RESCAN = "rescanning the input"
    GRID = "grid sweep"
    PAIRS = "nested loops"
    HALVING = "repeated halving"
    STACK = "stack"
    POINTERS = "two pointers"
    HASH = "hash lookup"
    DESCENT = "recursive descent"
    RECURSION = "linear recursion"
    LOOP = "single pass"


@dataclass(frozen=True)
class Step:
    """A loop, recursion or operation, and how many times its innermost part runs in all."""

    total: Growth
    work: Work
    line: int
    reason: str
    guessed: bool = False


@dataclass(frozen=True)
class CostFrame:
    step: Step
    loop: Node = EMPTY
    frontier: frozenset[str] = frozenset()
    """In a traversal, the names of its work list."""


class CostLedger:
    def __init__(self) -> None:
        self.frames: list[CostFrame] = []
        self.worst = ONE
        self.trails: dict[tuple[Step, ...], None] = {}
        """Each chain of steps that costs `worst`, in the order met."""
        self.techniques: set[Work] = set()
        """Work that names a strategy but adds no cost, such as an amortised loop."""
        self.peak = ONE
        """The dearest total since a caller last reset it."""
        self.is_muted = False

    @property
    def total(self) -> Growth:
        return self.frames[-1].step.total if self.frames else ONE

    @property
    def is_consuming(self) -> bool:
        """Whether this is inside a recursion in which every call uses up some of the input."""
        return any(frame.step.work is Work.DESCENT for frame in self.frames)

    def charge(self, cost: Growth, work: Work, line: int, reason: str) -> None:
        """Record an operation that costs `cost` each time the current line runs."""
        if cost > ONE:
            self._record(Step(self.total * cost, work, line, f"{reason}: O({cost})"))

    @contextmanager
    def within(self, frame: CostFrame, free: bool = False) -> Iterator[None]:
        """Run code `frame.step.total` times. A free frame costs only what is charged inside it."""
        if not free and frame.step.total > self.total:
            self._record(frame.step)
        elif not free and self.total > ONE:
            self.techniques.add(frame.step.work)
        self.frames.append(frame)
        try:
            yield
        finally:
            self.frames.pop()

    @contextmanager
    def muted(self) -> Iterator[None]:
        before, self.is_muted = self.is_muted, True
        try:
            yield
        finally:
            self.is_muted = before

    def _record(self, last: Step) -> None:
        self.peak = max(self.peak, last.total)
        if self.is_muted or last.total < self.worst:
            return
        if last.total > self.worst:
            self.worst, self.trails = last.total, {}
        trail: list[Step] = []
        for step in (*(frame.step for frame in self.frames), last):
            trail = [earlier for earlier in trail if earlier.total <= step.total]
            if step.total > (trail[-1].total if trail else ONE):
                trail.append(step)
        self.trails[tuple(trail)] = None
