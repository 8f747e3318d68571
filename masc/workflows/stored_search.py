"""What further work takes from a stored search."""

from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from masc.errors import InputError
from masc.run.settings import SEARCHES, Command, SearchSettings
from masc.run.store import Store, command_in
from masc.task import Generator, Task


def search_settings(store: Store) -> SearchSettings:
    store.require(*SEARCHES)
    return store.settings(SearchSettings).resolved()


def check_destination(run: Path, out: Path, command: Command) -> None:
    if out.resolve() == run.resolve():
        raise InputError(f"{out} is the run itself, which stays as it is; choose another folder")
    if (other := command_in(out) or command) != command:
        raise InputError(f"{out} holds a run of `masc {other}`; choose another folder")


def check_database(task: Task) -> None:
    """A run stores a database's path only. Without the file, the task would be dropped as if by a verdict."""
    if task.database and not Path(task.database).is_file():
        raise InputError(f"task {task.id} needs the database {task.database}, which is no longer there")


async def offered(earlier: Sequence[Generator], task: Task) -> AsyncIterator[Sequence[Generator]]:
    """The search's generators, which its writer may have proposed, for a task that today's cannot scale."""
    if earlier:
        yield earlier
