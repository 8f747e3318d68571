"""How the coder is asked, and how its code is taken from its reply."""

import re
import textwrap

from masc.models import Message
from masc.models.structured import without_reasoning
from masc.python_source import parse_module
from masc.task import Task

_FENCE = re.compile(
    r"^([ \t]*)(`{3,}|~{3,})[ \t]*([\w+-]*)[^\n`]*\n(.*?)(?:^[ \t]*\2|\2[ \t]*$|\Z)", re.DOTALL | re.MULTILINE
)
# What follows a function at the left margin is a demonstration, often with wrong expectations.
_DEMONSTRATIONS = ("\nprint(", "\nassert ", "\nif __name__", "\n# Test", "\n# Example")


def coder_messages(task: Task, skill: str = "") -> tuple[Message, ...]:
    """The skill, the statement unedited, and the form of the answer."""
    if task.language == "sql":
        form = "Answer with one SQLite query in a code block."
    elif task.entry_point:
        start = f" Complete this:\n```python\n{task.starter_code}\n```" if task.starter_code else ""
        form = f"Answer with Python code that defines `{task.entry_point}`, in one code block.{start}"
    else:
        form = "Answer with a Python program that reads standard input and prints the result, in one code block."
    parts = (skill.strip(), task.statement.strip(), form)
    return (Message(role="user", content="\n\n".join(part for part in parts if part)),)


def reply_opening(task: Task) -> str:
    """Small models answer far better when their reply is begun. A final newline would split the indent's token."""
    if task.language == "sql":
        return "```sql"
    return f"```python\n{task.starter_code}".rstrip() if task.entry_point else "```python"


def reply_stops(task: Task) -> tuple[str, ...]:
    return ("```", *_DEMONSTRATIONS) if task.entry_point else ("```",)


def extract_code(reply: str, task: Task) -> str:
    """The program in a reply: the last block that looks like a solution, since drafts come before final answers."""
    text = without_reasoning(reply).replace("\r\n", "\n").replace("\r", "\n")
    labels = ("sql", "sqlite", "") if task.language == "sql" else ("python", "python3", "py", "")
    blocks = [_unindented(match[4], match[1]) for match in _FENCE.finditer(text) if match[3].lower() in labels]
    if task.language == "sql":
        mark = r"(?i)\bselect\b"
    else:
        mark = rf"\bdef {re.escape(task.entry_point)}\b" if task.entry_point else r"\binput\s*\(|\bstdin\b|open\(0"
    solutions = [block for block in blocks if re.search(mark, block)]
    code = solutions[-1] if solutions else max(blocks, key=len, default=text)
    return (_without_demonstrations(code) if task.entry_point else code).strip("\n").rstrip()


def _without_demonstrations(code: str) -> str:
    try:
        statements = parse_module(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return code
    lines = code.split("\n")
    for statement in reversed(statements):
        if statement.col_offset == 0 and f"\n{lines[statement.lineno - 1]}".startswith(_DEMONSTRATIONS):
            del lines[statement.lineno - 1 : statement.end_lineno]
    return "\n".join(lines)


def _unindented(block: str, fence_indent: str) -> str:
    return textwrap.dedent(block) if fence_indent else block
