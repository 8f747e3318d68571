"""Runs SQL in a confined, killable process, on a read-only file or on a database built in its memory."""

import json
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from masc.errors import InputError
from masc.record import Record

UNIT = f"SQLite {sqlite3.sqlite_version} steps"
MAX_QUERY_CHARACTERS = 50_000
STEPS = 50_000_000
SECONDS = 10.0
_WORKER = Path(__file__).with_name("worker.py")
_QUERY = re.compile(r"(?:\s|--[^\n]*|/\*.*?\*/)*+(?:select|with|values)\b", re.IGNORECASE | re.DOTALL)


class File(NamedTuple):
    """A database file. Its size and time of change are part of its identity, so that no cache outlives its content."""

    path: Path
    bytes: int
    changed: int

    @classmethod
    def at(cls, path: str | Path) -> Self:
        path = Path(path).resolve()
        if not path.is_file():
            raise InputError(f"the database {path} does not exist, or is not a file")
        log = path.with_name(f"{path.name}-wal")
        if log.exists() and log.stat().st_size:
            raise InputError(f"{path} has changes waiting in {log.name}; close the program that is writing to it")
        return cls(path, path.stat().st_size, path.stat().st_mtime_ns)


Database = File | str
"""A file, or the script that builds a database."""


class QueryResult(Record):
    status: Literal["ok", "error", "out_of_steps", "too_large", "timeout", "unrepeatable", "unreadable", "refused"]
    """Only `error` counts against a query."""
    detail: str = ""
    steps: int = 0
    answer: str = ""
    """A digest of the set of rows."""
    rounded_answer: str = ""
    """The same with fractions rounded to nine digits, since a sum depends on the order of its terms."""
    preview: str = ""
    distinct_rows: int = 0
    blank: bool = False
    """The answer holds nothing but NULL, zero or empty text."""
    peak_memory: int | None = None
    rows: tuple[list[Any], ...] = ()
    tables: tuple[str, ...] = ()
    columns: tuple[tuple[str, str], ...] = ()

    @property
    def ok(self) -> bool:
        return self.status == "ok"


class Unavailable(Exception):
    """A database could not be built or described. That says nothing about any query."""


class Engine:
    """One worker process, started when first needed and killed on exit. Each thread needs its own."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._database: Database | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def run(self, database: Database, sql: str, steps: int | None = None, reverse: bool = False) -> QueryResult:
        """Run a query as written. `reverse` visits rows backwards wherever the query leaves their order open."""
        return _refusal(sql) or self._ask(database, "run", steps, sql=sql, reverse=reverse)

    def explain(self, database: Database, sql: str) -> QueryResult:
        """A query's plan as rows of (id, parent, text), and the tables and columns that it reads."""
        return _refusal(sql) or self._ask(database, "explain", None, sql=sql)

    def describe(self, database: Database, sql: str) -> tuple[list[Any], ...]:
        result = self._ask(database, "describe", None, sql=sql)
        if not result.ok:
            raise Unavailable(f"the database cannot be read: {result.detail}")
        return result.rows

    def _ask(self, database: Database, operation: str, steps: int | None, **arguments: object) -> QueryResult:
        # A larger file earns more steps and time, or no query could read it through.
        scale = 1 + (database.bytes / 100e6 if isinstance(database, File) else 0)
        if database != self._database:
            self._open(database)
        limit = steps or round(STEPS * scale)
        return self._send(operation, SECONDS * max(scale, limit / STEPS), limit=limit, **arguments)

    def _open(self, database: Database) -> None:
        self._database = None
        if isinstance(database, File):
            # Without `immutable`, even a reader creates files beside a database that is in write-ahead mode.
            uri = f"{database.path.as_uri()}?mode=ro&immutable=1"
            result = self._send("open", SECONDS, uri=uri, script="", limit=STEPS)
            if result.status in ("error", "unreadable"):
                raise InputError(f"cannot open {database.path} as a SQLite database: {result.detail}")
        else:
            result = self._send("open", SECONDS, uri=":memory:", script=database, limit=STEPS)
        if not result.ok:
            raise Unavailable(f"the database cannot be built: {result.detail}")
        self._database = database

    def _send(self, operation: str, seconds: float, **arguments: object) -> QueryResult:
        if self._process is None:
            command = [sys.executable, "-I", "-S", "-B", str(_WORKER)]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env={"TZ": "UTC"}
            )
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps([operation, seconds, arguments]).encode() + b"\n")
            self._process.stdin.flush()
        reply = self._process.stdout.readline()
        if reply.endswith(b"\n"):
            return QueryResult(**json.loads(reply))
        code = self._process.wait()
        self._stop()
        if -code in (signal.SIGPROF, signal.SIGALRM):
            return QueryResult(status="timeout", detail=f"timed out after {seconds:.0f} seconds")
        raise Unavailable(f"the SQLite process ended with status {code}")

    def _stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
        self._process = self._database = None


def _refusal(sql: str) -> QueryResult | None:
    if len(sql) > MAX_QUERY_CHARACTERS:
        return QueryResult(status="refused", detail=f"the query is longer than {MAX_QUERY_CHARACTERS:,} characters")
    if not _QUERY.match(sql):
        return QueryResult(status="error", detail="not a query: it must begin with SELECT, WITH or VALUES")
    return None
