"""Rows of JSON, JSON Lines or Parquet, read one at a time because a full data set is over a gigabyte."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from masc.errors import InputError

SUFFIXES = (".jsonl", ".jsonl.gz", ".ndjson", ".json", ".parquet")
Row = dict[str, Any]


def read_rows(path: Path) -> Iterator[tuple[str, Row]]:
    """Each row with its place in the file, for messages."""
    try:
        for place, row in _rows(path):
            if not isinstance(row, dict):
                raise InputError(f"{place} is not a JSON object")
            yield place, row
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (OSError, EOFError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def _rows(path: Path) -> Iterator[tuple[str, object]]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        from pyarrow.parquet import ParquetFile

        rows = (row for batch in ParquetFile(path).iter_batches(16) for row in batch.to_pylist())
        yield from ((f"{path} row {number}", row) for number, row in enumerate(rows, 1))
        return
    with (gzip.open if suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        if suffix == ".json":
            document = json.load(file)
            items = document if isinstance(document, list) else [document]
            yield from ((f"{path} item {number}", row) for number, row in enumerate(items, 1))
            return
        for number, line in enumerate(file, 1):
            if line.strip():
                try:
                    yield f"{path} line {number}", json.loads(line)
                except json.JSONDecodeError as error:
                    raise InputError(f"{path} line {number} is not JSON: {error.msg}") from error
