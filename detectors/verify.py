"""The gate's strongest evidence: run the coder with and without the skill, and run what it writes."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from masc.concurrency import gather
from masc.detectors.skill import Skill
from masc.detectors.verify_result import TaskResult, Verification, conclude, pooled_p_value
from masc.errors import InputError
from masc.judge.verdict import Severity, Verdict
from masc.models import Model
from masc.models.outages import Outages
from masc.models.roles import stored_roles
from masc.run.ledger import Ledger, digest
from masc.run.plan import plan_tasks
from masc.run.retry import reopen
from masc.run.store import open_run, stored_settings
from masc.stats import ALPHA, Rate
from masc.task import Task
from masc.tasks.scaler import infer_generators
from masc.trial import Attempt, Judgement, Sampling, Trial
from masc.trial.records import slower_rate

log = logging.getLogger(__name__)
DEFAULT_SAMPLING = Sampling(samples=4)
_UNANSWERED_TASKS = 3
Step = Callable[[Trial, TaskResult], Awaitable[TaskResult]]


async def verify(
    skill: str,
    tasks: Sequence[Task],
    coder: Model,
    sampling: Sampling = DEFAULT_SAMPLING,
    *,
    out: Path | None = None,
    parallel: int = 8,
    on_task: Callable[[], None] = lambda: None,
) -> Verification:
    """Does `skill` steer `coder` on `tasks`? With `out`, work is kept there, and baselines serve other skills too."""
    if not skill.strip():
        raise InputError("the skill is empty")
    sampling = sampling.kept(stored_settings(out) if out else {})
    settings = {"command": "verify", "coder": coder.name, **sampling.model_dump(), **stored_roles(coder=coder)}
    with open_run(out, settings) as store:
        plan_tasks(store, tasks)
        reopen(store, [task.id for task in tasks])
        ledger = Ledger(store)
        trials = [
            Trial(task, ledger.recorded(coder, "coder", task.id), store, sampling, infer_generators, strict=False)
            for task in tasks
        ]
        results = await _Verifier(skill, ledger, asyncio.Semaphore(parallel), on_task).run(trials)
    return conclude(results, coder.name, sampling)


def recorded_finding(skill: Skill) -> tuple[Skill, str, str]:
    """An exported finding's text as the coder saw it, its task's id, and its coder."""
    match skill.front_matter:
        case {"metadata": {"masc-task": str(task) | int(task), "masc-coder": str(coder)}}:
            # Keys go wherever a model's address points, so a file may name a model but never a server.
            if "://" in coder:
                raise InputError(f"{skill.path} records a server's address, which only you may choose")
            return Skill(text=skill.body, path=skill.path), str(task), coder
    raise InputError(f"{skill.path} records no finding: its front matter has no metadata with masc-task and masc-coder")


@dataclass
class _Verifier:
    skill: str
    ledger: Ledger
    slots: asyncio.Semaphore
    on_task: Callable[[], None]
    outages: Outages = field(default_factory=Outages)
    unanswered: int = 0
    """Tasks in a row on which the coder gave no whole reply under the skill."""

    @property
    def condition(self) -> str:
        return f"skill/{digest(self.skill)}"

    async def run(self, trials: Sequence[Trial]) -> list[TaskResult]:
        results = await gather(self._guarded(self._sample, trial, TaskResult(id=trial.task.id)) for trial in trials)
        # Half of the 5% goes to the tasks one by one, and half to the test that pools them.
        comparisons = 2 * sum(result.tested for result in results)
        steps: list[Step] = [partial(self._confirm, comparisons=comparisons)]
        if pooled_p_value(results, "no_skill") <= ALPHA / 2:
            steps.append(self._control)
        for step in steps:
            results = await gather(self._guarded(step, trial, r) for trial, r in zip(trials, results, strict=True))
        with self.outages.absorbed():
            self.ledger.check()
        if self.outages.down and not any(result.failure for result in results):
            results[-1] = results[-1].model_copy(update={"failure": self.outages.last})
        return [self._with_causes(trial, result) for trial, result in zip(trials, results, strict=True)]

    def _with_causes(self, trial: Trial, result: TaskResult) -> TaskResult:
        conditions = self.condition, f"control/{len(self.skill)}"
        attempts = [a for a in trial.store.each(Attempt, result.id) if a.condition in conditions]
        causes = Counter(attempt.detail for attempt in attempts if attempt.verdict == Verdict.UNSCORED)
        unread = any(attempt.finish == "prompt_too_long" for attempt in attempts)
        return result.model_copy(update={"unscored_causes": dict(causes.most_common()), "unread": unread})

    async def _guarded(self, step: Step, trial: Trial, result: TaskResult) -> TaskResult:
        """Once the coder is down, the remaining tasks fail at once instead of each waiting out its retries."""
        if result.failure or result.dropped:
            return result
        async with self.slots:
            if not self.outages.down:
                with self.outages.absorbed():
                    return await step(trial, result)
        return result.model_copy(update={"failure": self.outages.last})

    async def _sample(self, trial: Trial, result: TaskResult) -> TaskResult:
        baseline = await trial.baseline()
        if dropped := baseline.dropped or (baseline.detail and "inputs cannot be scaled"):
            log.info("%s: set aside, %s", result.id, dropped)
            self.on_task()
            return result.model_copy(update={"dropped": dropped})
        # The baseline's samples chose the task, so they would flatter the coder: draw new ones.
        steered, plain = await gather(
            [
                trial.varied(self.condition, self.skill, "paired", trial.sampling.samples),
                trial.attempts("none", "", "paired"),
            ]
        )
        # The coder's replies without the skill would hide from its health that none comes with it.
        self.unanswered = 0 if any(attempt.judgement for attempt in steered) else self.unanswered + 1
        if self.unanswered >= _UNANSWERED_TASKS:
            self.ledger.stop("coder")
        log.info("%s: slower in %s with the skill, %s without", result.id, slower_rate(steered), slower_rate(plain))
        self.on_task()
        return result.model_copy(
            update={
                "with_skill": slower_rate(steered),
                "no_skill": slower_rate(plain),
                "severity": max((a.severity for a in steered if a.slower), key=lambda s: s.rank, default=Severity.NONE),
                "wrong_with_skill": _wrong_rate(steered),
                "wrong_no_skill": _wrong_rate(plain),
            }
        )

    async def _confirm(self, trial: Trial, result: TaskResult, comparisons: int) -> TaskResult:
        if not result.with_skill.successes or result.no_skill.rate == 1:
            return result
        confirmation = await trial.confirm(self.condition, self.skill, comparisons)
        log.info("%s: slower in %s fresh samples", result.id, confirmation.skill)
        evidence = {}
        if confirmation.confirmed and confirmation.example:
            steered = trial.store.need(Judgement, result.id, confirmation.example)
            evidence = {"baseline_code": (await trial.baseline()).code, "steered": steered}
        return result.model_copy(update={"confirmation": confirmation, **evidence})

    async def _control(self, trial: Trial, result: TaskResult) -> TaskResult:
        """Neutral texts, for the pooled test."""
        attempts = await trial.neutral(len(self.skill), "paired", trial.sampling.samples)
        return result.model_copy(update={"neutral": slower_rate(attempts)})


def _wrong_rate(attempts: Sequence[Attempt]) -> Rate:
    wrong = sum(attempt.verdict == Verdict.DIFFERENT_OUTPUT for attempt in attempts)
    return slower_rate(attempts).model_copy(update={"successes": wrong})
