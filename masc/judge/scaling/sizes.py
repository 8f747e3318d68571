"""How each count and lone number of an input grows with n.

Their order in one example is kept, equalities included. That respects rules such as k <= n without knowing them.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

from masc.judge.scaling.shapes import Link, Shape, is_int

_MODULI = (998_244_353, 1_000_000_007, 1_000_000_009)
_SMALL = 100


class Family(StrEnum):
    RANDOM = "random"
    RISING = "rising"
    FALLING = "falling"
    NARROW = "narrow"
    REPEATED = "repeated"
    MANY_CASES = "many cases"
    # For inputs that are only numbers:
    SPREAD = "spread"
    PRIMES = "primes"
    PROPORTIONAL = "proportional"
    LARGEST = "largest only"


class Quantity(NamedTuple):
    part: int
    aspect: Literal["value", "length", "width"]

    @property
    def name(self) -> str:
        """Its variable in the generator."""
        return f"{self.aspect}{self.part}"


@dataclass(frozen=True)
class Sizes:
    shape: Shape
    observed: dict[Quantity, list[int]]
    """Each quantity's value in each example."""
    counts: set[Quantity]
    """Those that are the length of something."""
    template: int
    """The example whose order is kept."""

    @classmethod
    def of(cls, shape: Shape) -> "Sizes":
        observed, counts = {}, set()
        for part, slot in enumerate(shape.slots):
            samples = shape.samples(part)
            counts |= {Quantity(link.part, "value") for link in (slot.length, slot.width) if link}
            if slot.kind == "value":
                if all(map(is_int, samples)) and not set(samples) <= set(_MODULI):
                    observed[Quantity(part, "value")] = samples
                continue
            if slot.length is None:
                observed[Quantity(part, "length")] = [len(sample) for sample in samples]
            if slot.kind in ("grid", "picture") and slot.width is None:
                observed[Quantity(part, "width")] = [max(map(len, sample), default=0) for sample in samples]
        counts |= {quantity for quantity in observed if quantity.aspect != "value"}

        def telling(example: int) -> tuple[int, int, int]:
            """Edge cases, with their zeros and ones, show the least."""
            sizes = [abs(values[example]) for values in observed.values()]
            least = min((observed[count][example] for count in counts), default=min(sizes, default=0))
            return min(least, 3), len(set(sizes) - {0}), sum(values[example] > 0 for values in observed.values())

        return cls(shape, observed, counts, max(range(len(shape.examples)), key=telling))

    @property
    def families(self) -> list[Family]:
        if not any(values[self.template] for values in self.observed.values()):
            return []
        if not self.counts:
            families = [Family.SPREAD, Family.PRIMES, Family.PROPORTIONAL, Family.LARGEST]
        else:
            families = [Family.RANDOM, Family.RISING, Family.FALLING, Family.NARROW, Family.REPEATED]
        return families + [Family.MANY_CASES] * (self.shape.form == "cases")

    def extent(self, part: int, aspect: Literal["length", "width"]) -> str:
        """An expression for a part's length or width."""
        link = getattr(self.shape.slots[part], aspect)
        if link is None:
            return Quantity(part, aspect).name
        name = Quantity(link.part, "value").name
        return name if link == Link(link.part) else f"({link.factor} * {name} + {link.offset})"

    def assignments(self, family: Family) -> list[str]:
        """Statements that set every quantity's variable from n."""
        example = {quantity: values[self.template] for quantity, values in self.observed.items()}
        levels = sorted({abs(value) for value in example.values()} - {0})
        counted = {example[count] for count in self.counts} - {0}
        start, scaled = self._around_counts(levels, counted, family) if counted else self._alone(levels, family)
        signs = {quantity: "-" * (value < 0) for quantity, value in example.items()}
        return start + [
            f"{quantity.name} = {signs[quantity]}({scaled.get(abs(value), 0)})" for quantity, value in example.items()
        ]

    def _around_counts(self, levels: list[int], counted: set[int], family: Family) -> tuple[list[str], dict[int, str]]:
        """The largest count becomes n. Smaller numbers share the room below it, and larger ones are multiples."""
        anchor = max(counted)
        below = [level for level in levels if level < anchor]
        modest = family in (Family.NARROW, Family.REPEATED)
        tables = any(slot.kind == "table" for slot in self.shape.slots)
        # A statement may ask for at least two or three items, but cannot ask for more than its example has.
        start = [f"n = max(n, {max(min(anchor, 5 if tables else 4), len(below) + 1, 2)})"]
        scaled = {anchor: "n"}
        for rank, level in enumerate(below, 1):
            room = f"n - {len(below) + 1 - rank}"
            scaled[level] = f"max(n * {rank} // {len(below) + 1}, min({min(level, rank + 4)}, {room}))"
            if modest and level < min(counted) and not tables:
                scaled[level] = f"min({level}, {scaled[level]})"
        for rank, level in enumerate(levels[len(below) + 1 :], 1):
            scaled[level] = f"max({min(level, _SMALL + rank)}, n + {rank})" if modest else f"{rank + 3} * n + 1"
        for level in sorted(counted, reverse=True):
            if self._is_followed(level):
                if level < anchor:
                    scaled[level] = f"{scaled[level + 1]} - 1"
                else:
                    scaled[level + 1] = "n + 1"
        return start + self._parity(anchor, examples=1), scaled

    def _alone(self, levels: list[int], family: Family) -> tuple[list[str], dict[int, str]]:
        start = [
            f"n = max(n, {max(min(levels[-1], 4), len(levels) + 1)}) + seed",
            *self._parity(levels[-1], examples=4),
        ]
        scaled, previous = {}, "0"
        for rank, level in enumerate(levels, 1):
            share = f"n * {rank + 1} // {len(levels) + 1}"
            if family == Family.PRIMES and len(start) == 1:
                share = previous = f"next_prime(max({share}, {previous} + 1))"
            elif family == Family.PROPORTIONAL and len(levels) > 1:
                share = f"{rank} + n * {level} // {levels[-1]}"
            elif family == Family.LARGEST and rank < len(levels):
                share = f"min({level}, {share})"
            scaled[level] = share
        return start, scaled

    def _at(self, level: int) -> list[Quantity]:
        return [quantity for quantity, values in self.observed.items() if abs(values[self.template]) == level]

    def _is_followed(self, level: int) -> bool:
        """Whether another quantity is always one more than this count, as vertices are for a tree's edges."""
        return any(
            [value + 1 for value in self.observed[count]] == self.observed[other]
            for count in self._at(level)
            if count in self.counts and (count.aspect == "value" or self.shape.slots[count.part].kind == "table")
            for other in self._at(level + 1)
        )

    def _parity(self, level: int, examples: int) -> list[str]:
        """Keep n odd or even if at least `examples` different ones agree."""
        values = {value for quantity in self._at(level) for value in self.observed[quantity]}
        if len(values) < examples or len({value % 2 for value in values}) > 1:
            return []
        return ["n |= 1" if level % 2 else "n += n % 2"]
