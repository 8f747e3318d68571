"""When two outputs count as the same answer."""

import json
import math
import re
from itertools import takewhile
from operator import eq

from masc.python_source import parse_literal
from masc.sandbox.guest.canonical import canonical

TOLERANCE = 1e-6
_EXCERPT = 80
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def expected_json(literal: str) -> str:
    """A test's expected value, in the form in which the sandbox reports a returned one."""
    return json.dumps(canonical(parse_literal(literal)))


def same_stdout(first: str, second: str) -> bool:
    """Token by token, as contest judges compare: spacing is free, and decimals have a tolerance."""
    tokens = first.split(), second.split()
    return len(tokens[0]) == len(tokens[1]) and all(map(_same_token, *tokens))


def same_value(first: str, second: str) -> bool:
    """Two returned values, each as canonical JSON."""
    try:
        return first == second or _same(json.loads(first), json.loads(second))
    except (ValueError, RecursionError):
        return False


def contrast(base: str, candidate: str) -> str:
    """Two different answers in words, cut so that the place where they part is in view."""
    if max(len(base), len(candidate)) > _EXCERPT:
        base, candidate = " ".join(base.split()), " ".join(candidate.split())
    shared = sum(takewhile(bool, map(eq, base, candidate)))
    start = 0 if shared < _EXCERPT * 3 // 4 else shared - _EXCERPT // 4
    first, second = (f"{'...' if start else ''}{text[start : start + _EXCERPT]!r}" for text in (base, candidate))
    return f"the base gives {first} and the candidate {second}"


def _same_token(first: str, second: str) -> bool:
    if first == second:
        return True
    if not (_NUMBER.fullmatch(first) and _NUMBER.fullmatch(second)):
        return False
    try:
        numbers = [int(token) if token.lstrip("+-").isdecimal() else float(token) for token in (first, second)]
    except ValueError:  # More digits than any decimal could match.
        return False
    decimals = [number for number in numbers if isinstance(number, float)]
    # An infinite one is a word, such as the hash 12e999.
    return bool(decimals) and all(map(math.isfinite, decimals)) and _same(*numbers)


def _same(first: object, second: object) -> bool:
    match first, second:
        case list(), list():
            return len(first) == len(second) and all(map(_same, first, second))
        case dict(), dict():
            return first.keys() == second.keys() and all(_same(first[key], second[key]) for key in first)
        case float(), float():
            return math.isclose(first, second, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
        case (int(whole), float(real)) | (float(real), int(whole)):
            # No relative tolerance: 1000001.0 is not the integer 1000000.
            return math.isfinite(real) and round(real) == whole and abs(real - round(real)) <= TOLERANCE
    return first == second
