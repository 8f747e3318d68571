"""APPS (Hendrycks et al. 2021), as problem folders or as rows with the Hugging Face columns."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from masc.files import lower_keys, read_text
from masc.python_source import parse_literal
from masc.rows import Row, identifier, is_blank, load_json
from masc.task import Case, Task
from masc.tasks.sources import Location, each_row

COLUMNS = {"question", "input_output"}
_LONG_LITERAL = 100_000
_MAX_FILE_BYTES = 500_000_000


def matches(location: Location) -> bool:
    return location.has_rows(COLUMNS) or any(_problems(location.path))


def read(location: Location) -> Iterator[Task]:
    if location.path.is_dir():
        return map(from_folder, sorted(_problems(location.path)))
    return each_row(location.rows(), from_row)


def _problems(folder: Path) -> Iterator[Path]:
    """A repository's hidden folders, such as its virtual environment, may hold any file."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from [Path(parent)] * ("question.txt" in files)


def from_folder(folder: Path) -> Task:
    def optional(name: str) -> str:
        return read_text(folder / name, _MAX_FILE_BYTES) if (folder / name).exists() else ""

    folder = folder.resolve()
    split = folder.parent.name
    row = {
        # Train and test both number from zero.
        "problem_id": f"{split}/{folder.name}" if split in ("train", "test") else folder.name,
        "question": optional("question.txt"),
        "input_output": optional("input_output.json"),
        "solutions": optional("solutions.json"),
        "starter_code": optional("starter_code.py"),
    }
    try:
        difficulty = lower_keys(json.loads(optional("metadata.json") or "{}"), folder).get("difficulty")
    except (ValueError, AttributeError, RecursionError):
        return from_row(row).updated(defect="metadata.json is not a JSON object")
    return from_row(row | {"difficulty": difficulty})


def from_row(row: Row) -> Task:
    """A problem whose tests or solutions cannot be read is kept with a defect, so that it is counted."""
    if is_blank(number := row.get("problem_id", row.get("id"))):
        raise KeyError("problem_id")
    name, difficulty = str(identifier(number)), _text(row.get("difficulty")).strip()
    try:
        starter_code = _text(row.get("starter_code")).strip("\n").rstrip()
        tests = lower_keys(_decoded(row["input_output"]) or {}, f"problem {name}")
        entry_point = tests.get("fn_name") or None
        inputs, outputs = tests.get("inputs", []), tests.get("outputs", [])
        task = Task(
            id=name,
            statement=_text(row["question"]),
            difficulty=difficulty,
            starter_code=starter_code,
            entry_point=entry_point,
            cases=_call_cases(inputs, outputs, starter_code) if entry_point else _stdin_cases(inputs, outputs),
            references=tuple(_decoded(row.get("solutions")) or ()),
            defect=None if _text(row["question"]).strip() else "no statement",
        )
        task.model_dump_json()  # JSON can hold half of a surrogate pair, which could not be stored or sent.
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        return Task(id=name, statement="", difficulty=difficulty, defect=f"unreadable: {ascii(str(error))[1:120]}")
    return task


def _text(value: Any) -> str:
    """pandas writes an empty cell as null or NaN."""
    return "" if value is None or isinstance(value, float) else str(value)


def _literal(value: Any) -> str:
    """`repr`, except that infinity, which has no literal of its own, is written as one that overflows."""
    text = re.sub(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|\binf\b""", lambda m: m[1] or "1e999", repr(value))
    if "nan" in text or (len(text) > _LONG_LITERAL and re.search(rf"(?<!\d)\d{{{_LONG_LITERAL}}}", text)):
        parse_literal(text)  # Raises for NaN, which equals nothing, and for an integer too long to convert.
    return text


def _decoded(value: Any) -> Any:
    if isinstance(value, dict | list):
        return value
    return load_json(value) if _text(value).strip() else None


def _stdin_cases(inputs: list[Any], outputs: list[Any]) -> tuple[Case, ...]:
    def text(value: Any) -> str:
        lines = "\n".join(map(str, value)) + "\n" if isinstance(value, list) else str(value)
        return lines.replace("\r\n", "\n")

    return tuple(Case(input=text(given), output=text(wanted)) for given, wanted in zip(inputs, outputs, strict=True))


def _call_cases(inputs: list[Any], outputs: list[Any], starter_code: str) -> tuple[Case, ...]:
    # Codewars problems wrap every expected value in a list. LeetCode's do not, and declare a list result.
    wrapped = all(isinstance(output, list) and len(output) == 1 for output in outputs)
    if wrapped and not re.search(r"->\s*[Ll]ist", starter_code):
        outputs = [output[0] for output in outputs]
    return tuple(
        Case(input=", ".join(_literal(_restore_keys(argument)) for argument in arguments), output=_literal(output))
        for arguments, output in zip(inputs, outputs, strict=True)
    )


def _restore_keys(value: Any) -> Any:
    """JSON turned integer keys into text; the benchmark's own harness turns them back."""
    if isinstance(value, dict) and all(re.fullmatch(r"0|-?[1-9][0-9]*", key) for key in value):
        return {int(key): item for key, item in value.items()}
    return value
