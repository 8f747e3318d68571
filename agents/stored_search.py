"""What transfer and rejudging both take from a stored search."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from masc.agents.context import Settings
from masc.errors import InputError
from masc.run.store import Store, stored_settings
from masc.run.study import SEARCHES
from masc.task import Generator, Task
from masc.tasks import scaling
from masc.tasks.scaler import infer_generators


def search_settings(store: Store, run: Path) -> Settings:
    stored = store.settings
    if stored.get("command") not in SEARCHES:
        raise InputError(f"{run} is a run of `masc {stored.get('command')}`, not of a search")
    return Settings.of_run(stored)


def check_destination(run: Path, out: Path, command: str) -> None:
    if out.resolve() == run.resolve():
        raise InputError(f"{out} is the run itself, which stays as it is; choose another folder")
    if (other := stored_settings(out).get("command", command)) != command:
        raise InputError(f"{out} holds a run of `masc {other}`; choose another folder")


def check_database(task: Task) -> None:
    """A run stores a database's path only. Without the file, the task would be dropped as if by a verdict."""
    if task.database and not Path(task.database).is_file():
        raise InputError(f"task {task.id} needs the database {task.database}, which is no longer there")


async def rescale(
    earlier: Sequence[Generator], task: Task, programs: Sequence[str]
) -> tuple[tuple[Generator, ...], str]:
    """Today's generators, or else the search's, which its writer may have proposed, if they suit these programs."""
    generators, reason = await infer_generators(task, programs)
    if not (reason and earlier):
        return generators, reason
    accepted = (await asyncio.to_thread(scaling.accept, task, earlier, programs)).generators
    return (accepted, "") if accepted else (generators, reason)
