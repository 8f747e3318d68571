"""Works out how to run two programs that come without a task: as scripts, or by calling which function."""

import ast
import re
from typing import Literal, NamedTuple

from masc.errors import InputError
from masc.python_source import parse_module

ENTRY_POINT = "_masc_entry"
_READS_INPUT = re.compile(r"\binput\b\s*[(),\n]|\bstdin\b|\bopen\(\s*0|\bos\.read\b|\bfileinput\b")


Answer = Literal["returned", "printed", "arguments"]
"""Where a function leaves its result."""

_CALLS: dict[Answer, str] = {
    "returned": "return {call}",
    "arguments": "{call}\n    return arguments",
    "printed": """import io, sys
    terminal, sys.stdout = sys.stdout, io.StringIO()
    {call}
    printed, sys.stdout = sys.stdout.getvalue(), terminal
    return ' '.join(printed.split())""",
}


class EntryPoint(NamedTuple):
    """Something that a caller outside the program could call."""

    owner: str | None
    """Its class, if it is a method."""
    node: ast.FunctionDef

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def parameters(self) -> list[str]:
        names = [argument.arg for argument in (*self.node.args.posonlyargs, *self.node.args.args)]
        static = any(ast.unparse(decorator) == "staticmethod" for decorator in self.node.decorator_list)
        extra = [f"argument {number}" for number in range(100)] if self.node.args.vararg else []
        return names[bool(self.owner and not static) :] + extra

    @property
    def required(self) -> int:
        named = [name for name in self.parameters if name.isidentifier()]
        return len(named) - len(self.node.args.defaults)

    @property
    def returns_nothing(self) -> bool:
        pending: list[ast.AST] = list(self.node.body)
        while pending:
            node = pending.pop()
            match node:
                case ast.Return(None | ast.Constant(None)):
                    continue
                case ast.Return() | ast.Yield() | ast.YieldFrom():
                    return False
            if not isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
                pending += ast.iter_child_nodes(node)
        return True


class Program(NamedTuple):
    role: str
    source: str
    tree: ast.Module

    @classmethod
    def read(cls, role: str, source: str) -> "Program":
        if not source.strip():
            raise InputError(f"the {role} is empty")
        try:
            return cls(role, source, parse_module(source))
        except SyntaxError as error:
            raise InputError(f"the {role} is not valid Python: line {error.lineno}: {error.msg}") from error
        except (ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"the {role} is not valid Python, or is nested too deeply") from error

    @property
    def reads_input(self) -> bool:
        return bool(_READS_INPUT.search(self.source))

    @property
    def functions(self) -> list[EntryPoint]:
        found = {}
        for node in self.tree.body:
            owner = node.name if isinstance(node, ast.ClassDef) else None
            for member in node.body if isinstance(node, ast.ClassDef) else [node]:
                if isinstance(member, ast.FunctionDef) and not member.name.startswith("__"):
                    found[owner, member.name] = EntryPoint(owner, member)
        return list(found.values())

    @property
    def entries(self) -> list[EntryPoint]:
        """The functions that take input and are not another's helper. `Solution`'s methods come before all else."""
        usable = [f for f in self.functions if f.parameters and not f.name.startswith(("_", "test"))]
        usable = [f for f in usable if f.owner == "Solution"] or [f for f in usable if not f.owner] or usable
        callers = [f for f in self.functions if f.parameters and not f.name.startswith("test")]
        used = {name for caller in callers for name in _mentions(caller.node) - {caller.name}}
        return [function for function in usable if function.name not in used] or usable

    @property
    def only_defines(self) -> bool:
        """Whether running the file would do nothing but define functions."""
        definitions = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
        return bool(self.entries) and all(isinstance(node, definitions) for node in self.tree.body)

    def answer_of(self, function: EntryPoint) -> Answer:
        if not function.returns_nothing:
            return "returned"
        helpers = {helper.name: helper for helper in self.functions}
        pending = [function]
        while pending:
            node = pending.pop().node
            names = _mentions(node)
            if "print" in names or any(isinstance(n, ast.Attribute) and n.attr == "stdout" for n in ast.walk(node)):
                return "printed"
            pending += [helpers.pop(name) for name in names & helpers.keys()]
        return "arguments"


def choose_functions(base: Program, candidate: Program, name: str | None) -> tuple[EntryPoint, EntryPoint]:
    """The function to call in each program. They need not have one name."""
    programs = base, candidate
    if name:
        named = [[f for f in program.functions if name in (f.name, f"{f.owner}.{f.name}")] for program in programs]
        if not any(named):
            raise InputError(f"neither program defines {name}")
        options = [found[-1:] or program.entries for found, program in zip(named, programs, strict=True)]
    else:
        options = [program.entries for program in programs]
        common = {f.name for f in options[0]} & {f.name for f in options[1]}
        options = [[f for f in found if f.name in common] or found for found in options]
    for side, other in ((0, 1), (1, 0)):
        if len(options[side]) > 1 and len(options[other]) == 1:
            wanted = options[other][0]
            alike = [f for f in options[side] if f.name == wanted.name]
            options[side] = alike or [f for f in options[side] if f.required == wanted.required] or options[side]
    for found, program in zip(options, programs, strict=True):
        if not found:
            raise InputError(f"the {program.role} defines no function that takes arguments")
        if len(found) > 1:
            names = ", ".join(function.name for function in found)
            raise InputError(f"the {program.role} defines {names}; choose one with --function")
    return options[0][0], options[1][0]


def with_entry_point(program: Program, function: EntryPoint, answer: Answer) -> str:
    """The source, callable as ENTRY_POINT. It returns the answer, wherever the function leaves it."""
    callee = f"{function.owner}().{function.name}" if function.owner else function.name
    body = _CALLS[answer].format(call=f"{callee}(*arguments)")
    return f"{program.source}\n\n\ndef {ENTRY_POINT}(*arguments):\n    {body}\n"


def _mentions(function: ast.FunctionDef) -> set[str]:
    names, assigned = set(), set()
    for node in ast.walk(function):
        match node:
            case ast.Name(name, ast.Store()):
                assigned.add(name)
            case ast.Name(name) | ast.Attribute(ast.Name("self" | "cls" | "Solution"), name):
                names.add(name)
    return names - assigned - {argument.arg for argument in function.args.args}
