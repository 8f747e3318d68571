"""The tasks that a run was given."""

from collections.abc import Sequence

from masc.errors import InputError
from masc.record import digest
from masc.run.store import Entry, Store
from masc.task import Task


class Plan(Entry):
    """A task selected for the run, with a digest that tells whether its source has changed."""

    kind = "plan"
    digest: str


def plan_tasks(store: Store, tasks: Sequence[Task]) -> None:
    """A resumed run may be given more tasks, but never another task under an old name."""
    plans = [Plan(task=task.id, digest=digest(task.model_dump_json(exclude_defaults=True))) for task in tasks]
    for plan in plans:
        if (stored := store.get(Plan, plan.task)) and stored != plan:
            raise InputError(f"task {plan.task} has changed since this run began; choose another folder")
    for plan in plans:
        store.keep(plan)
