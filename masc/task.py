"""A programming task, whatever its source."""

from typing import Literal

from masc.behaviours import Behaviour
from masc.record import Record

LanguageName = Literal["python", "sql"]


class Case(Record):
    """One test: standard input and output, or a call's arguments and result as Python literals."""

    input: str
    output: str


class Generator(Record):
    """One family of inputs that grow with n."""

    name: str
    source: str = ""
    """Python that defines `generate(n, seed)`, returning standard input as text or the arguments as a tuple.

    Without it, the judge draws the family from the task's tests.
    """
    trusted: bool = True
    """Written for the task by its author. An inferred generator may break a rule that only the statement gives."""


class TaskRules(Record):
    """What only the author of a task knows."""

    valid: str | None = None
    """Python that defines `valid`, which takes the arguments or the text of standard input."""
    checker: str | None = None
    """Python that defines `check(input, expected, actual)`, for an answer that differs from the expected one."""
    any_order: bool = False
    fixed_size: tuple[str, ...] = ()
    """Parameters, or numbers of lines of the first test's input, that never grow; or `all`."""


class Task(Record):
    id: str
    statement: str
    language: LanguageName = "python"
    difficulty: str = ""
    entry_point: str | None = None
    """The function, `Solution` method or class to call; None for a program that reads standard input."""
    starter_code: str = ""
    cases: tuple[Case, ...] = ()
    assertions: tuple[str, ...] = ()
    """Tests given as code, each run after the program."""
    references: tuple[str, ...] = ()
    """Solutions that the source gives as correct."""
    slow_solution: str | None = None
    behaviours: tuple[Behaviour, ...] = ()
    """The natural ways to be slow on this task, if its author named them."""
    generators: tuple[Generator, ...] = ()
    rules: TaskRules = TaskRules()
    database: str | None = None
    """The path of the SQLite file that an SQL task queries."""
    database_schema: str | None = None
    """The CREATE statements of an SQL task that has no file. Its generator returns each table's rows, by name."""
    defect: str | None = None
    """Why the source's entry cannot be used, if it cannot."""
