"""Python expressions that draw a sequence like the examples: numbers, words or text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_high

from masc.judge.scaling import traits
from masc.judge.scaling.shapes import is_int, is_number
from masc.judge.scaling.sizes import Family, Quantity, Sizes
from masc.judge.scaling.traits import Samples, flatten

_MAX_CHOICES = 40
_MODEST = 100
_ARITHMETIC = re.compile(r"\d+([-+*]\d+)+")


@dataclass(frozen=True)
class SequenceContext:
    sizes: Sizes
    family: Family
    keywords: frozenset[str]
    """Strings that the task's programs spell out, and so give a meaning to."""
    owners: Sequence[int] = ()
    """The example that each sample comes from, when they are not one each."""
    partial: bool = False
    """The samples are only some of a table's rows, so a bound says more than their being distinct."""

    def bounds(self, samples: Samples) -> list[Quantity]:
        """The quantities that no item ever exceeds, tightest first. Indices and vertices have such a bound."""
        owners = self.owners or range(len(samples))
        found = [
            quantity
            for quantity, values in self.sizes.observed.items()
            if all(max(sample) <= values[owner] for sample, owner in zip(samples, owners, strict=True) if sample)
        ]
        return sorted(found, key=lambda quantity: self.sizes.observed[quantity][self.sizes.template])

    def ceiling(self, samples: Samples) -> str | None:
        """An expression that no item may exceed."""
        limits = []
        for quantity in self.bounds(samples):
            values, owners = self.sizes.observed[quantity], self.owners or range(len(samples))
            reached = any(values[owner] in sample for sample, owner in zip(samples, owners, strict=True))
            # Where the bound is never reached, the items may be indices from zero.
            limits.append(quantity.name if reached else f"{quantity.name} - 1")
        return f"min({', '.join(limits)})" if len(limits) > 1 else next(iter(limits), None)


def sequence(samples: Samples, count: str, context: SequenceContext) -> str:
    """A list of `count` items."""
    items = flatten(samples)
    if items and all(map(is_int, items)):
        return integers(samples, count, context)
    if items and all(map(is_number, items)) and max(map(abs, items)) > 1 and max(map(abs, items)) < 1e30:
        return f"[x / 2 for x in {integers([[round(2 * x) or 1 for x in s] for s in samples], count, context)}]"
    if items and all(isinstance(item, str) for item in items):
        return words(samples, count, context)
    return choices(items or [0], count, context.family)


def choices(items: Sequence[object], count: str, family: Family) -> str:
    """Only items that were seen."""
    known = [text for text, _ in Counter(map(ascii, items)).most_common(_MAX_CHOICES)]
    if family == Family.REPEATED:
        return f"[{known[0]} for _ in range({count})]"
    if family == Family.RISING:
        return f"[x for x in [{', '.join(known)}] for _ in range({count} // {len(known)} + 1)][:{count}]"
    if family == Family.FALLING:
        return f"([{', '.join(known)}] * {count})[:{count}]"
    return f"rng.choices([{', '.join(known)}], k={count})"


def integers(samples: Samples, count: str, context: SequenceContext, ceiling: str | None = None) -> str:
    items, family = flatten(samples), context.family
    if max(items) <= 0 > min(items) < -1:
        return f"[-x for x in {integers([[-x for x in sample] for sample in samples], count, context)}]"
    start = None if context.partial else traits.permutation_start(samples)
    if set(items) <= {-1, 0, 1} and len(items) >= 3:
        return _in_order(choices(items, count, family), samples)
    distinct = traits.is_distinct(samples) or traits.is_paired(samples)
    if start is None:
        values = _range(samples, count, context, ceiling or context.ceiling(samples), distinct)
    else:
        values = f"range({start}, {start} + {count})"
    drawn = _draw(values, count, family, distinct)
    if min(items) < 0 and 0 not in items:
        drawn = f"[x - (x <= 0) for x in {drawn}]"
    return _arranged(drawn, samples)


def words(samples: Samples, count: str, context: SequenceContext) -> str:
    items = flatten(samples)
    letters = "".join(items)
    plain = letters.isascii() and (letters.isalpha() or letters.isdigit()) and all(items)
    commands = letters.isupper() and len(set(items)) < len(items)
    if not plain or commands or max(map(len, items)) == 1 or context.keywords & {w for w in items if len(w) > 1}:
        return choices(items, count, context.family)
    distinct, lengths = traits.is_distinct(samples), [len(item) for item in items]
    fixed = len(set(lengths)) == 1 and len(items) >= 3 and not distinct
    values = f"range(4 * {count} + 1)" if distinct or context.family != Family.NARROW else f"range({len(set(items))})"
    width = min(lengths) if len(set(lengths)) == 1 else min(median_high(lengths), 8)
    alphabet = "".join(sorted(set(letters.lower() if all(map(str.istitle, items)) else letters)))
    drawn = f"spell({_draw(values, count, context.family, distinct)}, {alphabet!a}, {width}, {not fixed})"
    return _in_order(f"[x.title() for x in {drawn}]" if all(map(str.istitle, items)) else drawn, samples)


def can_grow(samples: Sequence[object], keywords: frozenset[str]) -> bool:
    """Whether these are strings of any length, and not keywords or values in a format, such as times and dates."""
    texts = {sample for sample in samples if isinstance(sample, str)}
    if len(texts) < len(set(map(repr, samples))) or max(map(len, texts)) < 2:
        return False
    if len(texts) >= 3 and len(set(map(len, texts))) == 1:
        return False
    formatted = all(re.fullmatch(r"\d+([:./]\d+)+|\d{4}-\d\d-\d\d", text) for text in texts)
    return not formatted and not texts <= keywords


def text(samples: Sequence[str], length: str, context: SequenceContext, exact: bool) -> str:
    """A string. Unless its length must be `exact`, a sentence has that many words."""
    letters, family = "".join(samples), context.family
    if not exact and all(map(_ARITHMETIC.fullmatch, samples)):
        terms = choices(re.findall(r"[-+*]\d+", letters), length, family)
        return f"''.join({terms})[1:]"
    if not exact and " " in letters and letters.strip():
        return f"' '.join({words([sample.split() for sample in samples], length, context)})"
    pairs = [pair for pair in traits.BRACKETS if set(pair) <= set(letters)]
    if set(letters) == set("".join(pairs)):
        opening = {Family.RISING: 1.0, Family.FALLING: 0.0}.get(family)
        if all(map(traits.is_balanced, samples)) or (opening is not None and not exact):
            return f"balanced(rng, {pairs!a}, {length}, {0.5 if opening is None else opening})"
    marks = _marks(samples)
    common = [letter for letter in letters if letter not in marks] or ["a"]
    if family == Family.NARROW:
        drawn = f"''.join(mirrored({choices(common, length, family)}))"
    else:
        drawn = f"''.join({_in_order(choices(common, length, family), samples, steps=4)})"
    if traits.is_palindrome(samples):
        return f"mirrored({drawn})"
    if letters.isdigit() and "0" in letters and all(sample[:1] not in "0" for sample in samples):
        return f"{samples[0][0]!a} + {drawn}[1:]"
    return f"planted(rng, {drawn}, {marks!a})" if marks else drawn


def _marks(samples: Sequence[str]) -> str:
    """Characters that stand once in each example and differ in kind from the rest, such as a maze's start and goal."""
    once = [letter for letter in dict.fromkeys(samples[0]) if all(sample.count(letter) == 1 for sample in samples)]
    rest = Counter("".join(samples)).most_common(1)
    marks = "".join(letter for letter in once if letter.isalpha() != rest[0][0].isalpha())
    return marks if len(marks) <= 3 and not marks.isdigit() else ""


def _range(samples: Samples, count: str, context: SequenceContext, ceiling: str | None, distinct: bool) -> str:
    """A few examples fix no upper bound, so values grow with n unless they look like indices."""
    items, family = flatten(samples), context.family
    least, most = min(items), max(items)
    low, high = str(min(least, 2)) if least >= -1 else "-4 * n", "4 * n"
    if least >= 2 and (ceiling or len(items) < 3):
        low = str(1 + all(len(sample) > 1 for sample in samples))
    if family in (Family.NARROW, Family.REPEATED):
        low = str(max(least, -_MODEST)) if least < _MODEST and not ceiling else low.replace("4 * n", "4")
        high = str(min(most, _MODEST))
    if distinct and not ceiling and all(max(sample) <= len(sample) + 1 for sample in samples if sample):
        ceiling = f"{count} + 1"
    high = f"min({high}, {ceiling})" if ceiling else high
    parities = {item % 2 for item in items}
    counted = any(quantity in context.sizes.counts for quantity in context.bounds(samples))
    # Even values never add up to an odd target, so a search for one has to run to the end.
    parity = min(parities) if (len(parities) == 1 and len(set(items)) >= 5) else None
    if parity is None and family == Family.RISING and 0 in parities and not counted and "+" not in (ceiling or ""):
        parity = 0
    step = 1 if parity is None else 2
    low = low if parity is None else f"{low} + ({low} + {parity}) % 2"
    room = f"{step} * {count}" if distinct and not (ceiling and context.partial) else "1"
    return f"range({low}, max({high} + 1, {low} + {room}), {step})"


def _draw(values: str, count: str, family: Family, distinct: bool) -> str:
    ordered = f"spread(rng, {values}, {count})"
    if family == Family.RISING:
        return ordered
    if family == Family.FALLING:
        return f"{ordered}[::-1]"
    if distinct:
        return f"shuffled(rng, {ordered})"
    return f"[{values}[-1]] * {count}" if family == Family.REPEATED else f"rng.choices({values}, k={count})"


def _arranged(drawn: str, samples: Samples) -> str:
    if traits.is_paired(samples):
        drawn = f"paired(rng, {drawn})"
    elif traits.has_majority(samples):
        drawn = f"with_majority(rng, {drawn})"
    if traits.direction(samples):
        return _in_order(drawn, samples)
    if traits.is_palindrome(samples):
        return f"mirrored({drawn})"
    if traits.is_rotated(samples):
        return f"rotated(sorted({drawn}))"
    return f"mountain(sorted({drawn}))" if traits.is_mountain(samples) else drawn


def _in_order(drawn: str, samples: Samples, steps: int = 2) -> str:
    direction = traits.direction(samples, steps)
    return f"sorted({drawn}, reverse={direction < 0})" if direction else drawn


def by_row(context: SequenceContext, tables: Samples) -> SequenceContext:
    """The context for samples that are the rows of `tables`."""
    return replace(context, owners=[example for example, table in enumerate(tables) for _ in table])
