"""Tells a fixed-size table that an inferred input has outgrown from a program that is wrong."""

import re
from typing import NamedTuple, Self

from masc.judge.inputs import largest_number
from masc.task import Task

_OVERFLOWS = ("IndexError", "KeyError", "OverflowError")
_TABLE_SIZE = re.compile(r"(?<![\w.])(\d{2,}|\d+e\d|1\s*<<)")
_UPPER_LIMIT = re.compile(
    r"(?:≤|<=|\\leq?(?:slant)?|at most|not exceed|up to)[\s$]*"
    r"(?:(\d{1,9})\s*(?:\\times|\\cdot|[·*x\N{MULTIPLICATION SIGN}])\s*(?=10\^))?"
    r"(\d{1,19}(?:(?:\\,|,)\d{3})*)(?:\^\{?(\d{1,2}))?"
)
_SMALLEST_TABLE = 10


class Limits(NamedTuple):
    """What is known of the range of a task's valid inputs."""

    longest: int = 0
    """Characters in the longest test."""
    largest: int = 0
    """The largest number in a test."""
    stated: int = 0
    """The tightest upper limit that the statement gives, on anything."""

    @classmethod
    def of(cls, task: Task) -> Self:
        tests = [*(case.input for case in task.cases), *task.assertions]
        stated = (
            int(factor or 1) * int(re.sub(r"\D", "", number)) ** int(power or 1)
            for factor, number, power in _UPPER_LIMIT.findall(task.statement)
        )
        return cls(
            longest=max(map(len, tests), default=0),
            largest=max(map(largest_number, tests), default=0),
            stated=min((limit for limit in stated if limit >= _SMALLEST_TABLE), default=0),
        )

    def excuse(self, source: str, error: str, size: int, text: str) -> bool:
        """Whether `error` reads as a fixed table overflowing on an input that may be out of the task's range."""
        if not error.startswith(_OVERFLOWS) or not _TABLE_SIZE.search(source):
            return False
        largest = largest_number(text)
        untested = largest > self.largest or len(text) > self.longest
        return untested and max(size, largest) > max(self.stated, _SMALLEST_TABLE)
