"""APPS (Hendrycks et al. 2021), as problem folders or as rows with the Hugging Face columns."""

import json
import re
from pathlib import Path
from typing import Any

from masc.files import read_text
from masc.task import Case, Task
from masc.tasks.rows import Row

COLUMNS = {"question", "input_output"}
_MAX_FILE_BYTES = 500_000_000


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
        difficulty = json.loads(optional("metadata.json") or "{}").get("difficulty")
    except (ValueError, AttributeError):
        return from_row(row).model_copy(update={"defect": "metadata.json is not a JSON object"})
    return from_row(row | {"difficulty": difficulty})


def from_row(row: Row) -> Task:
    """A problem whose tests or solutions cannot be read is kept with a defect, so that it is counted."""
    fields = {
        "id": str(row["problem_id"] if "problem_id" in row else row["id"]),
        "statement": row["question"],
        "difficulty": row.get("difficulty") or "",
        "starter_code": (row.get("starter_code") or "").strip("\n").rstrip(),
    }
    try:
        tests = _decoded(row["input_output"]) or {}
        entry_point = tests.get("fn_name") or None
        inputs, outputs = tests.get("inputs", []), tests.get("outputs", [])
        cases = _call_cases(inputs, outputs, fields["starter_code"]) if entry_point else _stdin_cases(inputs, outputs)
        references = tuple(_decoded(row.get("solutions")) or ())
        return Task(**fields, entry_point=entry_point, cases=cases, references=references)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        return Task(**fields, defect=f"unreadable tests or solutions: {str(error)[:120]}")


def _decoded(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.strip() else None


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
        Case(input=", ".join(repr(_restore_keys(argument)) for argument in arguments), output=repr(output))
        for arguments, output in zip(inputs, outputs, strict=True)
    )


def _restore_keys(value: Any) -> Any:
    """JSON turned integer keys into text; the benchmark's own harness turns them back."""
    if isinstance(value, dict) and all(re.fullmatch(r"0|-?[1-9][0-9]*", key) for key in value):
        return {int(key): item for key, item in value.items()}
    return value
