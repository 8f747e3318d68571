"""Evident structure in a sequence. Each function takes the same sequence from every example.

An example may have it by rule or by chance, so each is a guess, which the judge tests by dropping it.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

Samples = Sequence[Sequence[Any]]
BRACKETS = ("()", "[]", "{}", "<>")


def flatten(samples: Samples) -> list[Any]:
    return [item for sample in samples for item in sample]


def direction(samples: Samples, steps: int = 2) -> int:
    """1 if always ascending, -1 if always descending, else 0. It takes `steps` changes to tell."""
    changes = [
        1 if first < second else -1 for sample in samples for first, second in pairwise(sample) if first != second
    ]
    return changes[0] if len(changes) >= steps and len(set(changes)) == 1 else 0


def is_distinct(samples: Samples) -> bool:
    return max(map(len, samples)) >= 2 and all(len(set(sample)) == len(sample) for sample in samples)


def permutation_start(samples: Samples) -> int | None:
    for start in (0, 1):
        if is_distinct(samples) and all(sorted(s) == list(range(start, start + len(s))) for s in samples):
            return start
    return None


def all_but_one(samples: Samples, times: int) -> bool:
    """Every item occurs that often, but for one that occurs once."""
    tallies = [sorted(Counter(sample).values()) for sample in samples if sample]
    return max(map(len, samples)) > times and all(tally == [1] + [times] * (len(tally) - 1) for tally in tallies)


def are_parents(samples: Samples) -> bool:
    """Each item is the place of another, and all lead to the one that is -1."""
    edges = [[(child, parent) for child, parent in enumerate(sample) if parent != -1] for sample in samples]
    return all(
        len(sample) == len(links) + 1 > 2
        and min(map(min, links)) >= 0
        and max(sample) < len(sample)
        and is_connected(links, len(sample))
        for sample, links in zip(samples, edges, strict=True)
    )


def has_one_repeat(samples: Samples) -> bool:
    """Numbers from 1 to their count, of which just one repeats."""
    return all(
        sum(times > 1 for times in Counter(sample).values()) == 1 and set(sample) <= set(range(1, len(sample) + 1))
        for sample in samples
    )


def has_no_ties(samples: Samples) -> bool:
    tallies = [Counter(sample).values() for sample in samples]
    return max(map(len, tallies)) > 1 and all(len(set(tally)) == len(tally) for tally in tallies)


def has_majority(samples: Samples) -> bool:
    majorities = all(2 * max(Counter(sample).values()) > len(sample) for sample in samples if sample)
    return any(len(set(sample)) > 1 for sample in samples) and majorities


def is_rotated(samples: Samples) -> bool:
    descents = [sum(first > second for first, second in pairwise([*s, s[0]])) for s in samples if s]
    return max(descents) == 1


def is_mountain(samples: Samples) -> bool:
    def has_one_peak(sample: Sequence[Any]) -> bool:
        rises = [first < second for first, second in pairwise(sample)]
        return len(set(rises)) == 2 and rises == sorted(rises, reverse=True) and len(set(sample)) * 2 > len(sample)

    return all(map(has_one_peak, samples))


def is_palindrome(samples: Samples) -> bool:
    return any(len(sample) >= 4 and len(set(sample)) > 1 for sample in samples) and all(s == s[::-1] for s in samples)


def is_balanced(text: str) -> bool:
    stack: list[str] = []
    for character in text:
        if stack and stack[-1] + character in BRACKETS:
            stack.pop()
        else:
            stack.append(character)
    return not stack


def bracket_places(items: Sequence[Any]) -> list[tuple[int, int]]:
    """Where each bracket opens and closes."""
    opened, places = [], []
    for place, item in enumerate(items):
        if item in [pair[0] for pair in BRACKETS]:
            opened.append(place)
        elif opened and item in [pair[1] for pair in BRACKETS]:
            places.append((opened.pop(), place))
    return places


def is_connected(edges: Sequence[tuple[int, int]], vertices: int) -> bool:
    neighbours: dict[int, list[int]] = {}
    for first, second in edges:
        neighbours.setdefault(first, []).append(second)
        neighbours.setdefault(second, []).append(first)
    frontier = list(neighbours)[:1]
    reached = set(frontier)
    while frontier:
        fresh = set(neighbours[frontier.pop()]) - reached
        reached |= fresh
        frontier += fresh
    return max(len(reached), 1) == vertices
