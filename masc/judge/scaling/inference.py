"""From a task's tests to readings of its input, without running anything."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from masc.errors import InputError
from masc.judge.scaling.arguments import (
    Parameter,
    asserted_arguments,
    is_call_sequence,
    literal_arguments,
    read_arguments,
)
from masc.judge.scaling.families import InputReading
from masc.judge.scaling.programs import parameters_of
from masc.judge.scaling.shapes import Shape
from masc.judge.scaling.stdin import read_stdin
from masc.sandbox import Runnable
from masc.task import Task

MAX_EXAMPLE_CHARACTERS = 50_000
_EXAMPLES = 12
_CHARACTERS = 4_000
_KEPT = 100
_READINGS = 5
_QUOTED = re.compile(r"""(?<!["'])(["'])([^"'\s]{1,30})\1""")
_ALPHABET = re.compile(r"(?i)(lower|upper).?case|english|latin|ascii|alphabet")
T = TypeVar("T")


def infer(task: Task, base: Runnable) -> Iterator[InputReading]:
    """Each reading of the task's inputs in which something can grow, likeliest first."""
    # Docstrings quote examples, which are not keywords.
    code = re.sub(r'""".*?"""|\'\'\'.*?\'\'\'|#[^\n"\']*$', "", base.source, flags=re.DOTALL | re.MULTILINE)
    keywords = frozenset(match[2] for match in _QUOTED.finditer(code))
    different = {shape.slots: shape for shape in shapes(task, base, keywords)}.values()
    readings = (InputReading(shape, keywords, not _ALPHABET.search(task.statement)) for shape in different)
    return islice((reading for reading in readings if reading.grows), _READINGS)


def why_nothing_grows(task: Task, base: Runnable) -> str:
    if shapes(task, base):
        return "nothing in the input can grow: it has no count, list, string or whole number"
    if task.cases and min(len(case.input) for case in task.cases) > MAX_EXAMPLE_CHARACTERS:
        return f"no example is shorter than {MAX_EXAMPLE_CHARACTERS:,} characters"
    return "no test has literal arguments" if task.entry_point else "the input fits no known layout"


def shapes(task: Task, base: Runnable, keywords: frozenset[str] = frozenset()) -> list[Shape]:
    inputs = [case.input for case in task.cases if len(case.input) <= MAX_EXAMPLE_CHARACTERS]
    if task.entry_point is None:
        examples = _some(inputs)
        # A statement's tests seldom hold a list without its length; a user's example often does.
        bare_lists = not task.statement
        # One untidy test, with a wrong count or a stray line, should not spoil the rest.
        found = read_stdin(examples, bare_lists) or read_stdin(examples[:2], bare_lists)
        return [_with_fixed(shape, task.rules.fixed_size, ()) for shape in found]
    calls = [arguments for text in _some(inputs) if (arguments := literal_arguments(text))]
    for text in _some([case.input for case in task.cases]) if not inputs else ():  # Its beginning shows as much.
        calls += filter(
            None, [tuple(v[:_KEPT] if isinstance(v, list | str) else v for v in literal_arguments(text) or ())]
        )
    calls += [arguments for test in task.assertions for arguments in asserted_arguments(test, task.entry_point)]
    parameters, sequences = parameters_of(base), base.answer == "calls" and any(map(is_call_sequence, calls))
    found = read_arguments(_some(calls), parameters, keywords, sequences)
    return [_with_fixed(shape, task.rules.fixed_size, parameters) for shape in found]


def _with_fixed(shape: Shape, names: Sequence[str], parameters: Sequence[Parameter]) -> Shape:
    """A name is `all`, a parameter's, or the number of a line of the first example."""
    if not names:
        return shape
    places, line = [], 1 + (shape.form == "cases")
    for part, slot in enumerate(shape.slots):
        if shape.paths:
            places.append({parameter.name for parameter in parameters[shape.paths[part][0] :][:1]})
        else:
            height = 1 if slot.kind in ("value", "text", "list") else len(shape.samples(part)[0])
            places.append(set(map(str, range(line, line + height))))
            line += height * slot.ends_line
    if unknown := sorted(set(names).difference(["all"], (parameter.name for parameter in parameters), *places)):
        known = ", ".join(parameter.name for parameter in parameters[:8]) or "the number of a line of the example"
        raise InputError(f"cannot fix the size of {unknown[0]!r}: name {known}, or all")
    return replace(shape, fixed=frozenset(part for part, own in enumerate(places) if {"all", *own} & set(names)))


def _some(examples: Sequence[T]) -> list[T]:
    """The first few, without the long ones unless there are no others."""
    short = [example for example in examples if len(ascii(example)) <= _CHARACTERS]
    return short[:_EXAMPLES] or sorted(examples, key=lambda example: len(ascii(example)))[:1]
