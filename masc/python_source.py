"""Parsing Python on the host, which runs none of it."""

import ast
import re
import threading
import warnings
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

# CPython 3.11 keeps the parser's depth for the whole process, and raises SystemError if two threads parse at once.
_PARSER = threading.Lock()
_LONG_DIGITS = re.compile(r"(?<![\w.])\d{4000,100000}(?![\w.])")
_STRING_OR_LONG = re.compile(rf"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")|{_LONG_DIGITS.pattern}""")


def parse_module(source: str) -> ast.Module:
    with _PARSER, warnings.catch_warnings(action="ignore"):  # Of odd escapes in someone else's strings.
        return ast.parse(source)


def parse_python(source: str) -> ast.Module | None:
    """The syntax tree, or None."""
    try:
        return parse_module(source)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None


def as_module(starter: str) -> str:
    """Starter code with bodies, so that it parses."""
    if parse_python(starter):
        return starter
    filled = re.sub(r"(?m)^([ \t]*)def .*:[ \t]*$(?!\s*\n\1[ \t]+\S)", r"\g<0> pass", starter)
    endings = (f"{starter}\n{indent}pass" for indent in ("    ", "        ", "\t", "\t\t"))
    return next((source for source in (*endings, filled) if parse_python(source)), "")


def parse_literal(text: str) -> Any:
    """Python refuses a decimal integer of over 4,300 digits, so those are parsed in hexadecimal."""
    if _LONG_DIGITS.search(text):
        text = _STRING_OR_LONG.sub(lambda match: match[1] or hex(int(Decimal(match[0]))), text)
    with _PARSER:
        return ast.literal_eval(text)


def bound_names(node: ast.AST) -> Iterator[str]:
    """The names that a statement gives a value in its own scope."""
    waiting = [node]
    while waiting:
        match node := waiting.pop():
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                yield name
            case ast.alias(name, alias):
                yield (alias or name).partition(".")[0]
            case ast.comprehension(_, source, conditions):
                waiting += [source, *conditions]
            case _:
                waiting += ast.iter_child_nodes(node)


def free_names(node: ast.AST) -> set[str]:
    return {name.id for name in free_uses(node)}


def free_uses(node: ast.AST) -> dict[ast.Name, set[str]]:
    """Each mention of a name that belongs to the module, with the local names at that place."""
    waiting: list[tuple[ast.AST, set[str]]] = [(node, set())]
    free = {}
    fields: set[ast.expr] = set()
    while waiting:
        node, local = waiting.pop()
        inside: list[ast.AST] = []
        own: set[str] = set()
        match node:
            case ast.Name(name) if name not in local and node not in fields:
                free[node] = local
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():  # Its defaults are worked out outside it.
                inside = [node.body] if isinstance(node, ast.Lambda) else [*node.body]
                own = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
                own |= local | {name for each in inside for name in bound_names(each)}
                own -= {name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names}
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                waiting.append((node.generators[0].iter, local))
                local = local | {name for each in node.generators for name in bound_names(each.target)}
            case ast.ExceptHandler(name=str(name)):
                local = local | {name}
            case ast.ClassDef():
                fields |= {each.target for each in node.body if isinstance(each, ast.AnnAssign)}
                fields |= {target for each in node.body if isinstance(each, ast.Assign) for target in each.targets}
        within = set(inside)
        waiting += ((child, own if child in within else local) for child in ast.iter_child_nodes(node))
    return free
