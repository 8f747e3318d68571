"""Takes a small sample of a database in which joins and filters still find rows."""

import math
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from masc.judge.sql.engine import Engine, File, Unavailable
from masc.judge.sql.query import ColumnUsage
from masc.judge.sql.schema import Column, Schema, quoted

_LEAST_ROWS = 4
_MATCHES = 3  # The rows kept for each filter, and for each join that leads on from them.
_LONGEST_VALUE = 20_000

Rows = dict[tuple[int | str, ...], tuple[str, ...]]
"""Rows as SQL literals, by their place in the table."""


class RowSample(NamedTuple):
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]

    def values(self, column: str) -> list[str]:
        position = self.columns.index(column)
        return [row[position] for row in self.rows if row[position] != "NULL"]


class RowSampler:
    def __init__(
        self,
        engine: Engine,
        file: File,
        schema: Schema,
        sizes: dict[str, int],
        read: Collection[Column],
        usage: ColumnUsage,
    ) -> None:
        self.engine, self.file, self.schema, self.sizes = engine, file, schema, sizes
        self.order = sorted(sizes, key=lambda table: (sizes[table], table))
        links = [link for link in usage.joins or schema.foreign_keys if all(end.table in sizes for end in link)]
        self.links = sorted({*links, *((second, first) for first, second in links)})
        self.columns = {table: self._needed(table, read) for table in sizes}
        self.matches = self._matches(usage)

    def take(self, limit: int) -> dict[str, RowSample]:
        """About `limit` rows of the largest table, and the others in proportion."""
        share = min(1, limit / max(1, *self.sizes.values()))
        kept: dict[str, Rows] = {}
        for table in self.order:
            quota = max(math.ceil(share * self.sizes[table]), _LEAST_ROWS)
            kept[table] = dict(self.matches[table])
            # A table follows the largest of the smaller ones that it joins, so that whole groups stay together.
            owners = [(own, other) for own, other in self.links if own.table == table != other.table in kept]
            if owners and share < 1:
                own, owner = max(owners, key=lambda link: self.sizes[link[1].table])
                kept[table] |= self._joining(own, owner, kept[owner.table].values(), quota)
            kept[table] |= self._fetch(table, "1", max(quota - len(kept[table]), 1) if share < 1 else quota)
        for table in reversed(self.order if share < 1 else []):
            for own, other in self.links:
                if own.table == table and self.sizes[other.table] <= self.sizes[table]:
                    kept[other.table] |= self._joining(other, own, kept[table].values(), len(kept[table]))
        return {
            table: RowSample(self.columns[table], [rows[key] for key in sorted(rows)]) for table, rows in kept.items()
        }

    def _matches(self, usage: ColumnUsage) -> dict[str, Rows]:
        """A few rows that pass each filter. Without them, a query for one rare value would do no work."""
        matches: dict[str, Rows] = {table: {} for table in self.order}
        for table, alias, condition in sorted(usage.filters):
            if table in matches:
                with suppress(Unavailable):  # A condition can fail on rows that the whole query never reaches.
                    matches[table] |= self._fetch(table, condition, _MATCHES, alias)
        for table in self.order:
            for own, other in self.links:
                if own.table == table != other.table and matches[other.table]:
                    matches[table] |= self._joining(own, other, matches[other.table].values(), _MATCHES)
        return matches

    def _needed(self, name: str, read: Collection[Column]) -> tuple[str, ...]:
        table = self.schema.tables[name]
        # SQLite does not report the columns that USING and NATURAL read.
        shared = {column for other in self.sizes if other != name for column in self.schema.tables[other].columns}
        joined = {end.name for link in (*self.links, *self.schema.foreign_keys) for end in link if end.table == name}
        keys = table.required.union(shared, joined, *table.unique, table.columns[:1])
        stored = [column for column in table.columns if column not in table.generated]
        return tuple(column for column in stored if table.generated or column in keys or Column(name, column) in read)

    def _joining(self, column: Column, other: Column, rows: Iterable[tuple[str, ...]], limit: int) -> Rows:
        if other.name not in self.columns[other.table]:
            return {}
        position = self.columns[other.table].index(other.name)
        values = ", ".join(sorted({row[position] for row in rows}))
        return self._fetch(column.table, f"{quoted(column.name)} IN ({values})", limit)

    def _fetch(self, table: str, condition: str, limit: int, alias: str = "sampled") -> Rows:
        rowid = self.schema.tables[table].rowid
        fields = ", ".join([rowid or "0", *(_literal_of(quoted(column)) for column in self.columns[table])])
        source = f"{quoted(table)} AS {quoted(alias)}"
        rows = self.engine.describe(self.file, f"SELECT {fields} FROM {source} WHERE {condition} LIMIT {limit}")
        return {(number,) if rowid else tuple(row): tuple(row) for number, *row in rows}


def _literal_of(column: str) -> str:
    """Steps do not depend on the length of a value, so long ones are cut. Older versions quote infinity as a name."""
    text = f"quote(substr({column}, 1, {_LONGEST_VALUE}))"
    real = f"replace(quote({column}), 'Inf', '9e999')"
    return f"CASE typeof({column}) WHEN 'real' THEN {real} WHEN 'integer' THEN quote({column}) ELSE {text} END"
