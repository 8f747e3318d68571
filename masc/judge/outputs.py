"""When two outputs count as the same answer."""

import json
import math
import re
from functools import partial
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


def same_stdout(first: str, second: str, rounding: float = TOLERANCE) -> bool:
    """Token by token, as contest judges compare: spacing is free, and decimals have a tolerance."""
    tokens = first.split(), second.split()
    return len(tokens[0]) == len(tokens[1]) and all(map(partial(_same_token, rounding), *tokens))


def same_value(first: str, second: str, rounding: float = TOLERANCE) -> bool:
    """Two returned values, each as canonical JSON."""
    try:
        return first == second or _same(rounding, json.loads(first), json.loads(second))
    except (ValueError, RecursionError):
        return False


def rounding_of(input: str) -> float:
    """How far rounding can leave a result from zero: what a sum of the numbers loses, or of squares of decimals."""
    sizes = [min(abs(float(match[0])), 1e30) for match in _NUMBER.finditer(input)] or [1.0]
    return min(4e-16 * sum(sizes) * max([1, *(size for size in sizes if size % 1)]), TOLERANCE)


def unordered(answer: str, is_value: bool) -> str:
    """With every list, or the lines and the tokens of each, in one order."""
    if not is_value:
        lines = sorted(sorted(line.split()) for line in answer.splitlines())
        return " ".join(token for line in lines for token in line)
    try:
        return json.dumps(_sorted(json.loads(answer)), sort_keys=True)
    except (ValueError, RecursionError):
        return answer


def contrast(base: str, candidate: str) -> str:
    """Two different answers in words, cut so that the place where they part is in view."""
    if max(len(base), len(candidate)) > _EXCERPT:
        base, candidate = " ".join(base.split()), " ".join(candidate.split())
    shared = sum(takewhile(bool, map(eq, base, candidate)))
    start = 0 if shared < _EXCERPT * 3 // 4 else shared - _EXCERPT // 4
    first, second = (f"{'...' if start else ''}{text[start : start + _EXCERPT]!r}" for text in (base, candidate))
    return f"the base gives {first} and the candidate {second}"


def _sorted(value: object) -> object:
    match value:
        case {"<set>": list(items)} | list(items):
            return sorted(map(_sorted, items), key=partial(json.dumps, sort_keys=True))
        case dict():
            return {key: _sorted(item) for key, item in value.items()}
    return value


def _same_token(rounding: float, first: str, second: str) -> bool:
    if first == second:
        return True
    if not (_NUMBER.fullmatch(first) and _NUMBER.fullmatch(second)):
        return False
    try:
        numbers = [int(token) if token.lstrip("+-").isdecimal() else float(token) for token in (first, second)]
    except ValueError:  # More digits than any decimal could match.
        return False
    decimals = [number for number in numbers if isinstance(number, float)]
    rounding = TOLERANCE if re.search(r"\.\d{5,10}( |$)", f"{first} {second}") else rounding  # Printed to fixed places.
    # An infinite one is a word, such as the hash 12e999.
    return bool(decimals) and all(map(math.isfinite, decimals)) and _same(rounding, *numbers)


def _same(rounding: float, first: object, second: object) -> bool:
    match first, second:
        case list(), list():
            return len(first) == len(second) and all(map(partial(_same, rounding), first, second))
        case dict(), dict():
            return first.keys() == second.keys() and all(_same(rounding, first[key], second[key]) for key in first)
        case float(), float():
            # Small numbers must agree in their first digits, unless rounding could have made them.
            allowed = min(max(rounding, abs(first) / 100), TOLERANCE)
            return math.isclose(first, second, rel_tol=TOLERANCE, abs_tol=allowed)
        case (int(whole), float(real)) | (float(real), int(whole)):
            # No relative tolerance: 1000001.0 is not the integer 1000000.
            return (
                math.isfinite(real)
                and round(real) == whole
                and abs(real - round(real)) <= (TOLERANCE if whole else rounding)
            )
    return first == second
