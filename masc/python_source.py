"""Parsing Python on the host, which runs none of it."""

import ast
import threading
import warnings
from typing import Any

# CPython 3.11 keeps the parser's depth for the whole process, and raises SystemError if two threads parse at once.
_PARSER = threading.Lock()


def parse_module(source: str) -> ast.Module:
    with _PARSER, warnings.catch_warnings(action="ignore"):  # Of odd escapes in someone else's strings.
        return ast.parse(source)


def parse_literal(text: str) -> Any:
    with _PARSER:
        return ast.literal_eval(text)
