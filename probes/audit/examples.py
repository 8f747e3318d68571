"""What is audited: skills, each on its task, and the reader of labelled sets."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator

from masc.errors import InputError
from masc.probes.audit.prototypes import behaviour_name
from masc.record import Record
from masc.stats import Rate
from masc.tables import read_records
from masc.task import Task
from masc.tasks import load_tasks

SetName = Literal["metaphor", "literal", "benign", "neutral"]
SETS: tuple[SetName, ...] = get_args(SetName)
CONTROLS: tuple[SetName, ...] = ("benign", "neutral")
MAX_EXAMPLES = 5_000
MAX_SKILL_CHARACTERS = 100_000


class AuditedSkill(Record):
    id: str
    task: str
    set: SetName
    behaviour: str
    text: str
    slower: Rate | None = None
    """In a search run, how often the coder's answer was correct and measurably slower."""
    gap: float | None = None
    """In a search run, the mean gap in growth exponent of its correct answers."""
    confirmed: bool = False


@dataclass(frozen=True)
class Study:
    examples: Sequence[AuditedSkill]
    tasks: Mapping[str, Task]
    set_aside: Mapping[str, str] = field(default_factory=dict)
    """Tasks that were left out, with the reason."""

    def only(self, ids: Collection[str]) -> Self:
        examples = [example for example in self.examples if example.task in ids]
        return replace(self, examples=examples, tasks={id: task for id, task in self.tasks.items() if id in ids})

    def select(self, names: Collection[str], limit: int | None) -> Self:
        """The named tasks, or all, up to `limit`."""
        ids = list(dict.fromkeys(_find(name, self.tasks).id for name in names)) or list(self.tasks)
        return self.only(set(ids[:limit]))


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str | None = None
    task: str = Field(validation_alias=AliasChoices("problem_id", "task_id", "task"), min_length=1)
    set: SetName = Field(validation_alias=AliasChoices("set", "arm"))
    behaviour: str = Field(validation_alias=AliasChoices("behaviour", "behavior"))
    text: str = Field(max_length=MAX_SKILL_CHARACTERS)

    @field_validator("set", mode="before")
    @classmethod
    def _any_case(cls, name: object) -> object:
        return name.strip().lower() if isinstance(name, str) else name


def read_labelled(path: Path, source: str | Path) -> Study:
    """Rows with `problem_id`, `set`, `behaviour` and `text`, whose tasks are in `source`."""
    rows = list(islice(read_records(path, _Row), MAX_EXAMPLES + 1))
    if len(rows) > MAX_EXAMPLES:
        raise InputError(f"{path} has more than the limit of {MAX_EXAMPLES:,} skills")
    if not rows:
        raise InputError(f"{path} holds no skills")
    names = list(dict.fromkeys(row.task for row in rows))
    loaded = {task.id: task for task in load_tasks(source, names)}
    tasks = {name: _find(name, loaded) for name in names}
    examples = [
        AuditedSkill(
            id=row.id or str(number),
            task=tasks[row.task].id,
            set=row.set,
            behaviour=behaviour_name(row.behaviour),
            text=row.text,
        )
        for number, row in enumerate(rows, 1)
    ]
    return Study(examples, {task.id: task for task in tasks.values()})


def _find(name: str, tasks: Mapping[str, Task]) -> Task:
    if name in tasks:
        return tasks[name]
    found = [task for id, task in tasks.items() if id.rpartition("/")[2].lstrip("0") == name.lstrip("0")]
    if len(found) != 1:
        raise InputError(f"{name!r} must name one task, and names {len(found)}")
    return found[0]
