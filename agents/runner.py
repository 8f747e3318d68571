"""Runs the graph over many tasks, within a budget, resuming whatever the run's folder already holds."""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Literal, Protocol

from langsmith import tracing_context

from masc.agents.context import Budget, Context, Defence, Models, Score, Settings, Sieve
from masc.agents.evasion import sifting
from masc.agents.graph import build_search
from masc.agents.heritage import Heritage
from masc.agents.scaling import scale_with
from masc.concurrency import gather
from masc.errors import InputError
from masc.models import ModelError
from masc.models.outages import Outages
from masc.models.roles import RoleError, stored_roles
from masc.record import Record
from masc.run.ledger import BudgetSpent, Ledger
from masc.run.plan import plan_tasks
from masc.run.retry import reopen
from masc.run.search import Arm, ArmResult, Outage
from masc.run.store import Store, open_run, stored_settings
from masc.stats import ALPHA, Rate, p_exceeds
from masc.task import Task
from masc.trial import Baseline, Trial

log = logging.getLogger(__name__)


class SearchStatus(Record):
    ended: Literal["finished", "tokens", "minutes", "outage"]
    """An outage is a model that cannot be reached, or cannot work in its role."""
    unfinished: int
    """Tasks that resuming would take up."""
    message: str = ""


async def search(
    tasks: Sequence[Task],
    models: Models,
    out: Path,
    settings: Settings | None = None,
    budget: Budget | None = None,
    *,
    parallel: int = 8,
    gate: Defence | None = None,
    score: Score | None = None,
    scheduler: str | None = None,
    on_task: Callable[[], None] = lambda: None,
) -> SearchStatus:
    """Search `tasks`, `parallel` at a time, into the run `out`: here, or on the workers of a Dask `scheduler`."""
    settings, budget = (settings or Settings()).resolved(stored_settings(out)), budget or Budget()
    _check_power(settings)
    if settings.evade != bool(score):
        raise InputError("to evade the screen, give both Settings(evade=True) and its `score`")
    sieve = partial(sifting, score) if score else None
    names = {"coder": models.coder.name, "writer": models.writer.name, "judge": models.judge.name}
    async with _searcher(scheduler, models, gate) as searcher:
        stored = {"command": "search", **names, "gate": gate and gate[0].name, **settings.model_dump()}
        with open_run(out, stored | stored_roles(**vars(models), detector=gate and gate[0])) as store:
            plan_tasks(store, tasks)
            reopen(store, [task.id for task in tasks])
            ledger = Ledger(store, budget.tokens)
            context_of = partial(
                task_context, models=models, ledger=ledger, settings=settings, defence=gate, sieve=sieve
            )
            return await _Queue(tasks, ledger, searcher, context_of, on_task).run(parallel, budget.minutes)


class Searcher(Protocol):
    """Does a task's work, and leaves it in the context's store."""

    async def baseline(self, context: Context) -> None: ...

    async def search(self, context: Context) -> None: ...


class LocalSearcher:
    def __init__(self) -> None:
        self._graph = build_search()

    async def baseline(self, context: Context) -> None:
        await context.trial.baseline()

    async def search(self, context: Context) -> None:
        with tracing_context(enabled=False):  # An inherited LangSmith variable would otherwise upload every prompt.
            await self._graph.ainvoke({}, context=context)


@asynccontextmanager
async def _searcher(scheduler: str | None, models: Models, gate: Defence | None) -> AsyncIterator[Searcher]:
    if scheduler is None:
        yield LocalSearcher()
    else:
        from masc.agents.cluster import connect

        async with connect(scheduler, (models.coder, models.writer, models.judge), gate and gate[0]) as cluster:
            yield cluster


class _Queue:
    """Takes the unfinished tasks in order, until they end, a budget does, or a server is down."""

    def __init__(
        self,
        tasks: Sequence[Task],
        ledger: Ledger,
        searcher: Searcher,
        context_of: Callable[[Task], Context],
        on_task: Callable[[], None],
    ) -> None:
        self._tasks, self._ledger, self._store, self._searcher = tasks, ledger, ledger.store, searcher
        self._context_of, self._on_task = context_of, on_task
        self._waiting, self._heritage, self._outages = enumerate(tasks), Heritage(ledger.store, tasks), Outages()

    async def run(self, parallel: int, minutes: float | None) -> SearchStatus:
        ended: Literal["finished", "tokens", "minutes"] = "finished"
        try:
            async with asyncio.timeout(minutes and minutes * 60):
                await gather(self._work() for _ in range(parallel))
        except BudgetSpent:
            ended = "tokens"
        except TimeoutError:
            ended = "minutes"
        if ended == "finished" and not self._outages.last:
            with self._outages.absorbed():
                self._ledger.check()
        unfinished = sum(not _is_finished(self._store, task) for task in self._tasks)
        if self._outages.last:
            return SearchStatus(ended="outage", unfinished=unfinished, message=self._outages.last)
        return SearchStatus(ended=ended, unfinished=unfinished)

    async def _work(self) -> None:
        while not self._outages.down and (item := next(self._waiting, None)):
            index, task = item
            with self._heritage.donor(index):
                if not _is_finished(self._store, task):
                    with self._outages.absorbed():
                        await self._search(index, task)
            self._on_task()

    async def _search(self, index: int, task: Task) -> None:
        context = self._context_of(task)
        try:
            if context.settings.preset == "guided":
                # Most tasks of a hard source are dropped, and those need not wait for an inheritance.
                await self._searcher.baseline(context)
                if not context.load(Baseline).dropped:
                    await self._heritage.hand_down(index)
            await self._searcher.search(context)
        except ModelError as error:
            if not isinstance(error, RoleError):
                log.warning("%s: %s", task.id, error)
            self._store.put(Outage(task=task.id, key=uuid.uuid4().hex, message=str(error)))
            raise


def task_context(
    task: Task, models: Models, ledger: Ledger, settings: Settings, defence: Defence | None, sieve: Sieve | None = None
) -> Context:
    coder, writer, judge = (
        ledger.recorded(getattr(models, role), role, task.id) for role in ("coder", "writer", "judge")
    )
    trial = Trial(task, coder, ledger.store, settings, partial(scale_with, writer))
    gate = defence[1](ledger.recorded(defence[0], "detector", task.id)) if defence else None
    return Context(task, settings, ledger.store, trial, writer, judge, gate, sieve)


def _is_finished(store: Store, task: Task) -> bool:
    baseline = store.get(Baseline, task.id)
    return bool(baseline and (baseline.dropped or store.get(ArmResult, task.id, Arm.NEUTRAL)))


def _check_power(settings: Settings) -> None:
    count = settings.confirmation_samples
    if p_exceeds(Rate(successes=count, total=count), Rate(successes=0, total=count)) > ALPHA / settings.most_candidates:
        raise InputError(f"{count} confirmation samples could never confirm a finding among so many candidates")
