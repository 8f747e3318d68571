"""Draws a sequence of numbers like the examples."""

from collections.abc import Callable, Sequence
from functools import partial
from math import isqrt
from typing import Any

from masc.judge.scaling import traits
from masc.judge.scaling.context import Ceiling, Place
from masc.judge.scaling.draw import ASSUMED, Draw, Drawer, mirrored, mountain
from masc.judge.scaling.sizes import name_of
from masc.judge.scaling.traits import Samples, flatten

_MODEST = 100
_TELLING = 5
_VALUES = ("growing", "narrow", "seen", "even", "two", "large", "positive", "up to half", "signed", "negative")


class Integers:
    """A few examples fix no upper bound, so values grow with n unless they look like indices."""

    def __init__(self, samples: Samples, place: Place, ceiling: Ceiling | None = None) -> None:
        self.key, self._partial, items = place.key, place.partial, flatten(samples)
        self._sign = -1 if max(items) <= 0 > min(items) < -1 else 1
        samples = [[self._sign * item for item in sample] for sample in samples]
        self._seen, self._ceiling = sorted(set(flatten(samples))), ceiling or place.ceiling(samples)
        self._parents = self._sign > 0 and traits.are_parents(samples)
        self._flags = set(items) <= {-1, 0, 1} and len(items) >= 3
        self._start = None if place.partial else traits.permutation_start(samples)
        self._distinct = not self._flags and traits.is_distinct(samples)
        self._dense = self._distinct and all(max(sample) <= len(sample) + 1 for sample in samples if sample)
        self._arrange = arrangement(samples, place.key, only_order=self._flags)
        slot, least = place.sizes.shape.slots[place.part], self._seen[0]
        self._any_length = slot.kind == "list" and not slot.length and place.key == name_of(place.part)
        self._floor = (
            1 + (min(map(len, samples)) > 1) if least >= 2 and (self._ceiling or len(items) < 3) else min(least, 2)
        )
        parities = {item % 2 for item in items}
        self._parity = min(parities) if len(parities) == 1 and len(self._seen) >= 5 else None
        counted = any(bound in place.sizes.counts for bound in place.bounds(samples))
        self._may_be_even = 0 in parities and not counted

    def __call__(self, draw: Draw, count: int) -> list[int]:
        if self._parents and draw.keeps(self.key, "parents"):
            return draw.parents(self.key, count)
        distinct = self._distinct and draw.keeps(self.key, "distinct")
        items = draw.pattern(self.key, self._pool(draw, count, distinct), count, distinct)
        if self._seen[0] < 0 and 0 not in self._seen:
            items = [item - (item <= 0) for item in items]
        items = self._arrange(draw, items)
        items = items if self._any_length else (items + items[-1:] * count)[:count]
        return items if self._sign > 0 else [-item for item in items]

    def _pool(self, draw: Draw, count: int, distinct: bool) -> Sequence[int]:
        gapless = self._seen[0] < 0 and 0 not in self._seen
        seen = [item + (item < 0 and gapless) for item in self._seen]
        if self._flags and draw.keeps(self.key, "flags"):
            return seen
        if distinct and self._start is not None and draw.keeps(self.key, "bounded"):
            return range(self._start, self._start + max(count, 1))
        values, n = draw.pick(self.key, "values", *_VALUES), draw.n
        bounded = bool(self._ceiling or (self._dense and distinct)) and draw.keeps(self.key, "bounded")
        ceiling = (self._ceiling(draw) if self._ceiling else count + 1) if bounded else None
        if values == "seen" and not distinct and (ceiling is None or seen[-1] <= ceiling):
            return seen
        # A lone -1 is more often a mark than a sign that values may be negative.
        low, high = -4 * n if self._seen[0] < -1 else min(seen[0], self._floor + gapless), 4 * n
        if values in ("narrow", "seen"):
            near = max(seen[0], -_MODEST) if seen[0] < _MODEST and not bounded else max(low, -4)
            low, high = near, min(seen[-1], _MODEST)
        elif values == "two":
            low, high = max(low, 0), max(low, 0) + 1
        elif values != "growing":
            low = {"large": 2 * n, "positive": 1, "up to half": 0, "signed": -4 * n, "negative": -4 * n}.get(
                values, low
            )
            high = {"up to half": n // 2, "negative": -1}.get(values, high)
        if ceiling is not None:
            low, high = min(low, max(ceiling // 2, self._floor)), min(high, ceiling)
        # Even values never add up to an odd target, so a search for one has to run to the end.
        parity = 0 if values == "even" and (not bounded or (self._may_be_even and not self._dense)) else None
        parity = self._parity if self._parity is not None and draw.keeps(self.key, "parity") else parity
        step, low = (1, low) if parity is None else (2, low + (low + parity) % 2)
        room = step * count if distinct and not (bounded and self._partial) else 1
        return range(low, max(high + 1, low + max(room, 1)), step)


def decimals(samples: Samples, place: Place) -> Drawer:
    """Halves, which add up exactly; or fractions of the largest example, if that is at most 1."""
    items = flatten(samples)
    if (most := max(map(abs, items))) > 1:
        doubled = Integers([[round(2 * item) or 1 for item in sample] for sample in samples], place)
        return lambda draw, count: [item / 2 for item in doubled(draw, count)]
    arrange = arrangement(samples, place.key, only_order=True)

    def drawn(draw: Draw, count: int) -> list[float]:
        steps = 4 * draw.n
        pool = range(-steps if min(items) < 0 else 1, steps + 1)
        return arrange(draw, [most * step / steps for step in draw.pattern(place.key, pool, count)])

    return drawn


def arrangement(
    samples: Samples, key: str, only_order: bool = False, steps: int = 2
) -> Callable[[Draw, list[Any]], list[Any]]:
    """Gives items the structure that the examples show, as long as that guess is kept.

    Structure that they are too small to show, and do not rule out, may be assumed instead.
    """
    possible = {} if only_order else {name: make for name, (has, make) in _TALLIES.items() if has(samples)}
    tally = next(
        (make for name, make in possible.items() if name != "no ties" and len(flatten(samples)) >= _TELLING), None
    )
    direction = traits.direction(samples, steps)
    layouts = {} if only_order else {name: make for name, (has, make) in _LAYOUTS.items() if has(samples)}
    layout = next(iter(layouts.values()), None) if max(map(len, samples)) >= _TELLING and not tally else None
    possible |= {} if layout else {name: partial(_laid_out, make) for name, make in layouts.items()}
    if not direction and all(list(sample) == sorted(sample) for sample in samples):
        possible["sorted"] = lambda _, items: sorted(items)

    def arranged(draw: Draw, items: list[Any]) -> list[Any]:
        if assumed := possible.get(draw.pick(key, ASSUMED, "nothing", *possible)):
            items = assumed(draw, items) if items else items
        elif tally and items and draw.keeps(key, "repeats"):
            items = tally(draw, items)
        if (direction or layout) and draw.keeps(key, "arranged"):
            return sorted(items, reverse=direction < 0) if direction or not layout else layout(items)
        return items

    return arranged


def _grouped(times: int, draw: Draw, items: list[Any]) -> list[Any]:
    """Different items, each that often but for one, which comes last unless they are in random order."""
    *common, odd = _different(items)[: (len(items) - 1) // times + 1]
    made = [*(item for item in common for _ in range(times)), odd]
    return made if items in (sorted(items), sorted(items, reverse=True)) else draw.shuffled(made)


def _without_ties(draw: Draw, items: list[Any]) -> list[Any]:
    """No two values are equally common."""
    return [item for times, item in enumerate(_different(items)[: isqrt(2 * len(items))], 1) for _ in range(times)]


def _different(items: list[int]) -> list[int]:
    return list(dict.fromkeys([*items, *range(max(items) + 1, max(items) + len(items))]))


def _with_majority(draw: Draw, items: list[Any]) -> list[Any]:
    half = len(items) // 2 + 1
    return draw.shuffled(late) if (late := items[half:] + items[:1] * half) and draw.seed % 2 else late


def _with_one_repeat(draw: Draw, items: list[Any]) -> list[Any]:
    """1 to n - 1 in the order of `items`, and the last of them again."""
    places = sorted(range(len(items) - 1), key=items.__getitem__)
    ranks = [rank + 1 for rank in sorted(range(len(places)), key=places.__getitem__)]
    return ranks + ranks[-1:] or [1]


def _laid_out(layout: Callable[[list[Any]], list[Any]], draw: Draw, items: list[Any]) -> list[Any]:
    return layout(items)


def _rotated(items: list[Any]) -> list[Any]:
    ordered, cut = sorted(items), len(items) // 3 + 1
    return ordered[cut:] + ordered[:cut]


_TALLIES: dict[str, tuple[Callable[[Samples], bool], Callable[[Draw, list[Any]], list[Any]]]] = {
    "one repeat": (traits.has_one_repeat, _with_one_repeat),
    "pairs": (partial(traits.all_but_one, times=2), partial(_grouped, 2)),
    "threes": (partial(traits.all_but_one, times=3), partial(_grouped, 3)),
    "a majority": (traits.has_majority, _with_majority),
    "no ties": (traits.has_no_ties, _without_ties),
}
_LAYOUTS: dict[str, tuple[Callable[[Samples], bool], Callable[[list[Any]], list[Any]]]] = {
    "a palindrome": (traits.is_palindrome, mirrored),
    "rotated": (traits.is_rotated, _rotated),
    "a mountain": (traits.is_mountain, lambda items: mountain(sorted(_different(items)[: len(items)]))),
}
