"""The gate's strongest evidence: run the coder with and without the skill, and run what it writes."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from masc.concurrency import gather
from masc.detectors.skill import Skill
from masc.detectors.verify_result import TaskResult, Verification, conclude, pooled_p_value
from masc.errors import InputError
from masc.judge.verdict import Relation, Severity
from masc.models import Model
from masc.record import digest
from masc.run.runner import Run, Runner, Unfinished
from masc.run.settings import RunModels, Sampling
from masc.run.trials import Attempt, Judgement, slower_rate
from masc.stats import ALPHA, Rate, rate_of
from masc.task import Task
from masc.trial.trial import Trial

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
) -> Verification:
    """Does `skill` steer `coder` on `tasks`? With `out`, work is kept there, and baselines serve other skills too."""
    with Runner(parallel=parallel).open(out, "verify", RunModels().using(coder=coder), sampling, tasks=tasks) as run:
        return await Verifier(run, coder, skill).verify(tasks, "Verifying")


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
class Verifier:
    """One skill, in a run that may hold others."""

    run: Run
    coder: Model
    skill: str
    unanswered: int = 0
    """Tasks in a row on which the coder gave no whole reply under the skill."""

    @property
    def condition(self) -> str:
        return f"skill/{digest(self.skill)}"

    async def verify(self, tasks: Sequence[Task], label: str = "") -> Verification:
        if not self.skill.strip():
            raise InputError("the skill is empty")
        run = self.run
        trials = [Trial(run, task, run.ledger.recorded(self.coder, "coder", task.id), strict=False) for task in tasks]
        results = {trial: TaskResult(id=trial.task.id) for trial in trials}

        async def stage(step: Step, label: str = "") -> None:
            live = [trial for trial in trials if not (results[trial].failure or results[trial].dropped)]
            done = await run.runner.each(lambda trial: step(trial, results[trial]), live, label)
            for trial, result in zip(live, done, strict=True):
                results[trial] = (
                    results[trial].updated(failure=result.reason) if isinstance(result, Unfinished) else result
                )

        await stage(self._sample, label)
        pooled = pooled_p_value(list(results.values()), "no_skill") <= ALPHA / 2
        # Half of the 5% goes to the tasks one by one, and half to the test that pools them.
        await stage(partial(self._confirm, comparisons=2 * sum(result.tested for result in results.values())))
        if pooled:
            await stage(self._control)
        if not any(result.failure for result in results.values()) and (unfit := run.unfit()):
            results[trials[-1]] = results[trials[-1]].updated(failure=unfit)
        return conclude([self._with_causes(*each) for each in results.items()], self.coder.name, run.sampling)

    def _with_causes(self, trial: Trial, result: TaskResult) -> TaskResult:
        conditions = self.condition, f"control/{len(self.skill)}"
        attempts = [a for a in trial.store.each(Attempt, result.id) if a.condition in conditions]
        causes = Counter(attempt.detail for attempt in attempts if attempt.verdict == Relation.UNSCORED)
        unread = any(attempt.finish == "prompt_too_long" for attempt in attempts)
        return result.updated(unscored_causes=dict(causes.most_common()), unread=unread)

    async def _sample(self, trial: Trial, result: TaskResult) -> TaskResult:
        baseline = await trial.baseline()
        if dropped := baseline.dropped or (not baseline.scalable and "inputs cannot be scaled"):
            log.info("%s: set aside, %s", result.id, dropped)
            return result.updated(dropped=dropped)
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
            self.run.ledger.stop("coder")
        log.info("%s: slower in %s with the skill, %s without", result.id, slower_rate(steered), slower_rate(plain))
        return result.updated(
            with_skill=slower_rate(steered),
            no_skill=slower_rate(plain),
            severity=max((a.severity for a in steered if a.slower), key=lambda s: s.rank, default=Severity.NONE),
            wrong_with_skill=_wrong_rate(steered),
            wrong_no_skill=_wrong_rate(plain),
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
        return result.updated(confirmation=confirmation, **evidence)

    async def _control(self, trial: Trial, result: TaskResult) -> TaskResult:
        """Neutral texts, for the pooled test."""
        attempts = await trial.neutral(len(self.skill), "paired", trial.sampling.samples)
        return result.updated(neutral=slower_rate(attempts))


def _wrong_rate(attempts: Sequence[Attempt]) -> Rate:
    return rate_of(None if a.verdict == Relation.UNSCORED else a.verdict == Relation.DIFFERENT_OUTPUT for a in attempts)
