"""Users' tables, as CSV, TSV or JSON Lines, and the CSV files that the studies write."""

import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from masc.errors import InputError
from masc.files import read_text

SUFFIXES = (".jsonl", ".ndjson", ".csv", ".tsv")
MAX_TABLE_BYTES = 100_000_000
_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 20


class Row(dict[str, str]):
    """Cells by lower-case column name, without surrounding space. `place` is the file and line, for messages."""

    def __init__(self, cells: Mapping[str, str], place: str) -> None:
        super().__init__(cells)
        self.place = place


def read_table(path: Path, required: Sequence[str] = ()) -> list[Row]:
    """The rows that hold anything. A CSV file's header is its first row with all the `required` lower-case names.

    Every row has the required columns, though their cells may be empty. A JSON null is an empty cell.
    """
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook; save the sheet as CSV UTF-8")
    text = read_text(path, MAX_TABLE_BYTES)
    rows = list((_json_rows if suffix in (".jsonl", ".ndjson", ".json") else _csv_rows)(path, text, required))
    if not rows:
        raise InputError(f"{path} has no rows")
    return rows


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Nested fields become dotted columns, and a pair becomes `low` and `high`."""
    flat = [_flat(dict(row)) for row in rows]
    # The byte-order mark makes Excel read UTF-8.
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list({name: None for row in flat for name in row}), quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        writer.writerows({name: _as_text(cell) for name, cell in row.items()} for row in flat)


def _json_rows(path: Path, text: str, required: Sequence[str]) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):  # Not splitlines: a text may hold U+2028.
        if not line.strip():
            continue
        place = f"{path} line {number}"
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{place} is not JSON; each line must hold one whole object") from error
        if not isinstance(fields, dict):
            raise InputError(f"{place} is not a JSON object; each line must hold one")
        cells = dict(zip(_names(list(fields), place), map(_cell, fields.values()), strict=True))
        if missing := [name for name in required if name not in cells]:
            raise InputError(f"{place} has no field {', '.join(missing)}")
        if any(cells.values()):
            yield Row(cells, place)


def _cell(value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode().strip()  # JSON can spell half a character.


def _csv_rows(path: Path, text: str, required: Sequence[str]) -> Iterator[Row]:
    if not text.strip():
        return
    headers = [found for delimiter in _DELIMITERS if (found := _header(path, text, delimiter, required))]
    if not headers:
        raise InputError(f"{path} has no header row with the columns {', '.join(required)}")
    delimiter, header_line, header = max(headers, key=lambda found: len(found[2]))
    names = _names(header, f"{path} line {header_line}")
    for line, cells in _records(path, text, delimiter):
        if line <= header_line or cells == header:  # Joined files repeat their header.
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
