"""Python expressions that draw rows like the examples: edges, ranges, queries, grids and pictures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from masc.judge.scaling import traits
from masc.judge.scaling.sequences import SequenceContext, by_row, integers, sequence, text
from masc.judge.scaling.shapes import is_int, is_number
from masc.judge.scaling.sizes import Family
from masc.judge.scaling.traits import Samples, flatten


def table(tables: Samples, count: str, context: SequenceContext) -> str:
    """A list of `count` tuples."""
    rows = flatten(tables)
    graph = _graph(tables, count, context)
    if not graph and _is_tagged(rows, context):
        return commands(tables, count, context)
    return _columns(tables, count, context, graph)


def commands(tables: Samples, count: str, context: SequenceContext) -> str:
    kinds, context = [], replace(context, partial=True)
    for tag in dict.fromkeys(row[0] for row in flatten(tables)):
        rests = [[row[1:] for row in rows if row[0] == tag] for rows in tables]
        drawn = _columns(rests, count, context, None) if any(flatten(rests)) else f"[()] * {count}"
        kinds.append(f"[({tag!a}, *row) for row in {drawn}]")
    return f"mixed(rng, [{', '.join(kinds)}], {count})"


def ragged(tables: Samples, count: str, context: SequenceContext) -> str:
    rows = flatten(tables)
    if len(rows) >= 3 and all(len(row) == number for rows in tables for number, row in enumerate(rows, 1)):
        widths = f"range(1, {count} + 1)"
    else:
        widths = f"rng.choices({sorted({min(len(row), 4) for row in rows})}, k={count})"
    return f"[{sequence(rows, 'width', by_row(context, tables))} for width in {widths}]"


def grid(grids: Samples, height: str, width: str, context: SequenceContext) -> str:
    rows, cells = flatten(grids), [flatten(rows) for rows in grids]
    numeric = all(map(is_number, flatten(rows)))
    columns = [column for rows in grids for column in zip(*rows, strict=True)]
    drawn = sequence(cells, f"({height} * {width})", context)
    if numeric and traits.direction(rows) == traits.direction(columns) == 1:
        drawn = f"chunks(sorted({drawn}), {width})"
    elif numeric and (traits.direction(rows) or (traits.is_distinct(rows) and not traits.is_distinct(cells))):
        drawn = f"[{sequence(rows, width, by_row(context, grids))} for _ in range({height})]"
    else:
        drawn = f"chunks({drawn}, {width})"
    return _symmetric(drawn, grids) or drawn


def picture(pictures: Samples, height: str, width: str, context: SequenceContext) -> str:
    cells = ["".join(rows) for rows in pictures if rows]
    drawn = text(cells, f"({height} * {width})", context, exact=True)
    first, last = ({sample[end] for sample in cells} for end in (0, -1))
    if len(first) == 1 and first == last and "planted" not in drawn:
        # Paths often run from corner to corner, and the statement promises that both are free.
        drawn = f"{min(first)!a} + ({drawn})[1:-1] + {min(last)!a}"
    drawn = f"chunks({drawn}, {width})"
    mirrored = _symmetric(drawn, pictures)
    return f"[''.join(row) for row in {mirrored}]" if mirrored else drawn


def _symmetric(drawn: str, grids: Samples) -> str | None:
    if max(map(len, grids)) < 3 or any(list(map(tuple, rows)) != list(zip(*rows, strict=True)) for rows in grids):
        return None
    diagonal = {ascii(row[i]) for rows in grids for i, row in enumerate(rows)}
    return f"symmetric({drawn}, {min(diagonal) if len(diagonal) == 1 else None})"


def _is_tagged(rows: Sequence[Any], context: SequenceContext) -> bool:
    """Whether the first column names a kind of query."""
    tags = [row[0] for row in rows]
    if len(rows[0]) < 2:
        return False
    if all(isinstance(tag, str) for tag in tags):
        return len(set(tags)) <= 5 and bool(context.keywords & set(tags))
    kinds = {1, 2, 3} if len(rows[0]) > 2 else {1, 2}
    return all(map(is_int, tags)) and 1 < len(set(tags)) < len(tags) and set(tags) <= kinds


def _columns(tables: Samples, count: str, context: SequenceContext, graph: str | None) -> str:
    """Columns that depend on one another are drawn as a group; the others, one by one."""
    rows = flatten(tables)
    cells: dict[int, str] = {}
    free = [index for index in range(len(rows[0])) if not (graph and index < 2)]
    drawn: dict[tuple[int, ...], str] = {(0, 1): graph} if graph else {}
    while free:
        chain = _chain(rows, free)
        free = [index for index in free if index not in chain]
        if len(chain) > 1:
            drawn[chain] = _ordered(tables, chain, count, context)
        else:
            drawn[chain] = sequence(_column(tables, chain[0]), count, context)
    for number, group in enumerate(drawn):
        for place, index in enumerate(group):
            cells[index] = f"row[{number}][{place}]" if len(group) > 1 else f"row[{number}]"
    built = f"[({', '.join(cells[index] for index in sorted(cells))},) for row in zip({', '.join(drawn.values())})]"
    grouped = any(0 in group and len(group) > 1 for group in drawn)
    return f"sorted({built})" if grouped and traits.direction(_column(tables, 0)) == 1 else built


def _column(tables: Samples, index: int) -> list[list[Any]]:
    return [[row[index] for row in rows] for rows in tables]


def _chain(rows: Sequence[Any], free: Sequence[int]) -> tuple[int, ...]:
    """The first free column with the neighbours that are always on one side of it, from smallest to largest."""

    def varied(index: int) -> bool:
        column = [row[index] for row in rows]
        return all(map(is_int, column)) and not (set(column) <= {-1, 0, 1} and len(column) >= 3)

    for sign in (1, -1):
        chain = [free[0]]
        for index in free[1:]:
            if not (varied(chain[-1]) and varied(index) and all(sign * (r[index] - r[chain[-1]]) >= 0 for r in rows)):
                break
            chain.append(index)
        if len(chain) > 1:
            return tuple(chain[::sign])
    return (free[0],)


def _ordered(tables: Samples, chain: Sequence[int], count: str, context: SequenceContext) -> str:
    """Rows such as (left, right), in which each number is at most the next."""
    pooled = [[row[index] for row in rows for index in chain] for rows in tables]
    strict = all(row[first] < row[second] for row in flatten(tables) for first, second in pairwise(chain))
    ceilings = [ceiling for index in reversed(chain) if (ceiling := context.ceiling(_column(tables, index)))]
    # Ranges within a list may share their ends even if a small example's do not.
    apart = traits.is_distinct(pooled) and not ceilings
    shift = strict and not apart
    if not apart:
        pooled = [sample + sample[:1] * 2 + sample[-1:] * 2 for sample in pooled]
    ceiling = f"{ceilings[0]} - {(len(chain) - 1) * shift}" if ceilings else None
    drawn = f"chunks({integers(pooled, f'({len(chain)} * {count})', context, ceiling)}, {len(chain)})"
    return f"[{'[x + i for i, x in enumerate(sorted(row))]' if shift else 'sorted(row)'} for row in {drawn}]"


def _graph(tables: Samples, count: str, context: SequenceContext) -> str | None:
    """The first two columns as the edges of a simple graph, if they can be one."""
    if not all(len(row) >= 2 and is_int(row[0]) and is_int(row[1]) for row in flatten(tables)):
        return None
    graphs = [[(row[0], row[1]) for row in rows] for rows in tables]
    ends, edges = [flatten(graph) for graph in graphs], flatten(graphs)
    first = min(flatten(ends))
    if first < 0 or any(u == v for u, v in edges):
        return None
    first = min(first, 1)
    trees = all(traits.is_connected(g, len(g) + 1) and max(flatten(g), default=0) <= len(g) + first for g in graphs)
    if len(edges) > 1 and trees:
        vertices = f"range({first}, {count} + {first + 1})"
    elif bounds := context.bounds(ends):
        totals = context.sizes.observed[bounds[0]]
        connected = all(map(traits.is_connected, graphs, totals))
        last = f"{bounds[0].name} + {first - 1}" if connected else context.ceiling(ends)
        vertices = f"range({first}, max({last}, {first + 1}) + 1)"
    else:
        return None
    spanning = {Family.RISING: "path", Family.FALLING: "path", Family.REPEATED: "star"}.get(context.family, "tree")
    if spanning == "star" and all(max(Counter(sample).values(), default=0) <= 3 for sample in ends):
        spanning = "tree"  # The examples may be paths or binary trees.
    upwards, downwards = (all(sign * (v - u) > 0 for u, v in edges) for sign in (1, -1))
    drawn = f"edges(rng, {vertices}, {count}, {spanning!a}, {not (upwards or downwards)})"
    drawn += "[::-1]" * (context.family == Family.FALLING and not traits.direction(_column(tables, 1)))
    children_first = traits.is_distinct(_column(tables, 0)) and not traits.is_distinct(_column(tables, 1))
    return f"[(v, u) for u, v in {drawn}]" if downwards or (children_first and not upwards) else drawn
