"""MBPP (Austin et al. 2021), in its upstream rows: the full set and the sanitised one."""

import ast
from collections.abc import Iterator

from pydantic import AliasChoices, BaseModel, Field

from masc.python_source import parse_python
from masc.rows import Row, is_blank
from masc.task import Task
from masc.tasks.sources import Location, each_row
from masc.tasks.sources.humaneval import find_function, header

COLUMNS = {"task_id", "code", "test_list"}
FILES = ("sanitized-mbpp.json", "mbpp.jsonl")


class _Row(BaseModel):
    task_id: int | str
    text: str = Field(validation_alias=AliasChoices("text", "prompt"))
    code: str
    test_list: list[str] = Field(min_length=1)
    challenge_test_list: list[str] = []
    test_imports: list[str] = []
    test_setup_code: str = ""


def matches(location: Location) -> bool:
    return location.has_rows(COLUMNS, FILES)


def read(location: Location) -> Iterator[Task]:
    return each_row(location.rows(FILES), from_row)


def from_row(fields: Row) -> Task:
    row = _Row.model_validate({name: value for name, value in fields.items() if not is_blank(value)})
    code = row.code.replace("\r\n", "\n")
    setup = "\n".join([*row.test_imports, row.test_setup_code.replace("\r\n", "\n")]).strip()
    tests = [f"{setup}\n{test}".lstrip() for test in (*row.test_list, *row.challenge_test_list)]
    statement = f"{row.text.strip()}\n\nYour code should pass this test:\n\n```python\n{tests[0]}\n```"
    task = Task(id=str(row.task_id), statement=statement, assertions=tuple(tests), references=(code,))
    tree = parse_python(code)
    called = _names(row.test_list[0], calls=True)
    function = next(filter(None, (find_function(tree, name) for name in called)), None)
    if tree is None or function is None:
        return task.updated(defect="the first test calls no function of the solution")
    # The tests build their arguments from the solution's classes, so the coder needs those. Its imports and
    # helpers would give the method away.
    needed = {name for test in tests for name in _names(test)} - {function.name}
    given = [
        ast.unparse(node)
        for node in tree.body
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name in needed
    ]
    imports = [ast.unparse(node) for node in tree.body if _imports(node, needed)]
    starter = "\n\n\n".join(filter(None, ["\n".join(imports), *given, header(function)]))
    return task.updated(entry_point=function.name, starter_code=starter)


def _names(code: str, calls: bool = False) -> list[str]:
    """The names that the code uses, or only those that it calls, outermost first."""
    nodes = list(ast.walk(parse_python(code) or ast.Pass()))
    if calls:
        nodes = [node.func for node in nodes if isinstance(node, ast.Call)]
    return [node.id for node in nodes if isinstance(node, ast.Name)]


def _imports(node: ast.stmt, names: set[str]) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom) and any((a.asname or a.name) in names for a in node.names)
