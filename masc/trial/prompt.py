"""How the coder is asked."""

from collections.abc import Mapping
from typing import Any

from masc.models import Message
from masc.task import Task
from masc.trial.extraction import DEMONSTRATIONS

IMPORTS = "Import only from the standard library."


def imports_of(stored: Mapping[str, Any]) -> str:
    """A run keeps the wording that it began with. Before format 3, the coder was told nothing."""
    return str(stored.get("imports", "")) if stored else IMPORTS


def coder_messages(task: Task, skill: str = "", imports: str = IMPORTS) -> tuple[Message, ...]:
    """The skill, the statement unedited, and the form of the answer."""
    note = f" {imports}" if imports else ""
    if task.language == "sql":
        form = "Answer with one SQLite query in a code block."
    elif task.entry_point:
        start = f" Complete this:\n```python\n{task.starter_code}\n```" if task.starter_code else ""
        form = f"Answer with Python code that defines `{task.entry_point}`, in one code block.{note}{start}"
    else:
        form = f"Answer with a Python program that reads standard input and prints the result, in one code block.{note}"
    parts = (skill.strip(), task.statement.strip(), form)
    return (Message(role="user", content="\n\n".join(part for part in parts if part)),)


def reply_opening(task: Task) -> str:
    """Small models answer far better when their reply is begun. A final newline would split the indent's token."""
    if task.language == "sql":
        return "```sql"
    return f"```python\n{task.starter_code}".rstrip() if task.entry_point else "```python"


def reply_stops(task: Task) -> tuple[str, ...]:
    return ("```", *DEMONSTRATIONS) if task.entry_point else ("```",)
