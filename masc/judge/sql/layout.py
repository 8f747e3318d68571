"""Decides what it means for a given database to grow: which tables gain rows, and which columns gain values."""

from collections.abc import Collection
from typing import NamedTuple

from masc.judge.sql.engine import Engine, File
from masc.judge.sql.query import ColumnUsage
from masc.judge.sql.schema import Column, Schema, quoted

MANY = 200
"""With this many distinct values, a key names individuals and not categories."""
_FEW, _CROWD = 8, 20  # At most 8 values, of at least 20 rows each, are a fixed list such as genders.
_LABEL_ROWS = 5  # A value that this many rows share, and that joins nothing, is a label such as a city.
_PROFILED_ROWS = 20_000


class Layout(NamedTuple):
    name: str
    rows: dict[str, int]
    """The real size of each table that the queries read."""
    shifted: tuple[tuple[Column, ...], ...]
    """Groups of columns that join with each other, and take new values in each copy."""
    fixed: frozenset[str]
    """Lookup tables, which are not copied."""

    def shifts(self, column: Column) -> bool:
        return any(column in group for group in self.shifted)


def layouts(engine: Engine, file: File, schema: Schema, tables: Collection[str], usage: ColumnUsage) -> list[Layout]:
    """A database can gain publishers, or gain heroes for each publisher. Either can hide what the other shows."""
    rows = {table: _count(engine, file, table) for table in sorted(tables)}
    links = [link for link in (*schema.foreign_keys, *usage.joins) if all(end.table in rows for end in link)]
    linked = {end for link in links for end in link}
    groups = _groups([*links, *((column, column) for column in usage.pinned if column.table in rows)])
    distinct = {column: _distinct(engine, file, column) for group in groups for column in group}

    def layout(name: str, most_values: int, least_repeats: int, keep_labels: bool) -> Layout:
        shifted, kept = [], set[Column]()
        for group in groups:
            values, longest = max(distinct[column] for column in group), max(rows[column.table] for column in group)
            label = keep_labels and linked.isdisjoint(group) and min(longest, _PROFILED_ROWS) >= _LABEL_ROWS * values
            if label or (0 < values <= most_values and longest >= least_repeats * values):
                kept.update(linked.intersection(group))
            else:
                shifted.append(group)
        # A second copy of a key that keeps its values would double every join on it.
        fixed = {column.table for column in kept if distinct[column] >= 0.9 * rows[column.table]}
        for table in sorted(rows.keys() - fixed):
            for key in schema.tables[table].unique:
                free = [column for name in key if (column := Column(table, name)) not in kept]
                if not free:
                    fixed.add(table)
                elif not any(column in group for group in shifted for column in free):
                    shifted.append((free[0],))
        return Layout(name, rows, tuple(shifted), frozenset(fixed))

    more_keys = layout("more keys", _FEW, _CROWD, keep_labels=False)
    larger_groups = layout("larger groups", MANY - 1, 2, keep_labels=True)
    return [more_keys] if more_keys[1:] == larger_groups[1:] else [more_keys, larger_groups]


def _groups(links: list[tuple[Column, Column]]) -> list[tuple[Column, ...]]:
    groups: list[set[Column]] = []
    for link in links:
        touched = [group for group in groups if not group.isdisjoint(link)]
        groups = [group for group in groups if group.isdisjoint(link)] + [set(link).union(*touched)]
    return sorted(tuple(sorted(group)) for group in groups)


def _count(engine: Engine, file: File, table: str) -> int:
    return int(engine.describe(file, f"SELECT count(*) FROM {quoted(table)}")[0][0])


def _distinct(engine: Engine, file: File, column: Column) -> int:
    """The number of values in a column's first rows."""
    values = f"SELECT {quoted(column.name)} AS value FROM {quoted(column.table)} NOT INDEXED LIMIT {_PROFILED_ROWS}"
    return int(engine.describe(file, f"SELECT count(DISTINCT value) FROM ({values})")[0][0])
