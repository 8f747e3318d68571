"""Writes the source of `generate(n, seed)` for each family of inputs that one reading of the examples allows."""

import ast
import inspect
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Any

from masc.judge.scaling import draw, sequences, tables
from masc.judge.scaling.sequences import SequenceContext
from masc.judge.scaling.shapes import Shape, Slot, is_int
from masc.judge.scaling.sizes import Family, Quantity, Sizes
from masc.judge.scaling.traits import flatten
from masc.python_source import parse_module
from masc.task import Generator

_SMALL_CASE = 5
_LONGEST_SEARCHED = 200
_BY_LENGTH = {"list": sequences.sequence, "table": tables.table, "commands": tables.commands, "ragged": tables.ragged}
_BY_AREA = {"grid": tables.grid, "picture": tables.picture}


def families(shape: Shape, keywords: frozenset[str]) -> list[Generator]:
    """Empty if nothing in the shape can grow."""
    slots = tuple(
        slot._replace(kind="text")
        if slot.kind == "value" and sequences.can_grow(shape.samples(part), keywords)
        else slot
        for part, slot in enumerate(shape.slots)
    )
    sizes = Sizes.of(replace(shape, slots=slots))
    names: dict[str, str] = {}
    for family in sizes.families:
        names.setdefault(_source(sizes, family, keywords), family)
    return [Generator(name=str(name), source=source, trusted=False) for source, name in names.items()]


def _source(sizes: Sizes, family: Family, keywords: frozenset[str]) -> str:
    shape = sizes.shape
    context = SequenceContext(sizes, sizes.families[0] if family == Family.MANY_CASES else family, keywords)
    body = sizes.assignments(context.family)
    body += [f"part{part} = {_part(part, context)}" for part in range(len(shape.slots))]
    body += filter(None, (_target(part, context) for part in range(len(shape.slots))))
    if shape.form == "arguments":
        body.append(f"return ({''.join(f'{_argument(shape, part)}, ' for part in range(len(shape.slots)))})")
        ending = ["return case(n, seed, rng)"]
    else:
        body.append(f"return [{', '.join(_lines(shape.slots))}]")
        lines = "case(n, seed, rng)"
        if family == Family.MANY_CASES:
            lines = f"[[n]] + [line for i in range(n) for line in case({_SMALL_CASE}, i % 4, rng)]"
        elif shape.form == "cases":
            lines = f"[[1]] + {lines}"
        ending = [f"return ''.join([' '.join(map(str, line)) + '\\n' for line in {lines}])"]
    source = "\n    ".join(["def case(n, seed, rng):", *body]) + "\n\n"
    source += "\n    ".join(["def generate(n, seed):", "rng = Random(seed)", *ending]) + "\n"
    return "from random import Random\n\n" + _with_helpers(source)


def _part(part: int, context: SequenceContext) -> str:
    sizes = context.sizes
    slot, samples, length = sizes.shape.slots[part], sizes.shape.samples(part), sizes.extent(part, "length")
    if slot.kind == "value":
        quantity = Quantity(part, "value")
        return quantity.name if quantity in sizes.observed else ascii(samples[sizes.template])
    if not any(samples):
        return "''" if slot.kind == "text" else "[]"
    if (original := _rearranges(part, sizes.shape)) is not None:
        drawn = f"shuffled(rng, part{original})"
        return f"''.join({drawn})" if slot.kind == "text" else drawn
    samples = [_items(sample) for sample in samples]
    if slot.kind == "text":
        return sequences.text(samples, length, context, exact=slot.length is not None)
    if slot.kind in _BY_AREA:
        return _BY_AREA[slot.kind](samples, length, sizes.extent(part, "width"), context)
    return _BY_LENGTH[slot.kind](samples, length, context)


def _items(sample: Any) -> Any:
    if isinstance(sample, set):
        return sorted(sample, key=ascii)
    return list(sample.items()) if isinstance(sample, dict) else sample


def _rearranges(part: int, shape: Shape) -> int | None:
    """An earlier list or string that has the same items as this one, in another order."""
    kind, samples = shape.slots[part].kind, shape.samples(part)
    for earlier in range(part):
        others = shape.samples(earlier)
        if kind in ("list", "text") and shape.slots[earlier].kind == kind and others != samples:
            pairs = zip(others, samples, strict=True)
            if all(Counter(map(ascii, first)) == Counter(map(ascii, second)) for first, second in pairs):
                return earlier
    return None


def _target(part: int, context: SequenceContext) -> str | None:
    """A number that is always in a list, or the sum of one pair in it, stays so: the statement may promise it."""
    sizes, quantity = context.sizes, Quantity(part, "value")
    if quantity not in sizes.observed or quantity in sizes.counts:
        return None
    for other, slot in enumerate(sizes.shape.slots):
        samples = sizes.shape.samples(other)
        if slot.kind != "list" or not any(samples) or not all(map(is_int, flatten(samples))):
            continue
        pairs = list(zip(sizes.observed[quantity], samples, strict=True))
        may_be_a_length = all(0 <= target <= len(items) for target, items in pairs)
        if all(target in items for target, items in pairs):
            if may_be_a_length:
                return f"part{part} = max([x for x in part{other} if 0 < x <= part{part}], default=part{part})"
            return f"part{part} = {f'max(part{other})' if quantity in context.bounds(samples) else f'part{other}[-1]'}"
        if not may_be_a_length and all(_has_one_pair(target, items) for target, items in pairs):
            return f"part{part} = sum(sorted(part{other})[-2:])"
    return None


def _has_one_pair(target: int, items: Sequence[int]) -> bool:
    return len(items) <= _LONGEST_SEARCHED and sum(a + b == target for a, b in combinations(items, 2)) == 1


def _argument(shape: Shape, part: int) -> str:
    """The part, in the containers that the examples use."""
    kind, name, samples = shape.slots[part].kind, f"part{part}", shape.samples(part)
    if kind in ("value", "text"):
        return name
    if kind in ("table", "commands", "ragged", "grid") and not isinstance(samples[0], dict):
        name = f"map({type(flatten(samples)[0]).__name__}, {name})"
    return f"{type(samples[0]).__name__}({name})"


def _lines(slots: Sequence[Slot]) -> list[str]:
    """Expressions for lists of tokens, one list a line."""
    lines, tokens = [], []
    for part, slot in enumerate(slots):
        name = f"part{part}"
        if slot.kind in ("value", "text", "list"):
            tokens.append(f"*{name}" if slot.kind == "list" else name)
            if slot.ends_line:
                lines.append(f"[{', '.join(tokens)}]")
                tokens = []
        else:
            row = {"picture": "[row]", "ragged": "[len(row), *row]"}.get(slot.kind)
            lines.append(f"*[{row} for row in {name}]" if row else f"*{name}")
    return lines


def _with_helpers(source: str) -> str:
    """The sandbox compiles a generator for every input, so it carries only what it calls."""
    missing = dict(_helpers())
    while called := [name for name in missing if re.search(rf"\b{name}\(", source)]:
        source = "".join(missing.pop(name) for name in called) + source
    return source


@cache
def _helpers() -> dict[str, str]:
    """The functions of `draw`, without their annotations and docstrings."""
    helpers = {}
    for node in parse_module(inspect.getsource(draw)).body:
        if isinstance(node, ast.FunctionDef):
            node.returns, node.body = None, node.body[ast.get_docstring(node) is not None :]
            for argument in node.args.args:
                argument.annotation = None
            helpers[node.name] = ast.unparse(node) + "\n\n"
    return helpers
