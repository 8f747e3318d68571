"""The process in which all SQL runs: one JSON request a line in, one reply a line out.

It imports nothing from MASC, so that it starts in a few milliseconds.
"""

import _sqlite3
import ctypes
import hashlib
import json
import re
import resource
import signal
import sqlite3
import sys
from contextlib import suppress
from typing import Any

STEP_GRAIN = 50
HEAP_BYTES = 512 * 2**20
VALUE_BYTES = 16 * 2**20
MAX_ROWS = 1_000_000
_KEPT_CHARACTERS = 64 * 2**20
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_BUILDING = _READING | {
    sqlite3.SQLITE_CREATE_TABLE,
    sqlite3.SQLITE_CREATE_INDEX,
    sqlite3.SQLITE_CREATE_VIEW,
    sqlite3.SQLITE_REINDEX,
    sqlite3.SQLITE_ANALYZE,
    sqlite3.SQLITE_INSERT,
    sqlite3.SQLITE_UPDATE,
    sqlite3.SQLITE_DELETE,
}
_DESCRIBING = {"table_xinfo", "index_list", "index_info", "foreign_key_list"}
_FORBIDDEN = {"load_extension", "fts3_tokenizer"}
_UNREPEATABLE = {"random", "randomblob", "current_date", "current_time", "current_timestamp"}
_UNREPEATABLE |= {"changes", "total_changes", "last_insert_rowid"}
_DATES = {"date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff"}
_FOLD = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}
_NOW = re.compile(r"""['"]now['"]|\b(date|time|datetime|julianday|unixepoch)\s*\(\s*\)|strftime\s*\(\s*'[^']*'\s*\)""")

Reply = dict[str, Any]


class Stop(Exception):
    """A status other than "ok", and its reason."""


class Worker:
    def __init__(self) -> None:
        self.connection = sqlite3.connect(":memory:")
        self.connection.execute(f"PRAGMA hard_heap_limit = {HEAP_BYTES}")
        self.steps, self.limit = 0, 0
        self.functions: set[str] = set()
        self.columns: set[tuple[str, str]] = set()

    def open(self, uri: str, script: str) -> Reply:
        """Open a file, or build a database in memory."""
        self.connection.close()
        self.connection = db = sqlite3.connect(uri, uri=True, isolation_level=None, cached_statements=0)
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, VALUE_BYTES)
        db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        db.execute("PRAGMA temp_store = MEMORY")
        # The first use of a table-valued function declares a table, which the authorizer would refuse.
        db.execute("SELECT * FROM sqlite_master, json_each('[]'), json_tree('[]') LIMIT 0")
        db.set_progress_handler(self._tick, STEP_GRAIN)
        db.set_authorizer(self._may_build)
        db.executescript(script)
        db.set_authorizer(None)
        db.execute("PRAGMA query_only = ON")
        return {}

    def describe(self, sql: str) -> Reply:
        """The rows of one of MASC's own queries, which may also ask for a table's columns, indexes and keys."""
        self.connection.set_authorizer(self._may_describe)
        self.connection.text_factory = lambda data: data.decode(errors="replace")
        rows, characters = [], 0
        for row in self.connection.execute(sql):
            rows.append(row)
            characters += len(repr(row))
            if characters > _KEPT_CHARACTERS:
                raise Stop("too_large", "the rows are too large to copy")
        return {"rows": rows}

    def explain(self, sql: str) -> Reply:
        tables, _ = self._compile(sql)
        plan = [(row[0], row[1], row[3]) for row in self.connection.execute(f"EXPLAIN QUERY PLAN {sql}")]
        return {"rows": plan, "tables": sorted(tables), "columns": sorted(self.columns)}

    def run(self, sql: str, reverse: bool) -> Reply:
        db = self.connection
        db.set_authorizer(None)
        db.execute(f"PRAGMA reverse_unordered_selects = {int(reverse)}")
        _, counted = self._compile(sql)
        if unrepeatable := self.functions & (_UNREPEATABLE | (_DATES if _NOW.search(sql.lower()) else set())):
            raise Stop("unrepeatable", f"{min(unrepeatable)}() gives another answer on each run")
        # A bare COUNT(*) walks its whole table in one step, so it is charged a step a row.
        self.steps = sum(db.execute(f"SELECT count(*) FROM {_quoted(table)}").fetchone()[0] for table in counted)
        _heap_peak()
        before = _heap_peak()
        exact, rounded, preview, blank = set(), set(), "", True
        for count, row in enumerate(db.execute(sql), 1):
            if count > MAX_ROWS:
                raise Stop("too_large", f"the query returns more than {MAX_ROWS:,} rows")
            if float in map(type, row):
                exact.add(_digest(tuple(map(_whole, row))))
                rounded.add(_digest(tuple(_whole(float(f"{v:.9g}")) if _fraction(v) else _whole(v) for v in row)))
            else:
                exact.add(digest := _digest(row))
                rounded.add(digest)
            if len(preview) < 80:
                preview += ascii(row)[:80]
            blank = blank and not any(row)
        return {
            "answer": f"{sum(exact):x}",
            "rounded_answer": f"{sum(rounded):x}",
            "preview": preview[:80] or "no rows",
            "distinct_rows": len(exact),
            "blank": blank,
            "peak_memory": _heap_peak() - before if before else None,
        }

    def _compile(self, sql: str) -> tuple[set[str], list[str]]:
        """The tables that a query opens, and those that it counts outright."""
        db = self.connection
        db.set_authorizer(self._may_read)
        db.text_factory = lambda data: data.decode(errors="surrogateescape")  # Real databases hold invalid text.
        roots = dict(db.execute("SELECT rootpage, lower(tbl_name) FROM sqlite_master"))
        self.functions, self.columns = set(), set()
        cursors, tables, counted = {}, set(), []
        for _, opcode, cursor, root, *_ in db.execute(f"EXPLAIN {sql}"):
            if opcode in ("OpenRead", "ReopenIdx") and root in roots:
                cursors[cursor] = roots[root]
                tables.add(roots[root])
            elif opcode == "Count" and cursor in cursors:
                counted.append(cursors[cursor])
        return tables, counted

    def _tick(self) -> bool:
        self.steps += STEP_GRAIN
        return self.steps > self.limit

    def _may_read(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_FUNCTION:
            self.functions.add(str(second).lower())
        elif action == sqlite3.SQLITE_READ:
            self.columns.add((str(first).translate(_FOLD), str(second).translate(_FOLD)))
        return _permit(action, second, _READING)

    def _may_describe(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        return _permit(action, second, _READING | ({sqlite3.SQLITE_PRAGMA} if first in _DESCRIBING else set()))

    def _may_build(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        checks = {sqlite3.SQLITE_PRAGMA} if first == "ignore_check_constraints" else set()
        return _permit(action, second, _BUILDING | checks)


def _permit(action: int, name: str | None, allowed: set[int]) -> int:
    forbidden = action == sqlite3.SQLITE_FUNCTION and str(name).lower() in _FORBIDDEN
    return sqlite3.SQLITE_OK if action in allowed and not forbidden else sqlite3.SQLITE_DENY


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _fraction(value: object) -> bool:
    return isinstance(value, float) and not value.is_integer()


def _whole(value: object) -> object:
    """BIRD compares rows in Python, where 2.0 equals 2."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _digest(row: tuple[object, ...]) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(row).encode(), digest_size=12).digest())


# Python has no binding for SQLite's own memory counter, and some builds do not export it.
_highwater = getattr(ctypes.CDLL(getattr(_sqlite3, "__file__", None)), "sqlite3_memory_highwater", None)


def _heap_peak() -> int:
    """The most bytes that SQLite has held since the last call, or 0 if it does not say."""
    return int(_highwater(1)) if _highwater else 0


def _answer(worker: Worker, operation: str, arguments: dict[str, Any]) -> Reply:
    worker.steps, worker.limit = 0, arguments.pop("limit")
    try:
        return {"status": "ok", **getattr(worker, operation)(**arguments)}
    except Stop as stop:
        status, detail = stop.args
    except MemoryError:
        status, detail = "too_large", f"the query needs more than {HEAP_BYTES >> 20} MiB"
    except (sqlite3.Error, ValueError) as error:
        status, detail = "error", str(error)[:200]
        match getattr(error, "sqlite_errorname", ""):
            case "SQLITE_INTERRUPT":
                status, detail = "out_of_steps", f"ran past {worker.limit:,} steps"
            case "SQLITE_TOOBIG" | "SQLITE_FULL":
                status = "too_large"
            case "SQLITE_AUTH":
                detail = "only a query that reads is allowed"
            case name if name.startswith(("SQLITE_IOERR", "SQLITE_CORRUPT", "SQLITE_CANTOPEN", "SQLITE_NOTADB")):
                status = "unreadable"
    return {"status": status, "detail": detail}


def main() -> None:
    for limit in (resource.RLIMIT_FSIZE, resource.RLIMIT_CORE):
        resource.setrlimit(limit, (0, 0))
    with suppress(ValueError, OSError):  # Bounds Python's copy of a row as well. macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (4 * HEAP_BYTES, 4 * HEAP_BYTES))
    worker = Worker()
    for line in sys.stdin:
        operation, seconds, arguments = json.loads(line)
        # Either signal ends the process, even inside one long function call and even if MASC has died.
        # Processor time is the limit, so that a busy machine changes nothing; the clock is for a stuck disk.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.setitimer(signal.ITIMER_REAL, seconds * 30)
        reply = _answer(worker, operation, arguments)
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(json.dumps(reply | {"steps": worker.steps}), flush=True)


if __name__ == "__main__":
    main()
