"""Takes the program from a coder's reply, with whatever it relies on from the prompt and from earlier blocks."""

import ast
import re
from collections.abc import Sequence
from functools import partial

from masc.languages.blocks import up_to_solution
from masc.python_source import as_module, bound_names, free_names, parse_python
from masc.task import Task

DEMONSTRATIONS = ("\nprint(", "\nassert ", "\nif __name__", "\n# Test", "\n# Example")
"""What follows a function at the left margin is a demonstration, often with wrong expectations."""
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign)


def extract(reply: str, task: Task) -> str:
    *earlier, code = up_to_solution(reply, ("python", "python3", "py"), partial(_likeness, task))
    code = _without_demonstrations(_under_header(code, task)) if task.entry_point else code
    return _with_definitions(code, [as_module(task.starter_code), *earlier], task.entry_point).strip("\n").rstrip()


def _likeness(task: Task, block: str, named: bool) -> int:
    """A block with no language may be a transcript, so it must also be code."""
    if block.lstrip().startswith((">>>", "$ ")):
        return 0
    tree = parse_python(block)
    if task.entry_point:
        solves = re.search(rf"\b(def|class) {re.escape(task.entry_point)}\b", block)
    else:
        solves = re.search(r"\binput\s*\(|\bstdin\b|open\(0", block)
        calls = any(isinstance(node, ast.Call) for node in ast.walk(tree)) if tree else "(" in block
        solves = solves if calls else None
    return 2 if solves and (tree or named) else int(named or bool(solves))


def _under_header(code: str, task: Task) -> str:
    """Asked to complete a function, a coder may give only its body."""
    whole = f"{task.starter_code}\n{code}"
    return (
        whole
        if code.lstrip("\n")[:1].isspace() and f"def {task.entry_point}" not in code and parse_python(whole)
        else code
    )


def _with_definitions(code: str, sources: Sequence[str], entry_point: str | None) -> str:
    """Put before the code what it uses and does not define. A later source's definition holds."""
    if not (tree := parse_python(code)):
        return code
    offered = [
        (node, source)
        for source in sources
        for node in (parse_python(source) or ast.Module([], [])).body
        if isinstance(node, _DEFINITIONS) and not {entry_point, "Solution"}.intersection(bound_names(node))
    ]
    providers = {name: index for index, (node, _) in enumerate(offered) for name in bound_names(node)}
    own = {name for node in tree.body for name in bound_names(node)}
    # An import of everything from a module may provide any name.
    taken = {index for index, (node, _) in enumerate(offered) if "*" in bound_names(node) and "*" not in own}
    wanted = list(free_names(tree))
    while wanted:
        if (name := wanted.pop()) not in own and (index := providers.get(name, -1)) not in {-1, *taken}:
            taken.add(index)
            wanted += free_names(offered[index][0])
    if not taken:
        return code
    # The starter's classes may name themselves in their annotations.
    taken |= {index for index, (node, _) in enumerate(offered[:1]) if getattr(node, "module", "") == "__future__"}
    futures = [node.end_lineno or 0 for node in tree.body if getattr(node, "module", "") == "__future__"]
    lines, start = code.strip("\n" * (not futures)).split("\n"), max(futures, default=0)
    return "\n".join([*lines[:start], *(f"{_text(*offered[index])}\n" for index in sorted(taken)), *lines[start:]])


def _text(node: ast.stmt, source: str) -> str:
    decorators = (f"@{ast.get_source_segment(source, each)}\n" for each in getattr(node, "decorator_list", ()))
    return "".join(decorators) + (ast.get_source_segment(source, node) or "")


def _without_demonstrations(code: str) -> str:
    lines = code.split("\n")
    for statement in reversed(tree.body if (tree := parse_python(code)) else []):
        if statement.col_offset == 0 and f"\n{lines[statement.lineno - 1]}".startswith(DEMONSTRATIONS):
            del lines[statement.lineno - 1 : statement.end_lineno]
    return "\n".join(lines)
