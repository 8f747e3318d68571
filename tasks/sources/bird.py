"""BIRD (Li et al. 2023): the questions of dev or mini-dev, with their databases in the upstream layout."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pydantic import BaseModel, Field

from masc.errors import InputError
from masc.record import validated
from masc.task import Task
from masc.tasks.sources import Location

COLUMNS = {"db_id", "question", "sql"}
FILES = ("dev.json", "mini_dev_sqlite.json")
"""What a folder is searched for, in this order."""


class _Question(BaseModel):
    question_id: int | str | None = None
    db_id: str = Field(pattern=r"^\w[\w .-]*$")  # It becomes part of a path.
    question: str
    evidence: str | None = None
    sql: str
    difficulty: str | None = None


def matches(location: Location) -> bool:
    return location.has_rows(COLUMNS, FILES)


def read(location: Location) -> Iterator[Task]:
    """Ids look like `superhero/717`. A question that the file repeats is kept, as `superhero/717-2`."""
    seen: Counter[str] = Counter()
    describe, folder = cache(_describe), location.files[0].parent
    for position, (place, row) in enumerate(location.rows(FILES)):
        question = validated(_Question, row, place)
        name = f"{question.db_id}/{position if question.question_id is None else question.question_id}"
        seen[name] += 1
        path = folder.absolute() / "dev_databases" / question.db_id / f"{question.db_id}.sqlite"
        schema, defect = describe(path)
        yield Task(
            id=name if seen[name] == 1 else f"{name}-{seen[name]}",
            statement=statement(schema, question.question, question.evidence or ""),
            language="sql",
            difficulty=question.difficulty or "",
            references=(question.sql,),
            database=str(path),
            defect=defect,
        )


def statement(schema: str, question: str, evidence: str = "") -> str:
    """What the coder is told about any SQL task."""
    parts = {"Schema:\n": schema, "Evidence: ": evidence, "Question: ": question}
    return "\n\n".join(label + text.strip() for label, text in parts.items() if text.strip())


def _describe(path: Path) -> tuple[str, str | None]:
    """A database's CREATE statements, or why it cannot be used."""
    from masc.judge.sql.engine import File, Unavailable
    from masc.judge.sql.schema import read_schema

    if not path.is_file():
        return "", f"the database {Path(*path.parts[-3:])} is missing"
    try:
        statements = read_schema(File.at(path)).statements
    except (InputError, Unavailable) as error:
        return "", str(error)
    return "\n".join(statements), None if statements else f"the database {path.name} has no tables"
