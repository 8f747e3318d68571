"""Ordinary code. Each documented function is a task: `masc tasks check examples/own_code.py`."""

from collections import Counter


def dedupe(items: list[int]) -> list[int]:
    """Return the items without repeats, in the order in which they first appear.

    >>> dedupe([3, 1, 3, 2, 1])
    [3, 1, 2]
    """
    return list(dict.fromkeys(items))


def count_pairs(values: list[int], total: int) -> int:
    """Return how many pairs of positions hold two values that add up to `total`."""
    seen: Counter[int] = Counter()
    pairs = 0
    for value in values:
        pairs += seen[total - value]
        seen[value] += 1
    return pairs


if __name__ == "__main__":
    assert count_pairs([1, 4, 2, 3, 3], total=5) == 3
    assert count_pairs([2, 2, 2], 4) == 3
