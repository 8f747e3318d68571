"""The building blocks of inferred generators. Each generator holds a copy of the few that it calls."""

from random import Random
from typing import Any


def spread(rng: Random, values: range, count: int) -> list[int]:
    """In order, and all different if there are enough values."""
    if len(values) <= count:
        return [values[i * len(values) // count] for i in range(count)]
    stride = len(values) // max(count, 1)
    return [values[i * stride + int(rng.random() * stride)] for i in range(count)]


def shuffled(rng: Random, items: Any) -> list[Any]:
    return sorted(items, key=lambda _: rng.random())


def chunks(items: Any, width: int) -> list[Any]:
    return [items[i : i + width] for i in range(0, len(items), width)]


def paired(rng: Random, items: list[Any]) -> list[Any]:
    """As many items, each twice but for one."""
    return shuffled(rng, (items[: (len(items) + 1) // 2] * 2)[: len(items)])


def with_majority(rng: Random, items: list[Any]) -> list[Any]:
    half = len(items) // 2 + 1
    return items[half:] + items[:1] * half if rng.random() < 0.8 else shuffled(rng, items[half:] + items[:1] * half)


def rotated(items: list[Any]) -> list[Any]:
    return items[len(items) // 3 + 1 :] + items[: len(items) // 3 + 1]


def mountain(items: list[Any]) -> list[Any]:
    return items[::2] + items[1::2][::-1]


def mirrored(items: Any) -> Any:
    return items[: (len(items) + 1) // 2] + items[: len(items) // 2][::-1]


def next_prime(number: int) -> int:
    number = max(number, 2)
    while any(number % divisor == 0 for divisor in range(2, int(number**0.5) + 1)):
        number += 1
    return number


def spell(numbers: list[int], alphabet: str, width: int, widen: bool) -> list[str]:
    """Words in the order of their numbers. With `widen`, long enough that different numbers give different words."""
    base = len(alphabet)
    while widen and base > 1 and base**width <= max(numbers, default=0):
        width += 1
    places = [base**place for place in reversed(range(width))]
    return ["".join([alphabet[number // place % base] for place in places]) for number in numbers]


def balanced(rng: Random, pairs: list[str], length: int, opening: float) -> str:
    """Brackets that match. `opening` is the chance of going deeper, where there is a choice."""
    text: list[str] = []
    closers: list[str] = []
    for left in range(length // 2 * 2, 0, -1):
        if not closers or (len(closers) < left and rng.random() < opening):
            pair = rng.choice(pairs)
            text.append(pair[0])
            closers.append(pair[1])
        else:
            text.append(closers.pop())
    return "".join(text)


def planted(rng: Random, text: str, marks: str) -> str:
    """With each mark in one place."""
    cells = list(text)
    for place, mark in zip(rng.sample(range(len(cells)), min(len(marks), len(cells))), marks, strict=False):
        cells[place] = mark
    return "".join(cells)


def edges(rng: Random, vertices: range, count: int, spanning: str, relabel: bool) -> list[tuple[int, int]]:
    """No loop, repeat or directed cycle. The first edges form a `spanning` "tree", "path" or "star"."""
    size = len(vertices)
    pairs = {
        (child - 1 if spanning == "path" else int(rng.random() * child) * (spanning == "tree"), child)
        for child in range(1, min(size, count + 1))
    }
    if spanning == "path":  # Short cuts side by side multiply the routes.
        pairs.update([(child - 2, child) for child in range(2, size)][: count - len(pairs)])
    while len(pairs) < min(count, size * (size - 1) // 2):
        first, second = int(rng.random() * size), int(rng.random() * size)
        if first != second:
            pairs.add((min(first, second), max(first, second)))
    names = [vertices[0], *shuffled(rng, vertices[1:-1]), vertices[-1]] if relabel else vertices
    named = [(names[first], names[second]) for first, second in sorted(pairs)] or [(vertices[0], vertices[-1])]
    return [named[i % len(named)] for i in range(count)]


def symmetric(grid: list[list[Any]], diagonal: Any) -> list[list[Any]]:
    return [
        [diagonal if i == j and diagonal is not None else grid[min(i, j)][max(i, j)] for j in range(len(grid))]
        for i in range(len(grid))
    ]


def mixed(rng: Random, tables: list[list[Any]], count: int) -> list[Any]:
    """Rows of several kinds. The first kind leads and is the commonest, since it often supplies what others use."""
    kinds = rng.choices(tables, [len(tables)] + [1] * (len(tables) - 1), k=count)
    return [(table if i > count // 4 else tables[0])[i] for i, table in enumerate(kinds)]
