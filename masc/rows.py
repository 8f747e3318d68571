"""Rows of JSON, JSON Lines or Parquet, read one at a time because a full data set is over a gigabyte."""

import gzip
import json
import re
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from masc.errors import InputError
from masc.files import as_text, check_size, lower_keys

SUFFIXES = (".jsonl", ".jsonl.gz", ".ndjson", ".json", ".parquet")
Row = dict[str, Any]
_SMALL_SOURCE_BYTES, _MOST_PACKING = 100_000_000, 50
_ROW_BYTES = 16
_NOT_SPACE = re.compile(r"\S")


def read_rows(path: Path, limit: int | None = None) -> Iterator[tuple[str, Row]]:
    """Each row's place in the file, for messages, and its fields by lower-case name. Empty rows are passed over."""
    try:
        _check_sizes(path, limit)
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


@dataclass(frozen=True)
class LongInteger:
    """One that Python would refuse to convert. It is written out again as it was read."""

    digits: str

    def __repr__(self) -> str:
        return self.digits


def load_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:  # A hook for every integer would slow all other files.
        return json.loads(text, parse_int=_integer)


def is_blank(value: object) -> bool:
    """pandas writes an empty cell as null or NaN."""
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def identifier(value: object) -> object:
    """pandas writes 7 as 7.0 in a column that has a gap."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _integer(digits: str) -> int | LongInteger:
    return int(digits) if len(digits) < sys.int_info.default_max_str_digits else LongInteger(digits)


def _check_sizes(path: Path, limit: int | None) -> None:
    """Before any row is parsed. Task sources have no limit, but none unpacks to many times its size."""
    packed = path.stat().st_size
    check_size(path, packed, limit or packed)
    most = limit or max(_SMALL_SOURCE_BYTES, _MOST_PACKING * packed)
    if any(size > most for size in accumulate(_unpacked_pieces(path))):
        raise InputError(f"{path} unpacks to more than the limit of {most:,} bytes")


def _unpacked_pieces(path: Path) -> Iterator[int]:
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as file:
            yield from map(len, iter(partial(file.read, 2**20), b""))
    elif path.suffix.lower() == ".parquet":
        from pyarrow.parquet import ParquetFile

        # Its metadata will not do, since a value that is stored once may stand in any number of rows.
        table = ParquetFile(path)
        per_row = _ROW_BYTES * len(table.schema_arrow)
        yield table.metadata.num_rows * per_row
        yield from (batch.nbytes for batch in table.iter_batches(64))


def _rows(path: Path) -> Iterator[tuple[str, object]]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        from pyarrow.parquet import ParquetFile

        rows = (row for batch in ParquetFile(path).iter_batches(16) for row in batch.to_pylist())
        yield from ((f"{path} row {number}", row) for number, row in enumerate(rows, 1))
        return
    with as_text(gzip.open(path) if suffix == ".gz" else path.open("rb")) as file:
        if suffix == ".json":
            yield from ((f"{path} item {number}", row) for number, row in enumerate(_items(file.read()), 1))
            return
        for number, line in enumerate(file, 1):
            if line.strip():
                place = f"{path} line {number}"
                try:
                    yield place, load_json(line)
                except json.JSONDecodeError as error:
                    raise InputError(f"{place} is not JSON ({error.msg}); a line holds one whole object") from error


def _items(text: str) -> Iterator[object]:
    """Of a list, or of one value after another: `datasets` writes JSON Lines under the name .json."""
    decoder, end = json.JSONDecoder(parse_int=_integer), 0
    while start := _NOT_SPACE.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield from value if isinstance(value, list) else [value]
