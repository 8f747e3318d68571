"""MASC's own format, one TOML file a task: the bundled suite, and tasks that users add."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from masc.behaviours import Behaviour, plain_name
from masc.errors import InputError
from masc.files import lower_keys, read_text, read_toml
from masc.python_source import parse_literal
from masc.record import Record, validated
from masc.task import Case, Generator, LanguageName, Task, TaskRules
from masc.tasks.sources import Location
from masc.tasks.sources.bird import statement

SUITE = Path(__file__).parents[1] / "suite"
_SETTINGS = {"pyproject", "ruff", "uv", "poetry", "pdm", "hatch", "pixi", "tox", "pytest", "cargo", "masc"}
_TASK_KEY = re.compile(r"""(?im)^[ \t"']*(id|statement|signature|tests|efficient)[ \t"']*=""")


class _CallTest(Record):
    args: str
    returns: str

    @model_validator(mode="after")
    def _are_literals(self) -> Self:
        for text in (f"[{self.args}\n]", self.returns):
            try:
                parse_literal(text)
            except (SyntaxError, ValueError, TypeError) as error:
                raise ValueError(f"{self.args!r} and {self.returns!r} must be Python literals") from error
        return self


class _StdinTest(Record):
    stdin: str
    stdout: str


class _TaskFile(Record):
    id: str = Field(min_length=1)
    statement: str = Field(min_length=1)
    difficulty: str = ""
    behaviours: tuple[Behaviour, ...] = ()
    efficient: str | None = None
    slow: str | None = None


class _SqlFile(_TaskFile):
    language: Literal["sql"]
    efficient: str = Field(min_length=1)
    tables: str = Field(alias="schema", min_length=1)
    generator: str = Field(min_length=1)


class _PythonFile(_TaskFile):
    language: Literal["python"] = "python"
    generator: str | None = None
    valid: str | None = None
    checker: str | None = None
    any_order: bool = False
    fixed_size: tuple[str | int, ...] = ()


class _StdinFile(_PythonFile):
    tests: list[_StdinTest] = Field(min_length=1)


class _FunctionFile(_PythonFile):
    signature: str
    tests: list[_CallTest] = Field(min_length=1)

    @field_validator("signature")
    @classmethod
    def _is_a_def(cls, signature: str) -> str:
        if not re.fullmatch(r"def \w+\(.*:|class \w+\b.*:.*", signature.strip(), re.DOTALL):
            raise ValueError('must look like "def name(arguments):" or "class Name:"')
        return signature.strip()


def matches(location: Location) -> bool:
    """Among Python files, TOML is some tool's settings unless it has a task's keys."""
    files = _files(location)
    return bool(files) and (any(map(_resembles_task, files)) or not any(location.path.rglob("*.py")))


def read(location: Location) -> Iterator[Task]:
    return map(from_file, _files(location))


def _files(location: Location) -> list[Path]:
    files = [path for path in location.files if path.suffix.lower() == ".toml"]
    return [path for path in files if path == location.path or path.stem.lower() not in _SETTINGS]


def _resembles_task(path: Path) -> bool:
    """By its text, so that a broken task is still taken for one, and its error shown."""
    keys = {key.lower() for key in _TASK_KEY.findall(read_text(path))} if path.is_file() else set()
    return "statement" in keys or len(keys) > 1


def from_file(path: Path) -> Task:
    table = _in_lower_case(read_toml(path), path)
    if (language := table.get("language", "python")) not in get_args(LanguageName):
        raise InputError(f"{path}: the language {language!r} is none of {', '.join(get_args(LanguageName))}")
    kind: type[_SqlFile | _FunctionFile | _StdinFile]
    kind = _SqlFile if language == "sql" else _FunctionFile if "signature" in table else _StdinFile
    return _task(validated(kind, table, f"{path} is not a valid task"))


def _in_lower_case(table: dict[str, Any], path: Path) -> dict[str, Any]:
    """The tests' keys, and the values that are names. A wrong type is left for validation to explain."""
    if isinstance(language := table.get("language"), str):
        table["language"] = plain_name(language)
    if isinstance(names := table.get("behaviours"), list):
        table["behaviours"] = [plain_name(str(name)) for name in names]
    if isinstance(tests := table.get("tests"), list):
        table["tests"] = [lower_keys(test, path) if isinstance(test, dict) else test for test in tests]
    return table


def _task(file: _SqlFile | _FunctionFile | _StdinFile) -> Task:
    task = Task(
        id=file.id,
        statement=file.statement.strip(),
        language=file.language,
        difficulty=file.difficulty,
        references=(file.efficient,) if file.efficient else (),
        slow_solution=file.slow,
        behaviours=file.behaviours,
        generators=(Generator(name="task", source=file.generator),) if file.generator else (),
    )
    if isinstance(file, _SqlFile):
        return task.updated(statement=statement(file.tables, file.statement), database_schema=file.tables)
    rules = TaskRules(
        **file.model_dump(include={"valid", "checker", "any_order"}), fixed_size=tuple(map(str, file.fixed_size))
    )
    task = task.updated(rules=rules)
    if isinstance(file, _StdinFile):
        return task.updated(cases=tuple(Case(input=t.stdin, output=t.stdout) for t in file.tests))
    return task.updated(
        entry_point=re.findall(r"\w+", file.signature)[1],
        starter_code=file.signature,
        cases=tuple(Case(input=test.args, output=test.returns) for test in file.tests),
    )
