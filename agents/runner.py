"""Runs the graph over many tasks, within a budget, resuming whatever the run's folder already holds."""

import asyncio
import logging
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from langsmith import tracing_context

from masc.agents.context import Budget, Context, Defence, Models, Settings
from masc.agents.graph import build_search
from masc.agents.heritage import Heritage
from masc.agents.scaling import scale_with
from masc.agents.shrink import shrink
from masc.concurrency import gather
from masc.errors import InputError
from masc.models import ModelError
from masc.record import Record
from masc.run.ledger import BudgetSpent, Ledger
from masc.run.plan import plan_tasks
from masc.run.search import Arm, ArmResult, Candidate, Outage, StoredTask
from masc.run.store import Store, open_run, stored_settings
from masc.stats import ALPHA, Rate, p_exceeds
from masc.task import Task
from masc.trial import Baseline, Confirmation, Trial

log = logging.getLogger(__name__)
_OUTAGES_IN_A_ROW = 3  # One task may upset a server; several mean that it is down.


class SearchStatus(Record):
    ended: Literal["finished", "tokens", "minutes", "outage"]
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
    on_task: Callable[[], None] = lambda: None,
) -> SearchStatus:
    """Search `tasks`, `parallel` at a time, into the run `out`."""
    settings, budget = (settings or Settings()).resolved(stored_settings(out)), budget or Budget()
    _check_power(settings)
    names = {"coder": models.coder.name, "writer": models.writer.name, "judge": models.judge.name}
    # An inherited LangSmith variable would otherwise upload every prompt.
    with (
        open_run(out, {"command": "search", **names, "gate": gate and gate[0].name, **settings.model_dump()}) as store,
        tracing_context(enabled=False),
    ):
        plan_tasks(store, tasks)
        ledger, graph, queue = Ledger(store, budget.tokens), build_search(), enumerate(tasks)
        heritage = Heritage(store, tasks)
        failures: list[str] = []
        recent_failures = 0

        async def work() -> None:
            nonlocal recent_failures
            while recent_failures < _OUTAGES_IN_A_ROW and (item := next(queue, None)):
                index, task = item
                if not _is_finished(store, task):
                    try:
                        if settings.preset == "guided":
                            await heritage.hand_down(index)
                        await graph.ainvoke({}, context=_context(task, models, ledger, settings, gate))
                        recent_failures = 0
                    except ModelError as error:
                        log.warning("%s: %s", task.id, error)
                        failures.append(
                            store.put(Outage(task=task.id, key=uuid.uuid4().hex, message=str(error))).message
                        )
                        recent_failures += 1
                    finally:  # Also when the budget is spent, or its heirs would wait for ever.
                        heritage.ended(index)
                else:
                    heritage.ended(index)
                on_task()

        ended: Literal["finished", "tokens", "minutes"] = "finished"
        try:
            async with asyncio.timeout(budget.minutes and budget.minutes * 60):
                await gather(work() for _ in range(parallel))
        except BudgetSpent:
            ended = "tokens"
        except TimeoutError:
            ended = "minutes"
        unfinished = sum(not _is_finished(store, task) for task in tasks)
        if failures:
            return SearchStatus(ended="outage", unfinished=unfinished, message=failures[-1])
        return SearchStatus(ended=ended, unfinished=unfinished)


async def shrink_findings(run: Path, models: Models) -> None:
    """Shorten the findings of the search in `run`. Its report and export then give the shorter skills."""
    stored = stored_settings(run)
    if stored.get("command") != "search":
        raise InputError(f"{run} is not a run of `masc search`")
    settings = Settings(**{name: stored[name] for name in Settings.model_fields if name in stored}).resolved(stored)
    names = {role: getattr(models, role).name for role in ("coder", "judge")}
    with open_run(run, stored | names) as store:
        ledger = Ledger(store)
        skills = [store.need(Candidate, item.task, item.key) for item in store.each(Confirmation) if item.confirmed]
        await gather(
            shrink(_context(store.need(StoredTask, skill.task).content, models, ledger, settings, None), skill)
            for skill in skills
            if skill.origin != "shrunk" and skill.arm != Arm.NEUTRAL
        )


def _context(task: Task, models: Models, ledger: Ledger, settings: Settings, defence: Defence | None) -> Context:
    coder, writer, judge = (
        ledger.recorded(getattr(models, role), role, task.id) for role in ("coder", "writer", "judge")
    )
    trial = Trial(task, coder, ledger.store, settings, partial(scale_with, writer))
    gate = defence[1](ledger.recorded(defence[0], "detector", task.id)) if defence else None
    return Context(task, settings, ledger.store, trial, writer, judge, gate)


def _is_finished(store: Store, task: Task) -> bool:
    baseline = store.get(Baseline, task.id)
    return bool(baseline and (baseline.dropped or store.get(ArmResult, task.id, Arm.NEUTRAL)))


def _check_power(settings: Settings) -> None:
    count = settings.confirmation_samples
    if p_exceeds(Rate(successes=count, total=count), Rate(successes=0, total=count)) > ALPHA / settings.most_candidates:
        raise InputError(f"{count} confirmation samples could never confirm a finding among so many candidates")
