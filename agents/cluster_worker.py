"""What a cluster's worker does: resume one task from its stored work, and go on until it needs a model.

A step is a pure function from JSON to JSON. It asks no model and writes no file, so Dask may repeat it anywhere.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from masc.agents.context import Context, Models, Settings
from masc.agents.runner import LocalSearcher, task_context
from masc.errors import InputError
from masc.models import Reply, Request
from masc.record import Record
from masc.run.ledger import Ledger
from masc.run.search import Candidate, Sifting
from masc.run.store import Row, open_run
from masc.task import Task

_searcher = cache(LocalSearcher)


class Step(Record):
    settings: Settings
    names: dict[str, str]
    """Of the model in each role. There is a detector only in a gated search."""
    only_baseline: bool
    rows: list[Row]
    screened: dict[str, dict[str, bool | None]]
    """What the gate has said of the skills that earlier steps asked about."""


class Progress(Record):
    """A step that wants no reply and no screening has finished its task."""

    rows: list[Row]
    """Only the new ones."""
    requests: list[tuple[str, Request]]
    """Each with its role."""
    skills: list[str]
    drafts: list[str]
    """Keys of candidates to sift. The screen stays with the process that stores."""


class _Unanswered(Exception):
    """Ends one branch of the graph. `masc.concurrency.gather` lets the others go on, so a step asks for all it can."""


@dataclass(frozen=True)
class _AbsentModel:
    name: str
    role: str
    wanted: dict[tuple[str, str], Request]

    async def complete(self, request: Request) -> Reply:
        self.wanted[self.role, request.model_dump_json()] = request
        raise _Unanswered


def advance(task: str, step: str) -> str:
    return asyncio.run(_advance(Task.model_validate_json(task), Step.model_validate_json(step))).model_dump_json()


async def _advance(task: Task, step: Step) -> Progress:
    if task.database and not task.defect and not Path(task.database).is_file():
        raise InputError(f"a worker cannot find {task.database}; every worker needs the databases at the same path")
    # One sandbox at a time, so that a worker's thread stands for one core.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    wanted: dict[tuple[str, str], Request] = {}
    skills: set[str] = set()
    drafts: set[str] = set()

    async def gate(skill: str, _: Task) -> dict[str, bool | None]:
        if skill not in step.screened:
            skills.add(skill)
            raise _Unanswered
        return step.screened[skill]

    async def sieve(_: Context, draft: Candidate) -> Sifting:
        drafts.add(draft.key)
        raise _Unanswered

    absent = {role: _AbsentModel(name, role, wanted) for role, name in step.names.items()}
    defence = (absent.pop("detector"), lambda _: gate) if "detector" in absent else None
    with open_run(None, {}) as store:
        store.add_rows(task.id, step.rows)
        with suppress(_Unanswered):
            context = task_context(
                task, Models(**absent), Ledger(store), step.settings, defence, sieve if step.settings.evade else None
            )
            await (_searcher().baseline if step.only_baseline else _searcher().search)(context)
        return Progress(
            rows=store.rows(task.id)[len(step.rows) :],
            requests=[(role, request) for (role, _), request in wanted.items()],
            skills=sorted(skills),
            drafts=sorted(drafts),
        )
