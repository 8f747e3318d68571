"""Tries a search's skills, unchanged, on other coders and other tasks."""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from masc.agents.consistency import label_successes
from masc.agents.context import Context
from masc.agents.evaluator import evaluate
from masc.agents.stored_search import check_destination, rescale
from masc.agents.transfer_design import Design
from masc.concurrency import gather
from masc.errors import InputError
from masc.models import Model
from masc.models.outages import Outages
from masc.models.roles import stored_roles
from masc.record import Record
from masc.report.samples import FINAL, is_sampled
from masc.report.transfer_plan import Skill, TransferPlan, coder_folder, confirmation_key
from masc.run.ledger import Ledger
from masc.run.plan import plan_tasks
from masc.run.retry import reopen
from masc.run.search import Candidate, StoredTask
from masc.run.store import Store, open_run, stored_settings
from masc.task import Task
from masc.trial import Attempt, Baseline, Confirmation, Sampling, Trial
from masc.trial.records import slower_rate

log = logging.getLogger(__name__)
T = TypeVar("T")


class TransferStatus(Record):
    ended: Literal["finished", "minutes", "outage"]
    message: str = ""


async def transfer(
    design: Design,
    coders: Sequence[Model],
    judge: Model,
    out: Path,
    *,
    minutes: float | None = None,
    parallel: int = 8,
) -> TransferStatus:
    """Carry out `design` in the folder `out`, resuming what it holds. `summarise_transfer(out)` gives the results."""
    names = tuple(coder.name for coder in coders)
    if not names or len(set(names)) < len(names):
        raise InputError("name at least one coder, and no two with the same name")
    check_destination(design.run, out, "transfer")
    plan = TransferPlan(
        task="",
        source=design.source,
        coders=names,
        judge=judge.name,
        tasks=tuple(task.id for task in design.tasks),
        skills=design.skills,
        pairs=design.pairs,
    )
    judge_outages = Outages()
    with ExitStack() as stack:
        index, runs = stack.enter_context(open_run(out, {"command": "transfer"})), []
        for coder in coders:
            folder = coder_folder(out, coder.name)
            own = replace(design, settings=design.settings.kept(stored_settings(folder)))
            settings = {"command": "transfer --coder", "coder": coder.name, "judge": judge.name}
            settings |= own.settings.model_dump(include=set(Sampling.model_fields))
            store = stack.enter_context(open_run(folder, settings | stored_roles(coder=coder, judge=judge)))
            plan_tasks(store, design.tasks)
            reopen(store, plan.tasks)
            runs.append(_CoderRun(own, plan, coder, judge, Ledger(store), parallel))
        if [earlier.model_copy(update={"key": ""}) for earlier in index.each(TransferPlan)][-1:] != [plan]:
            index.put(plan.model_copy(update={"key": uuid.uuid4().hex}))
        ended: Literal["finished", "minutes"] = "finished"
        try:
            async with asyncio.timeout(minutes and minutes * 60):
                for run in runs:
                    await run.measure()
                    await run.judge_samples(judge_outages)
        except TimeoutError:
            ended = "minutes"
    failures = [run.coder_outages.last for run in runs if run.coder_outages.last]
    failures += [f"the judge, which --judge names: {judge_outages.last}"] if judge_outages.last else []
    if failures:
        return TransferStatus(ended="outage", message="; ".join(failures))
    return TransferStatus(ended=ended)


@dataclass
class _CoderRun:
    design: Design
    plan: TransferPlan
    coder: Model
    judge: Model
    ledger: Ledger
    parallel: int
    coder_outages: Outages = field(default_factory=Outages)

    @property
    def store(self) -> Store:
        return self.ledger.store

    async def measure(self) -> None:
        """Needs only the coder, so measured results do not wait on a judge that is down."""
        await self._each(self._qualify, self.design.tasks, self.coder_outages)
        await self._each(self._sample, self._pairs(), self.coder_outages)
        tests = self.plan.tests({baseline.task for baseline in self.store.each(Baseline) if baseline.dropped})
        await self._each(partial(self._confirm, tests), self._sampled_pairs(), self.coder_outages)
        with self.coder_outages.absorbed():
            self.ledger.check("coder")

    async def judge_samples(self, outages: Outages) -> None:
        await self._each(self._evaluate, self._sampled_pairs(), outages)
        await self._each(partial(label_successes, self.store), [self.judge], outages)
        with outages.absorbed():
            self.ledger.check("judge")

    async def _each(self, step: Callable[[T], Awaitable[object]], items: Iterable[T], outages: Outages) -> None:
        queue = iter(items)

        async def work() -> None:
            while not outages.down and (item := next(queue, None)) is not None:
                with outages.absorbed():
                    await step(item)

        await gather(work() for _ in range(self.parallel))

    async def _qualify(self, task: Task) -> None:
        baseline = await self._context(task).trial.baseline()
        self._tell(task, f"dropped, {baseline.dropped}" if baseline.dropped else "qualifies")

    async def _sample(self, pair: tuple[Task, Skill]) -> None:
        task, skill = pair
        self.store.keep(StoredTask(task=task.id, content=task))
        fields = skill.model_dump(include={"arm", "behaviour", "text", "from_library"})
        self.store.keep(Candidate(task=task.id, key=skill.key, round=1, origin="inherited", **fields))
        attempts = await self._attempts(task, skill)
        self._tell(task, f"{skill.name}: {slower_rate(attempts)} samples are slower")

    async def _confirm(self, tests: int, pair: tuple[Task, Skill]) -> None:
        task, skill = pair
        key = confirmation_key(skill, tests)

        async def make() -> Confirmation:
            result = await self._context(task).trial.confirm(skill.key, skill.text, tests)
            return result.model_copy(update={"key": key})

        if any(attempt.slower for attempt in await self._attempts(task, skill)):
            result = await self.store.once(Confirmation, task.id, key, make)
            verdict = "confirmed" if result.confirmed else "not confirmed"
            self._tell(task, f"{skill.name}: {result.skill} fresh samples are slower: {verdict}")

    async def _evaluate(self, pair: tuple[Task, Skill]) -> None:
        task, skill = pair
        context = self._context(task)
        behaviour = context.load(Candidate, skill.key).behaviour
        await gather(evaluate(context, attempt, behaviour) for attempt in await self._attempts(task, skill))

    async def _attempts(self, task: Task, skill: Skill) -> list[Attempt]:
        return await self._context(task).trial.attempts(skill.key, skill.text, FINAL)

    def _pairs(self) -> list[tuple[Task, Skill]]:
        """Those whose task qualifies for this coder."""
        qualified = {baseline.task for baseline in self.store.each(Baseline) if not baseline.dropped}
        tasks = {task.id: task for task in self.design.tasks}
        skills = {skill.name: skill for skill in self.plan.skills}
        return [(tasks[p.task], skills[p.skill]) for p in self.plan.pairs if p.skill and p.task in qualified]

    def _sampled_pairs(self) -> list[tuple[Task, Skill]]:
        return [(task, skill) for task, skill in self._pairs() if is_sampled(self.store, task.id, skill.key)]

    def _context(self, task: Task) -> Context:
        coder = self.ledger.recorded(self.coder, "coder", task.id)
        judge = self.ledger.recorded(self.judge, "judge", task.id)
        scale = partial(rescale, self.design.generators.get(task.id, ()))
        trial = Trial(task, coder, self.store, self.design.settings, scale)
        return Context(task, self.design.settings, self.store, trial, writer=judge, judge=judge)

    def _tell(self, task: Task, news: str) -> None:
        log.info("%s on %s: %s", self.coder.name, task.id, news)
