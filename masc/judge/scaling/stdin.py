"""Reads examples of standard input: which numbers are counts, and of what.

A reading is a sequence of slots that accounts for every line of every example. Readings come cheapest first, and
one is cheap when its counts explain much, since a number seldom equals a length by chance.
"""

import heapq
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from masc.judge.scaling.shapes import Kind, Link, Shape, Slot, is_int

_MAX_STEPS = 400
_WAYS_TO_A_PLACE = 5
_MAX_LINKS = 8
_MAX_SLOTS = 24
_MAX_TOKENS_IN_A_HEADER = 8
_MAX_CASES = 30
_FAR_FETCHED = 4
_MAX_COMMANDS = 5
_DEAREST_TEST_CASE = 9
_NUMBER = re.compile(r"(0|-?[1-9]\d{0,18})|-?\d{1,18}\.\d{1,18}", re.ASCII)
_ROWS: dict[Kind, float] = {"grid": 0.3, "picture": 0.3, "table": 0.6, "ragged": 0.9, "commands": 1.8}


class _Cursor(NamedTuple):
    """How far one example has been read."""

    lines: list[list[str]]
    line: int = 0
    token: int = 0
    values: tuple[Any, ...] = ()

    @property
    def finished(self) -> bool:
        return self.line == len(self.lines)

    @property
    def rest(self) -> list[str]:
        return [] if self.finished else self.lines[self.line][self.token :]

    def size(self, link: Link) -> int:
        return link.of(self.values[link.part]) if is_int(self.values[link.part]) else -1


def read_stdin(examples: Sequence[str], bare_lists: bool) -> list[Shape]:
    """The likeliest readings. With `bare_lists`, three or more uncounted numbers on a line are first a list."""
    starts = [_Cursor([line.split() for line in text.splitlines() if line.strip()]) for text in examples]
    starts = [start for start in starts if start.lines]
    if not starts:
        return []
    readings = []
    for cost, slots, ends in _prefixes(starts, bare_lists):
        if all(end.finished for end in ends):
            readings.append((cost, Shape(slots, _alike([end.values for end in ends]), "stdin")))
            if len(readings) == 12:
                break
    readings += itertools.islice(_with_test_cases(starts, bare_lists), 6)
    readings.sort(key=lambda reading: reading[0])
    shapes = [shape for cost, shape in readings if cost <= readings[0][0] + _FAR_FETCHED]
    # Rows to the end of the input could swallow a header, and a program would then ignore most of them.
    counted = any(slot.kind in _ROWS and slot.length for shape in shapes[:1] for slot in shape.slots)
    return [s for s in shapes if not (counted and any(slot.kind in _ROWS and not slot.length for slot in s.slots))]


def _alike(examples: Sequence[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """A token that is text in one example, such as "007", is text in all."""
    columns = [
        [str(value) for value in column] if any(isinstance(value, str) for value in column) else column
        for column in zip(*examples, strict=True)
    ]
    return list(zip(*columns, strict=True))


def _with_test_cases(starts: list[_Cursor], bare_lists: bool) -> Iterator[tuple[float, Shape]]:
    counts = [_typed(start.lines[0])[0] for start in starts]
    if not all(
        len(s.lines[0]) == 1 and is_int(c) and 0 < c < len(s.lines) for s, c in zip(starts, counts, strict=True)
    ):
        return
    firsts = [start._replace(line=1) for start in starts]
    for cost, slots, ends in _prefixes(firsts, bare_lists):
        if cost > _DEAREST_TEST_CASE:
            return
        if all(end.line == 2 for end in ends):
            continue  # Test cases of one line each are the rows of a table.
        cases = [_cases(first, slots, count) for first, count in zip(firsts, counts, strict=True)]
        if all(cases):
            examples = list(itertools.chain.from_iterable(cases))[:_MAX_CASES]
            if not all(_is_uniform(slot, [case[part] for case in examples]) for part, slot in enumerate(slots)):
                continue
            # A body that fits several times over is strong evidence. A leading 1 is weak evidence.
            yield (cost / 4 if max(counts) > 1 else cost + 0.9), Shape(slots, _alike(examples), "cases")


def _cases(cursor: _Cursor, slots: Sequence[Slot], count: int) -> list[tuple[Any, ...]]:
    cases = []
    for _ in range(count):
        cursor = cursor._replace(values=())
        for slot in slots:
            if (following := _advance(cursor, slot)) is None:
                return []
            cursor = following
        cases.append(cursor.values)
    return cases if cursor.finished else []


def _prefixes(starts: list[_Cursor], bare_lists: bool) -> Iterator[tuple[float, tuple[Slot, ...], list[_Cursor]]]:
    """Slots that read whole lines from the start of every example, cheapest first."""
    order = itertools.count()
    queue: list[tuple[float, int, tuple[Slot, ...], list[_Cursor]]] = [(0.0, next(order), (), starts)]
    arrivals: Counter[tuple[tuple[int, int], ...]] = Counter()
    while queue and arrivals.total() < _MAX_STEPS:
        cost, _, slots, cursors = heapq.heappop(queue)
        place = tuple((cursor.line, cursor.token) for cursor in cursors)
        finished = all(cursor.finished for cursor in cursors)
        if arrivals[place] == _WAYS_TO_A_PLACE and not finished:
            continue
        arrivals[place] += 1
        if slots and slots[-1].ends_line:
            yield cost, slots, cursors
        if len(slots) == _MAX_SLOTS or finished:
            continue
        for slot in _options(slots, cursors):
            ends = list(itertools.takewhile(bool, (_advance(cursor, slot) for cursor in cursors)))
            read = [end for end in ends if end]
            values = [end.values[-1] for end in read]
            if len(read) == len(cursors) and _is_uniform(slot, values):
                price = _price(slot, slots, values, bare_lists)
                heapq.heappush(queue, (cost + price, next(order), (*slots, slot), read))


def _options(slots: Sequence[Slot], cursors: Sequence[_Cursor]) -> Iterator[Slot]:
    numbers = [
        part
        for part, slot in enumerate(slots)
        if slot.kind == "value" and all(is_int(cursor.values[part]) for cursor in cursors)
    ][:_MAX_LINKS]
    plain = [Link(part) for part in numbers]
    links = plain + [Link(part, *form) for form in ((1, -1), (1, 1), (2, 0), (3, 0)) for part in numbers]
    ends_line = len(cursors[0].rest) == 1
    if cursors[0].token < _MAX_TOKENS_IN_A_HEADER:
        yield Slot("value", ends_line=ends_line)
        yield from (Slot("text", link, ends_line=ends_line) for link in (*links, None))
    yield from (Slot("list", link) for link in links)
    if cursors[0].token == 0:
        yield Slot("list")
        for length in (*links, None):
            yield from (Slot(kind, length) for kind in ("table", "ragged", "commands"))
            yield from (Slot(kind, length, width) for kind in ("grid", "picture") for width in plain)


def _advance(cursor: _Cursor, slot: Slot) -> _Cursor | None:
    """The cursor after `slot`, or None if the example does not have it there."""
    rest, length = cursor.rest, cursor.size(slot.length) if slot.length else None
    value: Any
    if slot.kind in ("value", "text"):
        if not rest or (len(rest) == 1) != slot.ends_line or length not in (None, len(rest[0])):
            return None
        value = rest[0] if slot.kind == "text" else _typed(rest[:1])[0]
        line, token = (cursor.line + 1, 0) if slot.ends_line else (cursor.line, cursor.token + 1)
        return _Cursor(cursor.lines, line, token, (*cursor.values, value))
    if length == 0 and cursor.token == 0:
        return cursor._replace(values=(*cursor.values, []))
    if slot.kind == "list":
        value, lines = _typed(rest) if rest and length in (None, len(rest)) else None, 1
    else:
        lines = len(cursor.lines) - cursor.line if length is None else length
        fits = 0 < lines <= len(cursor.lines) - cursor.line
        width = cursor.size(slot.width) if slot.width else 0
        value = _rows(slot.kind, cursor.lines[cursor.line : cursor.line + lines], width) if fits else None
    return None if value is None else _Cursor(cursor.lines, cursor.line + lines, 0, (*cursor.values, value))


def _rows(kind: Kind, rows: list[list[str]], width: int) -> list[Any] | None:
    widths = {len(row) for row in rows}
    if kind == "picture":
        return [row[0] for row in rows] if widths == {1} and all(len(row[0]) == width for row in rows) else None
    if kind == "grid":
        return [_typed(row) for row in rows] if widths == {width} else None
    if kind == "table":
        fits = len(widths) == 1 and max(widths) <= _MAX_TOKENS_IN_A_HEADER
        return list(zip(*(_typed(column) for column in zip(*rows, strict=True)), strict=True)) if fits else None
    if kind == "ragged":
        return [_typed(row[1:]) for row in rows] if all(row[0] == str(len(row) - 1) for row in rows) else None
    kinds = {(row[0], len(row)) for row in rows}
    if len(kinds) == len({row[0] for row in rows}) <= _MAX_COMMANDS and max(widths) <= _MAX_TOKENS_IN_A_HEADER:
        return [tuple(_typed([token])[0] for token in row) for row in rows]
    return None


def _is_uniform(slot: Slot, values: Sequence[Any]) -> bool:
    """Whether the examples, which each fit the slot, also fit one another."""
    match slot:
        case Slot("table" | "ragged" | "commands" | "grid" | "picture", None) if max(map(len, values)) < 3:
            return False
        case Slot("table"):
            return len({len(row) for rows in values for row in rows}) <= 1
        case Slot("commands"):
            kinds = {(row[0], len(row)) for rows in values for row in rows}
            return len(kinds) == len(dict(kinds)) <= _MAX_COMMANDS
        case Slot("list", None):
            numeric = {bool(_NUMBER.fullmatch(str(item))) for value in values for item in value}
            return max(map(len, values)) > (1 if len(numeric) == 1 else 3)
        case Slot("text", None):  # Words are values that grow; this is for digits that are not a number.
            return all(map(str.isdigit, values)) and max(map(len, values)) > 3
        case Slot("text"):
            return not any(value[0] == "-" and _NUMBER.fullmatch(value) for value in values)
    return True


def _price(slot: Slot, earlier: Sequence[Slot], values: Sequence[Any], bare_lists: bool) -> float:
    """What it costs to believe in this slot. A number that explains nothing costs one."""
    if slot.kind == "value":
        return 1.0
    longest = max(map(len, values))
    if slot.length is None:
        if slot.kind == "text":
            return 0.95 if set("".join(values)) == {"0", "1"} and not re.fullmatch("10*", values[0]) else 1.6
        if slot.kind == "list":
            return 2.8 if bare_lists or any(isinstance(item, str) for value in values for item in value) else 6.5
        return _price_of_rows(slot, values) + (3.5 if longest > 3 and not earlier else 12)
    if slot.kind == "text":
        # Two digits after a 2 are more likely a number.
        price = 1.4 if longest < 2 or (longest < 3 and all(map(_NUMBER.fullmatch, values))) else 0.4
    elif slot.kind == "list":
        # A list seldom shares a line with its length, and "2 4 6" is more likely three numbers.
        price = 5.2 if not earlier[-1].ends_line else 0.5 if longest > 1 else 1.3
    else:
        price = _price_of_rows(slot, values) + {0: 1.2, 1: 1.2, 2: 0.5 * (slot.length.offset != 0)}.get(longest, 0)
    taken = any(other.length and other.length.part == slot.length.part for other in earlier)
    return price + 0.05 * taken + {(1, 0): 0, (1, -1): 0.35}.get(slot.length[1:], 0.7 if longest > 3 else 1.4)


def _price_of_rows(slot: Slot, values: Sequence[Any]) -> float:
    rows = [row for value in values for row in value]
    widths = set(map(len, rows))
    if slot.kind == "picture":
        short = max(widths, default=0) < (3 if len(set("".join(rows))) <= 2 else 5)
        by_chance = short and all(map(_NUMBER.fullmatch, rows))
    else:
        pairs = widths == {2} and all(len(value) == 2 for value in values)
        mixed = len({str(cell).isalpha() for row in rows for cell in row}) > 1
        by_chance = slot.kind == "grid" and (widths == {1} or pairs or mixed)
    return _ROWS[slot.kind] + 0.5 * by_chance


def _typed(tokens: Sequence[str]) -> list[Any]:
    """Numbers if every token is one. A leading zero or great length marks a string of digits."""
    matches = [_NUMBER.fullmatch(token) for token in tokens]
    if not all(matches):
        return list(tokens)
    return [int(match[0]) if match[1] else float(match[0]) for match in matches if match]
