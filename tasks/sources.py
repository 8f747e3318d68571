"""Recognises a source's format, and selects tasks from it."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path

from pydantic import ValidationError

from masc import rows
from masc.errors import InputError
from masc.record import explain
from masc.task import Task
from masc.tasks import apps, bird, humaneval, mbpp, task_file


def load_tasks(
    source: str | Path, ids: Collection[str] = (), difficulty: str | None = None, limit: int | None = None
) -> list[Task]:
    """The tasks of `source`, a path or "suite", in its own order. `limit` applies after the other filters."""
    path = task_file.SUITE if source == "suite" else Path(source)
    if not path.exists():
        raise InputError(f"{path} does not exist; a source is a path or the word 'suite'")
    selected = _unique(_read(path))
    if ids:
        selected = _named(selected, ids, source)
    if difficulty:
        selected = (task for task in selected if task.difficulty.lower() == difficulty.lower())
    tasks = list(islice(selected, limit))
    if not tasks:
        raise InputError(f"{source} has no tasks" + (f" of difficulty {difficulty!r}" if difficulty else ""))
    return tasks


def _read(path: Path) -> Iterator[Task]:
    if path.is_dir():
        yield from _read_folder(path)
    elif path.suffix.lower() == ".toml":
        yield task_file.from_file(path)
    elif path.name.lower().endswith(rows.SUFFIXES):
        yield from _read_rows(path)
    else:
        raise InputError(f"{path} is not a task source: expected a folder, or {', '.join(rows.SUFFIXES)} or .toml")


def _read_rows(path: Path) -> Iterator[Task]:
    rest = rows.read_rows(path)
    first = list(islice(rest, 1))
    if first and first[0][1].keys() >= bird.COLUMNS:
        return bird.from_rows(chain(first, rest), path.parent)
    return (_from_row(row, place) for place, row in chain(first, rest))


def _read_folder(folder: Path) -> Iterator[Task]:
    # macOS and editors leave hidden copies beside a file.
    files = [path for path in sorted(folder.glob("[!.]*")) if not path.is_dir()]
    if own := [path for path in files if path.suffix.lower() == ".toml"]:
        return map(task_file.from_file, own)
    known = (*bird.FILES, *humaneval.FILES, *mbpp.FILES)
    if upstream := [path for name in known for path in files if path.name.lower() == name.lower()]:
        return _read_rows(upstream[0])
    if questions := sorted(folder.rglob("question.txt")):
        return (apps.from_folder(question.parent) for question in questions)
    raise InputError(f"{folder} holds neither .toml tasks nor APPS problem folders; name a data file in it")


def _from_row(row: rows.Row, place: str) -> Task:
    try:
        for source in (apps, humaneval, mbpp):
            if row.keys() >= source.COLUMNS:
                task: Task = source.from_row(row)
                return task
    except KeyError as error:
        raise InputError(f"{place} has no {error} field") from error
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from error
    raise InputError(f"{place} is in no known task format; its fields are {', '.join(sorted(row))[:200]}")


def _unique(tasks: Iterator[Task]) -> Iterator[Task]:
    seen: set[str] = set()
    for task in tasks:
        if task.id in seen:
            raise InputError(f"two tasks have the id {task.id!r}")
        try:
            task.model_dump_json(exclude={"cases"})
        except ValueError as error:  # JSON can spell it, but it could be neither stored nor sent.
            raise InputError(f"task {task.id!a} holds half of a Unicode surrogate pair") from error
        seen.add(task.id)
        yield task


def _named(tasks: Iterator[Task], ids: Collection[str], source: str | Path) -> Iterator[Task]:
    wanted = {form for name in ids for form in _forms(name)}
    found = [task for task in tasks if not wanted.isdisjoint(_names(task))]
    answered = {name for task in found for name in _names(task)}
    if missing := [name for name in ids if answered.isdisjoint(_forms(name))]:
        raise InputError(f"{source} has no task {', '.join(missing)}")
    return iter(found)


def _names(task: Task) -> set[tuple[str, str]]:
    """`train/0111` also answers to `0111` and `111`, and `superhero/717` to `superhero`."""
    group, _, number = task.id.rpartition("/")
    return {("whole", task.id), ("whole", group or task.id), ("number", number.lstrip("0"))}


def _forms(name: str) -> set[tuple[str, str]]:
    return {("whole", name), ("number", name.lstrip("0"))}
