"""Regular expressions that backtrack exponentially.

That happens when a repeat can go round by two different routes on the same text. The pattern is turned into an
automaton with a state for each character position, and two copies of it are walked in step to look for such routes.
"""

import re
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from typing import Any

_PARSER = import_module("re._parser")  # the only way to a pattern's tree; it has no type stubs
_MAX_POSITIONS = 120
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


class _TooLong(Exception):
    pass


@dataclass
class _Part:
    """The positions at which a piece of a pattern can begin and end, each with its number of routes."""

    first: Counter[int] = field(default_factory=Counter)
    last: Counter[int] = field(default_factory=Counter)
    optional: bool = True


@lru_cache(256)
def backtracks(pattern: str, flags: int, whole: bool) -> bool:
    """`whole` says that the match must reach the end of the text, as `fullmatch`'s must."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = _PARSER.parse(pattern, flags)
        automaton = _Automaton(pattern, tree.state.flags)
        ends = automaton.sequence(tree).last
    except (re.error, _TooLong, OverflowError, ValueError):
        return False
    # Once the pattern is satisfied nothing can fail, so there is no more going back.
    return automaton.is_ambiguous(set() if whole else set(ends))


class _Automaton:
    def __init__(self, pattern: str, flags: int) -> None:
        self.alphabet, self.flags = frozenset(map(chr, range(256))) | set(pattern), flags
        self.letters: list[frozenset[str]] = []
        self.follow: defaultdict[int, Counter[int]] = defaultdict(Counter)

    def sequence(self, items: Any) -> _Part:
        whole = _Part()
        for code, argument in items:
            whole = self._then(whole, self._item(str(code), argument))
        return whole

    def _then(self, before: _Part, after: _Part) -> _Part:
        self._link(before, after)
        first = before.first + after.first if before.optional else before.first
        last = before.last + after.last if after.optional else after.last
        return _Part(first, last, before.optional and after.optional)

    def _link(self, before: _Part, after: _Part) -> None:
        for position in before.last:
            self.follow[position] += after.first

    def _item(self, code: str, argument: Any) -> _Part:
        if code == "SUBPATTERN":
            return self.sequence(argument[-1])
        if code == "BRANCH":
            parts = [self.sequence(branch) for branch in argument[1]]
            first, last = sum((p.first for p in parts), Counter()), sum((p.last for p in parts), Counter())
            return _Part(first, last, any(part.optional for part in parts))
        if code in ("MAX_REPEAT", "MIN_REPEAT"):
            return self._repeat(*argument)
        if code == "AT" and "BEGINNING" in str(argument):
            return _Part()
        # Anchors, look-arounds, back-references and atomic groups match no letter here, and so end every route.
        if len(self.letters) >= _MAX_POSITIONS:
            raise _TooLong
        self.letters.append(self._matching(code, argument))
        position = len(self.letters) - 1
        return _Part(Counter([position]), Counter([position]), False)

    def _repeat(self, least: int, most: int, body: Any) -> _Part:
        whole, unbounded = _Part(), most == _PARSER.MAXREPEAT
        for _ in range(min(least - unbounded, _MAX_POSITIONS)):
            whole = self._then(whole, self.sequence(body))
        if most > least:
            # `{0,9}` is taken for `?`, since copies that are each optional would add routes.
            rest = self.sequence(body)
            if unbounded:
                self._link(rest, rest)
            whole = self._then(whole, _Part(rest.first, rest.last, rest.optional or not (unbounded and least)))
        return whole

    def _matching(self, code: str, argument: Any) -> frozenset[str]:
        found: set[str] | frozenset[str] = set()
        if code in ("LITERAL", "NOT_LITERAL", "RANGE"):
            low, high = argument if code == "RANGE" else (argument, argument)
            found = {letter for letter in self.alphabet if low <= ord(letter) <= high}
            if self.flags & re.IGNORECASE:
                found |= {letter.swapcase() for letter in found}
        elif code == "ANY":
            found = self.alphabet if self.flags & re.DOTALL else self.alphabet - {"\n"}
        elif code == "CATEGORY":
            found = set(re.findall(_CATEGORIES[str(argument).rpartition("_")[2]], "".join(self.alphabet)))
        elif code == "IN":
            found = {letter for kind, value in argument for letter in self._matching(str(kind), value)}
        negated = code == "NOT_LITERAL" or (code == "IN" and str(argument[0][0]) == "NEGATE")
        return self.alphabet - found if negated or (code == "CATEGORY" and "NOT" in str(argument)) else frozenset(found)

    def is_ambiguous(self, settled: set[int]) -> bool:
        """Whether two walks can part at some position and both come back to it on the same letters."""
        follow = {p: {q: n for q, n in self.follow[p].items() if q not in settled} for p in range(len(self.letters))}
        overlap = {(p, q) for p in follow for q in follow if not self.letters[p].isdisjoint(self.letters[q])}
        for start in (p for p in follow if any(q <= p for q in follow[p])):  # every cycle has a step backwards
            pending = [(start, start, False)]
            seen = set(pending)
            while pending and len(seen) < 20 * _MAX_POSITIONS:
                a, b, parted = pending.pop()
                found = {
                    (p, q, parted or p != q or follow[a][p] > 1)
                    for p in follow[a]
                    for q in follow[b]
                    if (p, q) in overlap
                }
                pending += found - seen
                seen |= found
            if (start, start, True) in seen:
                return True
        return False
