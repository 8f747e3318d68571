"""Databases that grow. Each is a plain SQL script, so that the one that proves a verdict can be rebuilt anywhere."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Protocol

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from masc.judge.inputs import NoInput, generate
from masc.judge.sql.engine import Unavailable
from masc.judge.sql.layout import Layout
from masc.judge.sql.sample import RowSample
from masc.judge.sql.schema import Column, Schema, literal, quoted
from masc.task import Generator

_TABLES = TypeAdapter(dict[str, list[list[int | FiniteFloat | str | None]]])
_AS_JSON = """

def generate(n, seed, _generate=generate):
    import json
    return json.dumps(_generate(n, seed))
"""
_COPIED_ROWS, _LEAST_COPIES, _MOST_COPIES = 12_000, 8, 256


class RowFamily(Protocol):
    name: str
    unit: int
    """Every size is a multiple of this."""
    largest: int
    fitted: int
    """How many of the largest sizes give the exponent."""

    def script(self, size: int, seed: int = 0) -> str:
        """The statements that build the database. Size 0 is the empty one."""


class Generated:
    """A task's own schema, filled by its generator, which runs in the sandbox."""

    unit, largest, fitted = 4, 1024, 4

    def __init__(self, schema: str, generator: Generator) -> None:
        self.name, self.schema, self.source = generator.name, schema, generator.source + _AS_JSON

    def script(self, size: int, seed: int = 0) -> str:
        tables = self._tables(size, seed) if size else {}
        inserts = (_insert(quoted(name), (map(literal, row) for row in rows)) for name, rows in tables.items() if rows)
        return "\n".join([self.schema.strip().removesuffix(";") + "\n;", *inserts])

    def _tables(self, size: int, seed: int) -> dict[str, list[list[int | float | str | None]]]:
        data = generate(self.source, size, seed)
        if isinstance(data, NoInput):
            raise Unavailable(data.reason)
        try:
            return _TABLES.validate_json(data.text)
        except ValidationError as error:
            raise Unavailable("the generator must return a dictionary from table names to lists of rows") from error


class Replicas:
    """Copies of a sample, side by side, each with keys of its own. The size is the number of copied rows.

    Cost is then a polynomial in the number of copies, free of the jumps that come when a larger sample happens to
    include a rare value. With no noise to average out, the last two sizes give the best exponent.
    """

    fitted = 2

    def __init__(
        self, schema: Schema, layout: Layout, samples: dict[str, RowSample], ranked: frozenset[Column]
    ) -> None:
        self.name, self.schema, self.layout, self.samples, self.ranked = layout.name, schema, layout, samples, ranked
        self.growing = [table for table, sample in samples.items() if sample.rows and table not in layout.fixed]
        self.unit = sum(len(samples[table].rows) for table in self.growing)
        self.largest = min(max(_COPIED_ROWS, _LEAST_COPIES * self.unit), _MOST_COPIES * self.unit)
        self.spans = {column: span for group in layout.shifted for span in [self._span(group)] for column in group}

    def script(self, size: int, seed: int = 0) -> str:
        statements = ["PRAGMA ignore_check_constraints = ON;", *self.schema.statements, *self.schema.statistics]
        if size:
            statements += (_insert(self._target(name), rows) for name, (_, rows) in self.samples.items() if rows)
        if size > self.unit:
            statements += (self._copy(table, size // self.unit - 1) for table in self.growing)
        return "\n".join(statements)

    def _target(self, table: str) -> str:
        return f"{quoted(table)} ({', '.join(map(quoted, self.samples[table].columns))})"

    def _copy(self, table: str, copies: int) -> str:
        values = ", ".join(self._copied(Column(table, name)) for name in self.samples[table].columns)
        numbers = f"SELECT 1 UNION ALL SELECT masc_copy + 1 FROM masc_copies WHERE masc_copy < {copies}"
        return (
            f"WITH RECURSIVE masc_copies (masc_copy) AS ({numbers})\n"
            f"INSERT INTO {self._target(table)}\nSELECT {values}\n"
            f"FROM masc_copies CROSS JOIN {quoted(table)} WHERE {' AND '.join(self._ordinary(table)) or 1};"
        )

    def _copied(self, column: Column) -> str:
        name = quoted(column.name)
        if column not in self.spans:
            return name
        # Trailing spaces make a text new, and leave it readable as the date or the code that it was.
        return (
            f"CASE WHEN typeof({name}) IN ('integer', 'real') OR {name} = CAST(CAST({name} AS INTEGER) AS TEXT)"
            f" THEN {name} + masc_copy * {self.spans[column]} ELSE {name} || printf('%*s', masc_copy, '') END"
        )

    def _ordinary(self, table: str) -> Iterator[str]:
        """A record holder is not copied: a larger database still has one tallest hero, not one for each copy."""
        sample = self.samples[table]
        for name in sample.columns:
            column, values = Column(table, name), sample.values(name)
            if column in self.ranked and column not in self.spans and len(set(values)) >= _LEAST_COPIES:
                field, source = quoted(name), quoted(table)
                for extreme in ("min", "max"):
                    record = f"(SELECT {extreme}({field}) FROM {source})"
                    yield f"({field} IS NOT {record} OR (SELECT count(*) FROM {source} WHERE {field} = {record}) > 2)"

    def _span(self, group: Sequence[Column]) -> int:
        """The offset that takes every number in a group of columns clear of the others."""
        numbers = [0]
        for table, name in group:
            for value in self.samples[table].values(name) if name in self.samples[table].columns else ():
                with suppress(ValueError, OverflowError):
                    numbers.append(int(float(value.strip("'"))))
        return max(numbers) - min(numbers) + 2


def _insert(target: str, rows: Iterable[Iterable[str]]) -> str:
    values = ",\n".join(f"({', '.join(row)})" for row in rows)
    return f"INSERT INTO {target} VALUES\n{values};"
