"""From a task's tests to candidate input families, without running anything."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from masc.judge.scaling.arguments import asserted_arguments, literal_arguments, read_arguments
from masc.judge.scaling.families import families
from masc.judge.scaling.shapes import Shape
from masc.judge.scaling.stdin import read_stdin
from masc.task import Generator, Task

MAX_EXAMPLE_CHARACTERS = 50_000
_EXAMPLES = 12
_CHARACTERS = 4_000
_QUOTED = re.compile(r"""(?<!["'])(["'])([^"'\s]{1,30})\1""")

T = TypeVar("T")


def infer(task: Task, programs: Sequence[str]) -> Iterator[list[Generator]]:
    """The families of each reading of the task's inputs, likeliest reading first."""
    # Docstrings quote examples, which are not keywords.
    code = re.sub(r'""".*?"""|\'\'\'.*?\'\'\'|#[^\n"\']*$', "", "\n".join(programs), flags=re.DOTALL | re.MULTILINE)
    keywords = frozenset(match[2] for match in _QUOTED.finditer(code))
    seen = []
    for shape in shapes(task):
        generators = families(shape, keywords)
        if generators and generators not in seen:
            seen.append(generators)
            yield generators


def shapes(task: Task) -> list[Shape]:
    inputs = [case.input for case in task.cases if len(case.input) <= MAX_EXAMPLE_CHARACTERS]
    if task.entry_point is None:
        examples = _some(inputs)
        # A statement's tests seldom hold a list without its length; a user's example often does.
        bare_lists = not task.statement
        # One untidy test, with a wrong count or a stray line, should not spoil the rest.
        return read_stdin(examples, bare_lists) or read_stdin(examples[:2], bare_lists)
    calls = [arguments for text in _some(inputs) if (arguments := literal_arguments(text))]
    calls += [arguments for test in task.assertions for arguments in asserted_arguments(test, task.entry_point)]
    return read_arguments(_some(calls)) if calls else []


def _some(examples: Sequence[T]) -> list[T]:
    """The first few, without the long ones unless there are no others."""
    short = [example for example in examples if len(ascii(example)) <= _CHARACTERS]
    return short[:_EXAMPLES] or sorted(examples, key=lambda example: len(ascii(example)))[:1]
