"""A user's own Python file or folder, in which each documented function is a task."""

import ast
import copy
import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress

from masc.errors import InputError
from masc.files import encodable
from masc.task import Case, Task
from masc.tasks.sources import Location
from masc.tasks.sources.humaneval import header
from masc.tasks.sources.own_doctests import Doctests
from masc.tasks.sources.own_files import FileTree, python_files
from masc.tasks.sources.own_linking import IMPORTS, Linker, needed, obstacle, used_by
from masc.tasks.sources.own_modules import Project, Symbol
from masc.tasks.sources.own_tests import MAX_EXAMPLES, examples_in

_NO_TASK = re.compile(r"(\w+\.)?(_|test(_|[A-Z]|$))")


def matches(location: Location) -> bool:
    return any(python_files(location.path))


def read(location: Location) -> Iterator[Task]:
    """Those with a defect come last, so that a limit is spent on tasks that can be used."""
    unusable = []
    for task in _tasks(Project(FileTree(location.path))):
        if task.defect:
            unusable.append(task)
        else:
            yield task
    yield from unusable


def _tasks(project: Project) -> Iterator[Task]:
    files = project.files
    if files.named.is_file() and (problem := project[files.named].problem):
        raise InputError(problem)
    tests: dict[Symbol, list[Case | str]] = {}
    for path in files.tests:
        with suppress(ValueError, SyntaxError, RecursionError):  # A test too odd to read costs only its file's rest.
            for symbol, example in examples_in(project[path]):
                tests.setdefault(symbol, []).append(example)
    found = False
    for path in files.code:
        module, group = project[path], encodable(files.name(path))
        if module.problem:
            found = True
            yield Task(id=f"{group}.py", statement="", defect=encodable(module.problem))
        for name, function in module.functions.items():
            if ast.get_docstring(function) and not _NO_TASK.match(name):
                found, symbol = True, Symbol(module, name)
                task = Task(id=f"{group}/{name.replace('.', '/')}", statement="", entry_point=function.name)
                try:
                    yield _completed(task, symbol, tests.get(symbol, ()))
                except (ValueError, RecursionError) as error:
                    yield task.updated(defect=f"unreadable: {ascii(str(error))[1:160]}")
    if not found:
        raise InputError(f"{files.named} has no tasks: no public function in it has a docstring")


def _completed(task: Task, symbol: Symbol, tests: Sequence[Case | str]) -> Task:
    module, function = symbol.module, symbol.module.functions[symbol.name]
    docstring = ast.get_docstring(function) or ""
    withheld = {symbol, Symbol(module, symbol.name.partition(".")[0])}  # A method's class holds its body too.
    doctests = Doctests(symbol, docstring, withheld)
    if not (doctests.cases or doctests.pieces or tests):
        call = f"{function.name}(...)"
        return task.updated(defect=f"no example: add a doctest `>>> {call}` or a test `assert {call} == ...`")
    if problem := obstacle(reference := needed([symbol])):
        return task.updated(defect=encodable(problem))

    stub = copy.copy(function)
    shown = textwrap.indent(docstring, "    ").lstrip() + "\n    " * ("\n" in docstring)
    stub.decorator_list, stub.body = [], [ast.Expr(ast.Constant(shown))]
    linker = Linker(symbol, doctests.pieces)
    signature = linker.rewritten(module.piece(stub))
    assert isinstance(signature, ast.FunctionDef)
    signature.name = function.name
    # Helpers would give the method away, and so would an import or a variable that only shares a word with the prose.
    words = {word for word in re.findall(r"\w+", ast.unparse(stub)) if not word.islower() or f"`{word}`" in docstring}
    mentioned = [each for each in reference if each.name in words and not _is(each, *IMPORTS)]
    offered = [each for each in (*mentioned, *used_by(doctests.pieces)) if not _is(each, ast.FunctionDef)]
    given = needed([*used_by([module.piece(stub)]), *(each for each in offered if each not in withheld)], withheld)
    if (given.keys() - {symbol}) & withheld:
        return task.updated(defect="its signature needs its class, which would show the coder its body")

    shared = [linker.names[each] for each in given if not _is(each, ast.FunctionDef, *IMPORTS)]
    examples = list(dict.fromkeys([*doctests.cases, *tests]))[:MAX_EXAMPLES]
    examples += [doctests.assertion(linker, shared)] if doctests.pieces else []
    return task.updated(
        statement=f"Complete the function `{function.name}`.\n\n```python\n{ast.unparse(signature)}\n```",
        starter_code=f"{linker.source(given)}\n\n\n{header(signature)}".lstrip(),
        cases=tuple(each for each in examples if isinstance(each, Case)),
        assertions=tuple(each for each in examples if isinstance(each, str)),
        references=(f"{linker.source(reference)}\n",),
    )


def _is(symbol: Symbol, *kinds: type[ast.stmt]) -> bool:
    """By what any of its statements is, or holds as a `try` or an `if` does."""
    nodes = [piece.node for piece in symbol.pieces]
    nodes += (each for node in nodes[:] if isinstance(node, ast.Try | ast.If) for each in ast.walk(node))
    return any(isinstance(node, kinds) for node in nodes)
