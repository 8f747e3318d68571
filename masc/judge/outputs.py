"""When two outputs count as the same answer."""

import ast
import json
import math

from masc.sandbox.guest.canonical import canonical

TOLERANCE = 1e-6


def expected_json(literal: str) -> str:
    """A test's expected value, in the form in which the sandbox reports a returned one."""
    return json.dumps(canonical(ast.literal_eval(literal)))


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


def _same_token(first: str, second: str) -> bool:
    if first == second:
        return True
    if "." not in first + second:
        return False
    try:
        return _same(*(float(token) if "." in token else int(token) for token in (first, second)))
    except ValueError:
        return False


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
