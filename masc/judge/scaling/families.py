"""The inputs that one reading of the examples allows, at any size."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

from masc.judge.inputs import GeneratedInput, NoInput, within_limit, written_input
from masc.judge.scaling import tables, texts, trees
from masc.judge.scaling.context import Place
from masc.judge.scaling.draw import Choices, Draw, Drawer, TooLarge
from masc.judge.scaling.records import sequence
from masc.judge.scaling.shapes import Shape, is_int, items_of
from masc.judge.scaling.sizes import Quantity, Sizes, name_of
from masc.judge.scaling.traits import flatten

STARTS: dict[str, Choices] = {
    "random": {},
    "rising": {"order": "rising", "values": "even", "shape": "chain", "vertices": "in order", "mix": "in phases"},
    "falling": {"order": "falling", "shape": "chain", "rows": "reversed", "relation": "same"},
    "narrow": {"values": "narrow", "amount": "shown", "mix": "in turn"},
    "repeated": {"order": "highest", "values": "narrow", "shape": "star"},
    "odd last": {"order": "lowest", "ends": "high last", "shape": "diamonds", "edges": "more"},
    "many cases": {"cases": "many"},
    **{style: {"numbers": style} for style in ("primes", "proportional", "largest only")},
}
"""Families that keep every guess. Many give the same input, where it has no such choices."""
BOLDER_STARTS: dict[str, Choices] = {
    "stray last": {"form": "letters", "order": "lowest", "stray": "last"},
    "tiled": {"form": "tiled"},
    "many letters": {"alphabet": "whole", "order": "cycling"},
}
_SMALL_CASE = 5
_LONGEST_SEARCHED = 200
_MOST_ITEMS = 500_000
_DRAWERS: dict[str, Callable[[Any, Place], Drawer]] = {
    "list": sequence,
    "table": tables.table,
    "mapping": tables.mapping,
    "commands": tables.commands,
    "calls": tables.calls,
    "ragged": tables.ragged,
    "grid": tables.grid,
    "picture": tables.picture,
    "tree": trees.binary_tree,
}


class Reading:
    """A shape, with a drawer for each of its parts."""

    def __init__(self, shape: Shape, keywords: frozenset[str], any_letter: bool) -> None:
        slots = tuple(
            slot._replace(kind="text")
            if slot.kind == "value" and texts.can_grow(shape.samples(part), keywords) and not _is_held(part, shape)
            else slot
            for part, slot in enumerate(shape.slots)
        )
        self.shape = replace(shape, slots=slots)
        self.sizes = Sizes.of(self.shape)
        whole = Place(self.sizes, keywords, any_letter, may_refer=shape.form == "arguments")
        places = [replace(whole, part=part, key=name_of(part)) for part in range(len(slots))]
        self._drawers = [self._related(place, self._drawer(place)) for place in places]
        self._targets = {place.part: target for place in places if (target := self._target(place))}

    @property
    def grows(self) -> bool:
        return any(self.sizes.free.values())

    def drawn(self, draw: Draw) -> str | tuple[Any, ...]:
        """Standard input, or a call's arguments."""
        if self.shape.form in ("arguments", "calls"):
            return self._arguments(self._case(draw))
        lines: list[Any] = [[1]] * (self.shape.form == "cases")
        if lines and draw.pick("all", "cases", "one", "many") == "many":
            lines, draw.n = [[draw.n]], _SMALL_CASE
        for _ in range(lines[0][0] if lines else 1):
            lines += self._lines(self._case(draw))
            draw.n, draw.seed = _SMALL_CASE, (draw.seed + 1) % 4
        return "".join([" ".join(map(str, line)) + "\n" for line in lines])

    def _case(self, draw: Draw) -> list[Any]:
        self.sizes.assign(draw)
        parts = []
        for part, (slot, drawer) in enumerate(zip(self.shape.slots, self._drawers, strict=True)):
            length = 0 if slot.kind == "value" else self.sizes.extent(draw, part, "length")
            if (
                length * (self.sizes.extent(draw, part, "width") if slot.kind in ("grid", "picture") else 1)
                > _MOST_ITEMS
            ):
                raise TooLarge
            parts.append(drawer(draw, length))
            draw.made[f"whole {part}"] = parts[-1]
        return [
            self._targets[part](draw, value) if part in self._targets else value for part, value in enumerate(parts)
        ]

    def _drawer(self, place: Place) -> Drawer:
        slot, samples = self.shape.slots[place.part], self.shape.samples(place.part)
        if slot.kind == "value":
            quantity = Quantity(place.part, "value")
            return lambda draw, _: draw.sizes.get(quantity, samples[self.sizes.template])
        if not any(samples):
            return lambda *_: "" if slot.kind == "text" else []
        if slot.kind == "text":
            return texts.text(samples, place, exact=slot.length is not None or place.part in self.shape.fixed)
        if slot.kind == "nested":
            return trees.nested(samples, place)
        drawer = _DRAWERS[slot.kind](list(map(items_of, samples)), place)
        longest = max(map(items_of, samples), key=len)
        if slot.kind != "list" or slot.length or place.part in self.shape.fixed or set(map(type, longest)) != {str}:
            return drawer
        forms = {"drawn": drawer, **texts.pumps(list(longest))}  # The strings may be the tokens of a language.
        return lambda draw, length: forms[draw.pick(place.key, "form", *forms)](draw, length)

    def _related(self, place: Place, own: Drawer) -> Drawer:
        """A list or a string may be made of an earlier one, as an anagram or a pattern that almost matches is."""
        kind, samples = self.shape.slots[place.part].kind, self.shape.samples(place.part)
        alike = [
            part
            for part in range(place.part)
            if self.shape.slots[part].kind == kind in ("list", "text", "tree")
            and _types(self.shape.samples(part)) == _types(samples)
        ]
        if not alike:
            return own
        twin = next((part for part in alike if _tallies(self.shape.samples(part)) == _tallies(samples)), None)
        copied = twin is not None and self.shape.samples(twin) == samples
        others = ("same",) if kind == "tree" else ("same", "reversed", "shuffled", "same but last", "its end")

        def drawn(draw: Draw, length: int) -> Any:
            made, source = own(draw, length), draw.made[f"whole {alike[0] if twin is None else twin}"]
            tied = twin is not None and draw.keeps(place.key, "rearranges")
            options = (
                ("same",)
                if tied and (copied or kind == "tree")
                else ("shuffled", "same", "reversed")
                if tied
                else ("own", *others)
            )
            relation, size = draw.pick(place.key, "relation", *options), len(source if tied or kind == "tree" else made)
            if relation == "own" or not (source and size):
                return made
            items = list(source) * (size // len(source) + 1)
            items = items[-size:] if relation == "its end" else items[:size]
            if relation == "same but last":
                items[-1] = next(
                    (item for item in (*made, *flatten(map(items_of, samples))) if item != items[-1]), items[-1]
                )
            items = draw.shuffled(items) if relation == "shuffled" else items[::-1] if relation == "reversed" else items
            return "".join(items) if kind == "text" else items

        return drawn

    def _target(self, place: Place) -> Callable[[Draw, Any], Any] | None:
        """A value that is always in a list, or the sum of one pair in it, may be promised to be."""
        quantity, wanted = Quantity(place.part, "value"), self.shape.samples(place.part)
        if self.shape.slots[place.part].kind != "value" or quantity in self.sizes.counts | self.sizes.fixed:
            return None
        sources = {
            f"whole {part}": self.shape.samples(part)
            for part, slot in enumerate(self.shape.slots)
            if slot.kind in ("list", "tree")
            and _types(self.shape.samples(part)) == {int}
            and quantity in self.sizes.observed
        }
        keys = sorted(place.columns, key=lambda column: not column.is_key)
        sources |= {
            column.key: column.samples
            for column in keys
            if len(column.samples) == len(wanted) and (column.is_key or isinstance(wanted[0], str))
        }
        rank = sum(slot.kind == "value" for slot in self.shape.slots[: place.part])
        for source, samples in sources.items():
            pairs = list(zip(wanted, samples, strict=True))
            may_be_a_length = all(is_int(target) and 0 <= target <= len(items) for target, items in pairs)
            if all(target in list(items) for target, items in pairs):
                highest = all(target == max(item for item in items if item is not None) for target, items in pairs)
                usual = (
                    "near"
                    if may_be_a_length
                    else "highest"
                    if highest
                    else "first"
                    if rank == 0 and len(self.shape.slots) > 2
                    else "last"
                )
                return _member(place.key, source, usual, rank)
            if source.startswith("whole") and all(_has_one_pair(target, items) for target, items in pairs):
                return None if may_be_a_length and len(samples[0]) > 4 else _pair_sum(place.key, source)
        return None

    def _arguments(self, parts: list[Any]) -> tuple[Any, ...]:
        """In the containers that the examples use."""
        arguments: dict[Any, Any] = {}
        for part, (slot, path, made) in enumerate(zip(self.shape.slots, self.shape.paths, parts, strict=True)):
            samples = self.shape.samples(part)
            if slot.kind in ("table", "commands", "ragged", "grid"):
                made = list(map(type(flatten(samples)[0]), made))
            record = arguments
            for key in path[:-1]:
                record = record.setdefault(key, {})
            record[path[-1]] = made if slot.kind in ("value", "text", "nested") else type(samples[0])(made)
        if self.shape.form == "arguments":
            return tuple(arguments.values())
        *first, calls = arguments.values()
        return ["new", *(call[0] for call in calls)], [first, *(list(call[1:]) for call in calls)]

    def _lines(self, parts: list[Any]) -> Iterator[Sequence[Any]]:
        tokens: list[Any] = []
        for slot, made in zip(self.shape.slots, parts, strict=True):
            if slot.kind in ("value", "text", "list"):
                tokens += made if slot.kind == "list" else [made]
                if slot.ends_line:
                    yield tokens
                    tokens = []
            else:
                yield from (
                    [row] if slot.kind == "picture" else [len(row), *row] if slot.kind == "ragged" else row
                    for row in made
                )


@dataclass(frozen=True, eq=False)
class InferredFamily:
    reading: Reading
    name: str
    choices: Choices
    _made: dict[tuple[int, int], GeneratedInput | NoInput] = field(default_factory=dict, init=False)
    trusted = False

    def input(self, size: int, seed: int) -> GeneratedInput | NoInput:
        if (size, seed) not in self._made:
            try:
                self._made[size, seed] = within_limit(
                    written_input(self.reading.drawn(Draw(self.choices, size, seed))), size
                )
            except TooLarge:
                self._made[size, seed] = NoInput(f"the input of size {size} is too large or too deep")
        return self._made[size, seed]

    @property
    def offered(self) -> dict[str, Sequence[str]]:
        """The choices that shape its inputs, each with its options."""
        self.reading.drawn(draw := Draw(self.choices, 8, 0))
        return draw.offered

    def changed(self, choices: Choices) -> "InferredFamily":
        return replace(self, choices={**self.choices, **choices})


def _member(key: str, source: str, usual: str, rank: int) -> Callable[[Draw, Any], Any]:
    def drawn(draw: Draw, scaled: Any) -> Any:
        items = [item for item in draw.made.get(source, ()) if item is not None]
        if not (items and draw.keeps(key, "member")):
            return scaled
        match draw.pick(key, "place", *dict.fromkeys([usual, "last", "first", "highest", "lowest"])):
            case "near":
                return max((item for item in items if 0 < item <= scaled), default=min(items))
            case "highest":
                return sorted(items)[-1 - rank % len(items)]
            case "lowest":
                return sorted(items)[rank % len(items)]
            case end:
                return items[(rank if end == "first" else -1 - rank) % len(items)]

    return drawn


def _pair_sum(key: str, source: str) -> Callable[[Draw, Any], Any]:
    return lambda draw, scaled: (
        sum(sorted(item for item in draw.made[source] if item is not None)[-2:]) if draw.keeps(key, "pair") else scaled
    )


def _has_one_pair(target: int, items: Sequence[int | None]) -> bool:
    numbers = [item for item in items if item is not None]
    return len(items) <= _LONGEST_SEARCHED and sum(a + b == target for a, b in combinations(numbers, 2)) == 1


def _is_held(part: int, shape: Shape) -> bool:
    """Whether this string is always among the values of another part, as a key to look up is."""
    return all(
        any(example[part] in _strings(other) for other in example if not isinstance(other, str))
        for example in shape.examples
    )


def _strings(value: Any) -> list[str]:
    if isinstance(value, list | tuple | set | dict):
        return flatten([_strings(item) for item in items_of(value)])
    return [value] if isinstance(value, str) else []


def _types(samples: Sequence[Any]) -> set[type]:
    return {type(item) for sample in samples for item in sample if item is not None}


def _tallies(samples: Sequence[Any]) -> list[Counter[str]]:
    return [Counter(map(ascii, sample)) for sample in samples]
