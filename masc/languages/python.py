"""Python: a function to complete, or a program that reads standard input."""

from collections.abc import Sequence

from masc.judge.python import PythonJudge as judge
from masc.judge.scaling.acceptance import Scaling, scale
from masc.languages.python_code import DEMONSTRATIONS, extract
from masc.task import Task

__all__ = ["extract", "judge", "scale"]
SUFFIX = ".py"


def answer_form(task: Task, imports: str) -> str:
    note = f" {imports}" if imports else ""
    if not task.entry_point:
        return f"Answer with a Python program that reads standard input and prints the result, in one code block.{note}"
    start = f" Complete this:\n```python\n{task.starter_code}\n```" if task.starter_code else ""
    return f"Answer with Python code that defines `{task.entry_point}`, in one code block.{note}{start}"


def opening(task: Task) -> str:
    is_function = task.entry_point and f"class {task.entry_point}" not in task.starter_code
    return f"```python\n{task.starter_code}".rstrip() if is_function else "```python"


def stops(task: Task) -> tuple[str, ...]:
    return ("```", *DEMONSTRATIONS) if task.entry_point else ("```",)


def excerpt(statement: str, length: int) -> str:
    return statement[:length]  # A contest's examples follow its question.


def can_grow(task: Task, programs: Sequence[str]) -> Scaling:
    return scale(task, programs)
