"""HumanEval (Chen et al. 2021), in its upstream rows."""

import ast
from collections.abc import Iterator

from masc.python_source import parse_python
from masc.rows import Row, identifier, is_blank
from masc.task import Task
from masc.tasks.sources import Location, each_row

COLUMNS = {"task_id", "prompt", "entry_point", "test"}
FILES = ("HumanEval.jsonl.gz", "HumanEval.jsonl")


def matches(location: Location) -> bool:
    return location.has_rows(COLUMNS, FILES)


def read(location: Location) -> Iterator[Task]:
    return each_row(location.rows(FILES), from_row)


def from_row(row: Row) -> Task:
    prompt, entry_point, solution = row["prompt"], row["entry_point"], row.get("canonical_solution")
    # Validates the fields' types before they are used.
    task = Task(
        id=str(identifier(row["task_id"])), statement=prompt, entry_point=entry_point, assertions=(row["test"],)
    )
    tree = parse_python(prompt) or parse_python(f"{prompt.rstrip()}\n    pass")
    function = find_function(tree, entry_point)
    if function is None:
        return task.updated(defect=f"the prompt does not define {entry_point}")
    preamble = "\n".join(prompt.splitlines()[: function.lineno - 1]).strip()
    return task.updated(
        statement=f"Complete the function `{entry_point}`.\n\n```python\n{prompt.strip()}\n```",
        starter_code=f"{preamble}\n\n\n{header(function)}".lstrip(),
        assertions=(_with_helpers(preamble, row["test"], entry_point),),
        references=() if is_blank(solution) else (f"{prompt}{solution}",),
    )


def find_function(tree: ast.Module | None, name: str) -> ast.FunctionDef | None:
    functions = [node for node in (tree.body if tree else []) if isinstance(node, ast.FunctionDef)]
    return next((function for function in reversed(functions) if function.name == name), None)


def header(function: ast.FunctionDef) -> str:
    """The `def` line."""
    result = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    return f"def {function.name}({ast.unparse(function.args)}){result}:"


def _with_helpers(preamble: str, test: str, entry_point: str) -> str:
    """The test in a namespace of its own, so that its names replace none of the solution's."""
    code = f"{preamble}\n{test}\ncheck({entry_point})"
    return f"exec({code!r}, dict(globals()))"
