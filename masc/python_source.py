"""Parsing Python on the host, which runs none of it."""

import ast
import re
import threading
import warnings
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
