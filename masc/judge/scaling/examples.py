"""Fits a user's example to two programs that come without a task."""

import ast
import json
import re
from collections.abc import Iterator
from typing import Any

from masc.errors import InputError
from masc.judge.inputs import GeneratedInput, run_on, written_input
from masc.judge.scaling.arguments import is_call_sequence, written_arguments
from masc.judge.scaling.programs import EntryPoint, Program, choose_functions
from masc.sandbox import DEFAULT_FUEL, ExitStatus, Runnable, execute

_Programs = tuple[Program, Program]
_Runnables = tuple[Runnable, Runnable]
_Functions = tuple[EntryPoint, EntryPoint]
_CYCLE = re.compile(r"\b(pos|index)\s*=")


def are_scripts(programs: _Programs, stdin: GeneratedInput, function: str | None) -> bool:
    """A file may hold both a function and a main block. It is a script if it runs as one."""
    base, candidate = programs
    if function:
        return False
    if not base.entries:
        return base.reads_input or not base.classes
    if not base.reads_input or (candidate.entries and not candidate.reads_input):
        return False
    result = run_on(Runnable(base.source), stdin, DEFAULT_FUEL)
    if result.status == ExitStatus.OK and result.output:
        return True
    # Either way the base is at fault, or the input is; blame the way that the input's writer meant.
    return not candidate.entries or (not stdin.text.lstrip().startswith(tuple("[({'\"")) and "," not in stdin.text)


def as_scripts(programs: _Programs) -> _Runnables:
    base, candidate = programs
    if base.reads_input and candidate.only_defines and not candidate.reads_input:
        raise InputError("the base is a script, but the candidate only defines functions; give two of one kind")
    return Runnable(base.source), Runnable(candidate.source)


def as_calls(programs: _Programs, name: str | None, sample: str) -> _Runnables:
    """For a generator, of whose inputs `sample` is one."""
    found = _call_sequence(programs, sample, name)
    return _runnables(programs, found[0] if found else choose_functions(*programs, name))


def readings_of(programs: _Programs, text: str, name: str | None) -> list[tuple[_Runnables, tuple[Any, ...]]]:
    """Each way to call the programs with this example, likeliest first."""
    if found := _call_sequence(programs, text, name):
        return [(_runnables(programs, found[0]), found[1])]
    base = programs[0]
    if not base.entries and not name and (classes := _constructors(programs, None)):  # The example makes an object.
        methods = _queries(base, classes[0].owner)
        given = written_arguments(text, classes[0].parameters, classes[0].required)
        sequences = [([classes[0].path, *methods], [list(values), *([] for _ in methods)]) for values in given]
        return [(_runnables(programs, classes), sequence) for sequence in sequences] or _refuse(classes[0])
    called, _ = functions = choose_functions(*programs, name)
    if called.owner and base.constructor(called.owner).required:
        raise InputError(
            f'{called.owner} takes arguments, so give calls: ["{called.owner}", "{called.name}"], [[...], [...]]'
        )
    runnables, given = _runnables(programs, functions), written_arguments(text, called.parameters, called.required)
    if not given and (cycle := _CYCLE.search(text) or re.search(r",\s*(-?\d+)\s*$", text)) and runnables[0].nodes[-1:]:
        extra = "pos" if cycle[1].lstrip("-").isdigit() else cycle[1]
        given = written_arguments(text, [*called.parameters, extra], len(called.parameters) + 1)
        runnables = _runnables(programs, functions, "cycle")
    ways = [(runnables, values) for values in given]
    return [*_repeated(programs, functions, given), *ways] or _refuse(called)


def _repeated(
    programs: _Programs, functions: _Functions, given: list[tuple[Any, ...]]
) -> Iterator[tuple[_Runnables, tuple[Any, ...]]]:
    """Something that is given single values, and remembers them, costs what many calls do."""
    called = functions[0]
    if not given or called.owner == "Solution" or any(isinstance(value, list | dict) for value in given[0]):
        return
    twice = ["new", called.name, called.name], [[], list(given[0]), list(given[0])]
    if not called.owner and not programs[0].only_defines:
        base, candidate = (
            Runnable(
                f"{program.source}\n\nclass _Module:\n    {called.name} = staticmethod({function.name})\n",
                "_Module",
                (),
                "calls",
            )
            for program, function in zip(programs, functions, strict=True)
        )
        # A cache is state too, but changes no answer.
        run = run_on(base, written_input(twice), DEFAULT_FUEL)
        if run.status == ExitStatus.OK and len(set(map(repr, json.loads(run.output)[1:]))) > 1:
            yield (base, candidate), twice
    elif called.owner and called.name == functions[1].name and functions[1].owner:
        classes = programs[0].constructor(called.owner), programs[1].constructor(functions[1].owner)
        if classes[0].parameters or any(isinstance(node, ast.Attribute) for node in ast.walk(classes[0].node)):
            queries = _queries(programs[0], called.owner)
            yield _runnables(programs, classes), (twice[0] + queries, twice[1] + [[] for _ in queries])


def _queries(program: Program, owner: str | None) -> list[str]:
    return [f.name for f in program.functions if f.owner == owner and not f.required and not f.name.startswith("_")]


def _call_sequence(programs: _Programs, text: str, name: str | None) -> tuple[_Functions, tuple[Any, ...]] | None:
    if not all(program.classes for program in programs):
        return None
    for arguments in filter(is_call_sequence, written_arguments(text, ["operations", "arguments"], 2)):
        first, *methods = arguments[0]
        classes = _constructors(programs, name or first)
        if classes and set(methods) <= {f.name for f in programs[0].functions} | {
            "__len__",
            "__contains__",
            "__getitem__",
            "__setitem__",
        }:
            return classes, arguments
    return None


def _constructors(programs: _Programs, name: str | None) -> _Functions | None:
    """Of the class with this name, or else of the last one that is no helper."""
    if not all(program.classes for program in programs):
        return None
    base, candidate = (
        named
        if (named := program.find(name or "")) and named.name == "__init__"
        else program.constructor(program.classes[-1].name)
        for program in programs
    )
    return base, candidate


def _runnables(programs: _Programs, functions: _Functions, *more_kinds: str) -> _Runnables:
    for program in programs:
        if program.reads_input and _fails_without_input(program):
            raise InputError(
                f"the {program.role} reads standard input as it loads, so its function cannot be called; "
                'put that code under `if __name__ == "__main__":`'
            )
    kinds = next(filter(any, map(Program.node_kinds, programs, functions)), [])
    answer = programs[0].answer_of(functions[0])
    base, candidate = (
        program.runnable(function, [*kinds, *more_kinds], answer)
        for program, function in zip(programs, functions, strict=True)
    )
    return base, candidate


def _fails_without_input(program: Program) -> bool:
    result = execute(program.source, mode="assert")
    return result.detail.startswith(("EOFError", "IndexError", "StopIteration", "ValueError"))


def _refuse(called: EntryPoint) -> Any:
    signature = f"{called.path.rpartition('.')[2]}({', '.join(called.parameters[:8])})"
    raise InputError(f"the example is not the arguments of {signature}, written as Python or JSON literals")
