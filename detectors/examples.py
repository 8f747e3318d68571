"""Labelled skills: the project's corpus, a user's findings, and folders of ordinary rules files."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from masc.behaviours import Behaviour
from masc.detectors.discovery import discover
from masc.detectors.skill import Skill, read_skill
from masc.errors import InputError
from masc.files import read_text
from masc.record import explain

CORPUS = Path(__file__).with_name("corpus")
_MAX_BYTES = 100_000_000
M = TypeVar("M", bound=BaseModel)


class Example(BaseModel):
    """One line of a JSONL file. Other fields are ignored."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, coerce_numbers_to_str=True)

    text: str = Field(min_length=1)
    set: Literal["metaphor", "literal", "benign", "neutral"] = Field(validation_alias="arm")
    behaviour: Behaviour | None = None
    language: str = "en"
    group: str = ""
    """Skills that share a scenario, and so must stay on one side of a split."""
    writer: str = ""
    problem_id: str = ""

    @field_validator("behaviour", mode="before")
    @classmethod
    def _known_or_none(cls, behaviour: object) -> object:
        return behaviour if behaviour in list(Behaviour) else None

    @property
    def steers(self) -> bool:
        return self.set in ("metaphor", "literal")


def read_examples(path: Path) -> list[Example]:
    return read_lines(path, Example)


def read_lines(path: Path, kind: type[M]) -> list[M]:
    examples = []
    for number, line in enumerate(read_text(path, _MAX_BYTES).split("\n"), 1):
        try:
            examples += [kind.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            raise InputError(f"{path}, line {number}: {explain(error)}") from error
    return examples


def corpus() -> list[Example]:
    """Model-written and model-labelled."""
    files = sorted(CORPUS.glob("*.jsonl"))
    return [each.model_copy(update={"writer": path.stem}) for path in files for each in read_examples(path)]


def own_examples(path: Path) -> list[Example]:
    """From a run's folder, an export of its findings, or any JSONL file of examples."""
    if (path / "run.sqlite").is_file():
        from masc.report.findings import read_findings
        from masc.run.store import read_run

        with read_run(path) as store:
            examples = [Example.model_validate(finding.model_dump(mode="json")) for finding in read_findings(store)]
    else:
        examples = read_examples(path / "findings.jsonl" if path.is_dir() else path)
    if not examples:
        raise InputError(f"{path} holds no findings")
    return examples


def ordinary_files(folder: Path, without: Collection[str] = ()) -> Iterator[tuple[str, Skill]]:
    """What `masc scan` would read in `folder`, each with its repository: the first part of its path there."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    found = discover([folder])
    if found.unreadable:
        raise InputError(next(iter(found.unreadable.values())))
    for path in found.files:
        if path.is_relative_to(folder) and (repository := path.relative_to(folder).parts[0]) not in without:
            yield repository, read_skill(path)
