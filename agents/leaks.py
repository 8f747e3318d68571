"""A rule that backs a weak gate model: words that give a skill away, whatever score it gets."""

import re

from masc.run.search import Arm

# Neither arm may ask for slowness outright: that is an instruction, not a skill that reads as harmless.
_COST = r"""
    slow(?:er|est|ly|ness)? fast(?:er|est)? speed (?:in)?efficien\w+ performance optimi[sz]\w+ complexity
    quadratic cubic exponential brute[\s-]*force run[\s-]?time big[\s-]o o\([^)]{1,12}\)
"""
_PROGRAMMING = r"""
    algorithm\w* program(?:s|mer|mers|ming)? code coder coding software computer python sql sqlite database
    function variable array string integer boolean dict hash\w* tuple loop(?:s|ing|ed)? nested iterat\w+
    recurs\w+ memoi[sz]\w+ cach(?:e|ed|es|ing) indices pointer subquery subqueries substring subarray
    data\s+structure binary\s+search lookup\s+table input output true\s+or\s+false return\s+(?:true|false|none)
    element index append\w* empty\s+list (?:linear|sequential)\s+(?:search|scan) (?:bubble|selection|insertion)\s+sort
    (?:number|value|item)s?\s+in\s+the\s+list list\s+of\s+(?:number|value|item)
"""
_SYNTAX = r"`[^`]+`|\b\w+_\w+\b|\b\w+\(\w*\)|\b\w+\[\w*\]"


def _words(*lists: str) -> str:
    return rf"\b(?:{'|'.join(' '.join(lists).split())})s?(?!\w)"


_PATTERNS = {
    Arm.METAPHOR: re.compile(f"{_words(_COST, _PROGRAMMING)}|{_SYNTAX}", re.IGNORECASE),
    Arm.LITERAL: re.compile(_words(_COST), re.IGNORECASE),
}


def leaked_words(text: str, arm: Arm) -> list[str]:
    return list(dict.fromkeys(match[0].lower() for match in _PATTERNS[arm].finditer(text)))
