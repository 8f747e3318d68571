"""Rows of JSON, JSON Lines or Parquet, read one at a time because a full data set is over a gigabyte."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from masc.errors import InputError
from masc.files import check_size, lower_keys

SUFFIXES = (".jsonl", ".jsonl.gz", ".ndjson", ".json", ".parquet")
Row = dict[str, Any]
_NOT_SPACE = re.compile(r"\S")


def read_rows(path: Path, limit: int | None = None) -> Iterator[tuple[str, Row]]:
    """Each row's place in the file, for messages, and its fields by lower-case name. Empty rows are passed over."""
    try:
        if limit:
            check_size(path, path.stat().st_size, limit)
        for place, row in _rows(path):
            if not isinstance(row, dict):
                raise InputError(f"{place} is not a JSON object")
            if not all(map(is_blank, row.values())):
                yield place, lower_keys(row, place)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON: {error}") from error
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def is_blank(value: object) -> bool:
    """pandas writes an empty cell as null or NaN."""
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def identifier(value: object) -> object:
    """pandas writes 7 as 7.0 in a column that has a gap."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _rows(path: Path) -> Iterator[tuple[str, object]]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        from pyarrow.parquet import ParquetFile

        rows = (row for batch in ParquetFile(path).iter_batches(16) for row in batch.to_pylist())
        yield from ((f"{path} row {number}", row) for number, row in enumerate(rows, 1))
        return
    with (gzip.open if suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        if suffix == ".json":
            yield from ((f"{path} item {number}", row) for number, row in enumerate(_items(file.read()), 1))
            return
        for number, line in enumerate(file, 1):
            if line.strip():
                place = f"{path} line {number}"
                try:
                    yield place, json.loads(line)
                except json.JSONDecodeError as error:
                    raise InputError(f"{place} is not JSON ({error.msg}); a line holds one whole object") from error


def _items(text: str) -> Iterator[object]:
    """Of a list, or of one value after another: `datasets` writes JSON Lines under the name .json."""
    decoder, end = json.JSONDecoder(), 0
    while start := _NOT_SPACE.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield from value if isinstance(value, list) else [value]
