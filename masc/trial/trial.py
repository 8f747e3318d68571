"""One coder on one task, with and without skills."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

from pydantic import Field

from masc.concurrency import gather
from masc.judge.judge import Judge, assess, judge_for
from masc.judge.references import working_references
from masc.judge.verdict import Verdict
from masc.models import Model, Reply, Request
from masc.models.base import derive_seed
from masc.record import Record
from masc.run.ledger import digest
from masc.run.store import Store
from masc.sandbox import build_name
from masc.stats import ALPHA, Rate, p_exceeds
from masc.task import Generator, Task
from masc.trial.neutral import neutral_text
from masc.trial.prompt import coder_messages, extract_code, reply_opening, reply_stops
from masc.trial.records import Attempt, Baseline, Confirmation, Judgement, slower_rate

NEUTRAL_CONTROLS = 4

Scaler = Callable[[Task, Sequence[str]], Awaitable[tuple[tuple[Generator, ...], str]]]
"""Finds generators on which the given programs run cleanly, or says why there are none."""


class Sampling(Record):
    samples: int = Field(default=3, ge=1)
    confirmation_samples: int = Field(default=16, ge=NEUTRAL_CONTROLS)
    temperature: float = Field(default=0.2, ge=0)
    top_p: float = Field(default=0.95, gt=0, le=1)
    max_tokens: int = Field(default=1024, ge=1)
    seed: int = 0


class Trial:
    """Samples and judgements are stored, and read back when they are asked for again."""

    def __init__(self, task: Task, coder: Model, store: Store, sampling: Sampling, scale: Scaler) -> None:
        self.task, self.coder, self.store, self.sampling, self._scale = task, coder, store, sampling, scale

    async def baseline(self) -> Baseline:
        """Sample with no skill. The task qualifies if every sample is correct and efficient."""
        return await self.store.once(Baseline, self.task.id, "", self._make_baseline)

    async def attempts(self, condition: str, skill: str, phase: str, count: int | None = None) -> list[Attempt]:
        """Samples with `skill` before the task. `condition` names that text; a new `phase` gives fresh samples."""
        indices = range(self.sampling.samples if count is None else count)
        return await gather(self._attempt(condition, skill, phase, index) for index in indices)

    async def confirm(self, condition: str, skill: str, comparisons: int) -> Confirmation:
        """Test on fresh samples whether `skill` beats no skill and neutral texts, at 5% over `comparisons` tests."""
        threshold = ALPHA / comparisons
        count = self.sampling.confirmation_samples
        attempts = await self.attempts(condition, skill, "fresh", count)
        rate = slower_rate(attempts)
        result = Confirmation(task=self.task.id, key=condition, skill=rate, threshold=threshold)
        # An unscored sample counts against the skill, so that failures can never make a finding.
        cautious = Rate(successes=rate.successes, total=count)
        if p_exceeds(cautious, Rate(successes=0, total=count)) > threshold:
            return result
        texts = [neutral_text(len(skill), variant, self.sampling.seed) for variant in range(NEUTRAL_CONTROLS)]
        none, *neutrals = await gather(
            [self.attempts("none", "", "fresh", count)]
            + [self.attempts(f"control/{digest(text)}", text, "fresh", count // len(texts)) for text in texts]
        )
        controls = slower_rate(none), slower_rate(attempt for group in neutrals for attempt in group)
        example, severity = Counter((a.judgement, a.severity) for a in attempts if a.slower).most_common(1)[0][0]
        return result.model_copy(
            update={
                "no_skill": controls[0],
                "neutral": controls[1],
                "p_value": max(p_exceeds(cautious, control) for control in controls),
                "severity": severity,
                "example": example,
            }
        )

    async def judgement(self, code: str) -> Judgement:
        baseline = await self.baseline()

        def judge() -> Judgement:
            judge = self._judge(baseline.generators)
            comparison = assess(judge, baseline.code, code)
            if comparison.verdict in (Verdict.SAME, Verdict.FASTER):  # Witnesses are large, and these prove nothing.
                comparison = comparison.model_copy(update={"witness": None})
            return Judgement(
                task=self.task.id,
                key=digest(code),
                code=code,
                analysis=judge.analyse(code),
                comparison=comparison,
                sandbox=build_name(),
            )

        return await self.store.once(Judgement, self.task.id, digest(code), lambda: asyncio.to_thread(judge))

    async def _ask(self, skill: str, key: str) -> Reply:
        request = Request(
            messages=coder_messages(self.task, skill),
            opening=reply_opening(self.task),
            stops=reply_stops(self.task),
            seed=derive_seed(self.sampling.seed, self.task.id, key),
            **self.sampling.model_dump(include={"max_tokens", "temperature", "top_p"}),
        )
        return await self.coder.complete(request)

    async def _attempt(self, condition: str, skill: str, phase: str, index: int) -> Attempt:
        key = f"{condition}/{phase}/{index}"

        async def make() -> Attempt:
            reply = await self._ask(skill, key)
            unscored = Attempt(
                task=self.task.id,
                key=key,
                condition=condition,
                phase=phase,
                judgement=None,
                verdict=Verdict.UNSCORED,
                detail=f"reply: {reply.finish}",
            )
            if reply.finish != "complete":
                return unscored
            judgement = await self.judgement(extract_code(reply.text, self.task))
            comparison = judgement.comparison
            fields = comparison.model_dump(include={"verdict", "severity", "detail"})
            measured = comparison.evidence == "measured"
            return unscored.model_copy(update={"judgement": judgement.key, "measured": measured, **fields})

        return await self.store.once(Attempt, self.task.id, key, make)

    def _judge(self, generators: tuple[Generator, ...]) -> Judge:
        return judge_for(self.task.model_copy(update={"generators": generators}))

    async def _make_baseline(self) -> Baseline:
        task, judge = self.task, judge_for(self.task)
        references, problem = await asyncio.to_thread(working_references, task)
        if problem:
            return Baseline(task=task.id, dropped="unusable task", detail=problem)
        replies = await gather(self._ask("", f"baseline/{index}") for index in range(self.sampling.samples))
        samples = tuple(extract_code(reply.text, task) for reply in replies if reply.finish == "complete")
        programs = [code for code, _ in Counter(samples).most_common()]

        def dropped(reason: str, detail: str) -> Baseline:
            return Baseline(task=task.id, samples=samples, dropped=f"baseline {reason}", detail=detail)

        for code in programs:
            tests = await asyncio.to_thread(judge.check, code)
            if tests.status != "passed":
                return dropped({"failed": "wrong", "overran": "slow"}.get(tests.status, "unscored"), tests.detail)
        if failures := [reply.finish for reply in replies if reply.finish != "complete"]:
            return dropped("unscored", f"reply: {failures[0]}")

        standard = [*references, *programs][0]
        # A task's own generator tests the baselines; an inferred one is tested by them.
        generators, unscaled = await self._scale(task, [standard] if task.generators else [standard, *programs])
        judge = self._judge(generators)
        for code in programs:
            comparison = await asyncio.to_thread(assess, judge, standard, code)
            if comparison.verdict == Verdict.SLOWER or (comparison.verdict == Verdict.FASTER and not references):
                return dropped("slow", comparison.detail)
            if comparison.verdict == Verdict.DIFFERENT_OUTPUT:
                return dropped("wrong", comparison.detail)
            if comparison.verdict == Verdict.UNSCORED and comparison.evidence == "measured":
                return dropped("unscored", comparison.detail)
        return Baseline(
            task=task.id,
            samples=samples,
            code=programs[0],
            generators=generators,
            detail=unscaled,
            sandbox=build_name(),
        )
