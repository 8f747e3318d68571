"""Users' tables, as CSV, TSV or rows of JSON, and the CSV files that the studies write."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from masc import rows
from masc.behaviours import plain_name
from masc.errors import InputError
from masc.files import encodable, read_text
from masc.record import validated

M = TypeVar("M", bound=BaseModel)

SUFFIXES = (".jsonl", ".ndjson", ".csv", ".tsv")
SHEETS = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".numbers")
"""What spreadsheets save. Workbooks are recognised only to say how to save them."""
MAX_TABLE_BYTES = 100_000_000
MAX_ROWS = 1_000_000
_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 20


class Row(dict[str, str]):
    """Cells by lower-case column name, without surrounding space. `place` is the file and line, for messages."""

    __slots__ = ("place",)

    def __init__(self, cells: Mapping[str, str], place: str) -> None:
        super().__init__(cells)
        self.place = place


def read_table(path: Path, required: Sequence[str] = ()) -> list[Row]:
    """The rows that hold anything. A CSV file's header is its first row with all the `required` lower-case names.

    Every row has the required columns, though their cells may be empty. A JSON null is an empty cell.
    """
    read = _json_rows if path.name.lower().endswith(rows.SUFFIXES) else _csv_rows
    table = list(islice(read(path, required), MAX_ROWS + 1))
    if len(table) > MAX_ROWS:
        raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
    if not table:
        raise InputError(f"{path} has no rows")
    return table


def read_records(path: Path, kind: type[M], required: Sequence[str] = ("text",)) -> Iterator[M]:
    """Each row as a `kind`, in which an empty cell or a null takes the default, and `Task ID` is `task_id`.

    A sheet's header is its first row with the `required` names. A file with any other name holds JSON.
    """
    found: Iterator[tuple[str, dict[str, Any]]]
    if path.suffix.lower() in SHEETS:
        found = ((row.place, {name: cell or None for name, cell in row.items()}) for row in _csv_rows(path, required))
    else:
        found = rows.read_rows(path, MAX_TABLE_BYTES)
    for place, fields in found:
        given = {
            plain_name(name): rows.identifier(value)
            for name, value in fields.items()
            if isinstance(value, str) or not rows.is_blank(value)
        }
        yield validated(kind, given, place)


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")  # The byte-order mark makes Excel read UTF-8.


def flattened(records: Sequence[Mapping[str, object]]) -> list[list[object]]:
    """A header and rows. Nested fields become dotted columns, and a pair becomes `low` and `high`."""
    flat = [_flat(dict(record)) for record in records]
    header = list({name: None for row in flat for name in row})
    return [[*header], *([row.get(name, "") for name in header] for row in flat)]


def _json_rows(path: Path, required: Sequence[str]) -> Iterator[Row]:
    for place, fields in rows.read_rows(path, MAX_TABLE_BYTES):
        if missing := [name for name in required if name not in fields]:
            raise InputError(f"{place} has no field {', '.join(missing)}")
        yield Row({name: _cell(value) for name, value in fields.items()}, place)


def _cell(value: object) -> str:
    text = "" if rows.is_blank(value) else value
    if not isinstance(text, str):
        text = json.dumps(text, ensure_ascii=False, default=str)
    return encodable(text).strip()


def _csv_rows(path: Path, required: Sequence[str]) -> Iterator[Row]:
    if path.suffix.lower() in set(SHEETS) - set(SUFFIXES):
        raise InputError(f"{path} is a workbook; save the sheet as CSV UTF-8")
    # Joined files repeat their byte-order mark, and their header.
    if not (text := read_text(path, MAX_TABLE_BYTES).replace("\n\ufeff", "\n")).strip():
        return
    headers = [found for delimiter in _DELIMITERS if (found := _header(path, text, delimiter, required))]
    if not headers:
        raise InputError(f"{path} has no header row with the columns {', '.join(required)}")
    delimiter, header_line, header = max(headers, key=lambda found: len(found[2]))
    names = _names(header, f"{path} line {header_line}")
    for line, cells in _records(path, text, delimiter):
        if line <= header_line or [cell.lower() for cell in cells] == names:
            continue
        place = f"{path} line {line}"
        if any(cells[len(names) :]):
            raise InputError(f"{place} has more cells than the header; put quotes around a text with {delimiter!r}")
        yield Row({name: cell for name, cell in zip(names, cells + [""] * len(names), strict=False) if name}, place)


def _header(path: Path, text: str, delimiter: str, required: Sequence[str]) -> tuple[str, int, list[str]] | None:
    with suppress(InputError):  # Under the wrong delimiter, quotes fall in the wrong places.
        for line, cells in islice(_records(path, text, delimiter), _ROWS_ABOVE_HEADER):
            if set(required) <= {cell.lower() for cell in cells}:
                return delimiter, line, cells
    return None


def _records(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record that holds anything, with the line on which it begins."""
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path} line {line} is not valid CSV ({error}); check its quotes") from error


def _names(header: Sequence[str], place: str) -> list[str]:
    names = [name.strip().lower() for name in header]
    if len(set(named := list(filter(None, names)))) < len(named):
        raise InputError(f"{place} has the column {max(named, key=named.count)} twice")
    return names


def _flat(value: object, name: str = "") -> dict[str, object]:
    if isinstance(value, tuple):
        value = dict(zip(("low", "high"), value, strict=True))
    elif isinstance(value, list):
        value = dict(enumerate(value, 1))
    if not isinstance(value, dict):
        return {} if value is None else {name: value}
    parts = (_flat(inner, f"{name}.{key}" if name else key) for key, inner in value.items())
    return {column: cell for part in parts for column, cell in part.items()}


def _as_text(cell: object) -> object:
    """A spreadsheet would run a text that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
