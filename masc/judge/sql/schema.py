"""A database's tables, keys and indexes."""

import re
from functools import lru_cache
from typing import NamedTuple

from masc.judge.sql.engine import Database, Engine


class Column(NamedTuple):
    """Both names are in lower case, as are all names here: SQLite ignores case."""

    table: str
    name: str


class SchemaTable(NamedTuple):
    columns: tuple[str, ...]
    generated: frozenset[str]
    required: frozenset[str]
    unique: tuple[tuple[str, ...], ...]
    indexed: frozenset[str]
    """The columns that lead an index."""
    rowid: str | None
    """A name for the row's number, unless the table has none."""


class Schema(NamedTuple):
    statements: tuple[str, ...]
    """CREATE statements for the tables, indexes and views. Triggers and virtual tables are left out."""
    tables: dict[str, SchemaTable]
    views: dict[str, str]
    foreign_keys: tuple[tuple[Column, Column], ...]
    statistics: tuple[str, ...]
    """Statements that restore what ANALYZE told the planner."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def folded(name: str) -> str:
    """SQLite ignores the case of ASCII letters only."""
    return name.encode(errors="surrogateescape").lower().decode(errors="surrogateescape")


def literal(value: str | float | None) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else repr(value)


@lru_cache(maxsize=64)
def read_schema(database: Database) -> Schema:
    with Engine() as engine:
        everything = engine.describe(database, "SELECT type, lower(name), sql, rootpage FROM sqlite_master")
        entries = [
            (kind, name, sql)
            for kind, name, sql, root in everything
            if (root or kind == "view") and not name.startswith("sqlite_")
        ]
        definitions = {name: sql for _, name, sql in entries}
        tables = {name: _table(engine, database, name, definitions) for kind, name, _ in entries if kind == "table"}
        keys = [key for name in tables for key in _foreign_keys(engine, database, name, tables)]
        analysed = any(name == "sqlite_stat1" for _, name, _, _ in everything)
        statistics = _statistics(engine, database) if analysed else ()
    views = {name: sql for kind, name, sql in entries if kind == "view"}
    # A view's text can end in a comment, which would swallow the semicolon.
    statements = tuple(sql + ("\n;" if "--" in sql.rpartition("\n")[2] else ";") for _, _, sql in entries)
    return Schema(statements, tables, views, tuple(keys), statistics)


def _table(engine: Engine, database: Database, name: str, definitions: dict[str, str]) -> SchemaTable:
    info = engine.describe(database, f"PRAGMA table_xinfo({quoted(name)})")
    columns = tuple(folded(row[1]) for row in info)
    primary = tuple(folded(row[1]) for row in sorted(info, key=lambda row: row[5]) if row[5])
    unique, indexed = [primary] if primary else [], set(primary[:1])
    for _, index, is_unique, *_ in engine.describe(database, f"PRAGMA index_list({quoted(name)})"):
        parts = [row[2] and folded(row[2]) for row in engine.describe(database, f"PRAGMA index_info({quoted(index)})")]
        indexed.update(filter(None, parts[:1]))
        if None in parts:  # An index on an expression names its columns only in its text.
            text = folded(definitions[folded(index)]).partition("(")[2]
            parts = [column for column in columns if re.search(rf"(?<!\w){re.escape(column)}(?!\w)", text)]
        if is_unique and tuple(parts) not in unique:
            unique.append(tuple(parts))
    numbered = not re.search(r"\)[^()]*\bwithout\s+rowid\b[^()]*$", folded(definitions[name]))
    return SchemaTable(
        columns=columns,
        generated=frozenset(folded(row[1]) for row in info if row[6]),
        required=frozenset(folded(row[1]) for row in info if row[3]),
        unique=tuple(unique),
        indexed=frozenset(indexed),
        rowid=next((alias for alias in ("rowid", "_rowid_", "oid") if numbered and alias not in columns), None),
    )


def _foreign_keys(
    engine: Engine, database: Database, name: str, tables: dict[str, SchemaTable]
) -> list[tuple[Column, Column]]:
    """Each key as (child, parent). Real databases declare keys to tables and columns that do not exist."""
    keys = []
    for _, part, parent, source, target, *_ in engine.describe(database, f"PRAGMA foreign_key_list({quoted(name)})"):
        if table := tables.get(folded(parent)):
            primary = table.unique[0] if table.unique else ()
            column = folded(target) if target else primary[part] if part < len(primary) else None
            if column is not None and column in table.columns:
                keys.append((Column(name, folded(source)), Column(folded(parent), column)))
    return keys


def _statistics(engine: Engine, database: Database) -> tuple[str, ...]:
    rows = engine.describe(database, "SELECT quote(tbl), quote(idx), quote(stat) FROM sqlite_stat1")
    inserts = (f"INSERT INTO sqlite_stat1 VALUES ({', '.join(row)});" for row in rows)
    return "ANALYZE sqlite_master;", *inserts, "ANALYZE sqlite_master;"
