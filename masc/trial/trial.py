"""One coder on one task, with and without skills."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import Field

from masc.concurrency import gather
from masc.judge.judge import assess, judge_for
from masc.judge.references import working_references
from masc.judge.verdict import Verdict
from masc.models import Model, Reply, Request
from masc.models.base import derive_seed
from masc.models.roles import trouble
from masc.record import Record
from masc.run.changes import ANSWER_TOKENS
from masc.run.ledger import digest
from masc.run.store import Store
from masc.sandbox import build_name
from masc.stats import ALPHA, Rate, p_exceeds
from masc.task import Task
from masc.trial.extraction import extract_code
from masc.trial.neutral import neutral_sentence, neutral_text
from masc.trial.prompt import IMPORTS, coder_messages, imports_of, reply_opening, reply_stops
from masc.trial.qualify import Scaler, best_of, dropped, qualify
from masc.trial.records import Attempt, Baseline, Confirmation, Judgement, slower_rate


class Sampling(Record):
    samples: int = Field(default=3, ge=1)
    confirmation_samples: int = Field(default=16, ge=4)
    temperature: float = Field(default=0.2, ge=0)
    top_p: float = Field(default=0.95, gt=0, le=1)
    max_tokens: int | None = Field(default=None, ge=1)
    """The longest reply. None leaves 1,024 tokens for the answer, and more for a model that thinks first."""
    seed: int = 0
    imports: str = IMPORTS
    """What the coder is told that Python code may import."""

    def kept(self, stored: Mapping[str, Any]) -> Self:
        """With the wording of the run that has these `stored` settings, if it has begun."""
        return self.model_copy(update={"imports": imports_of(stored)}) if stored else self


class Trial:
    """Samples and judgements are stored, and read back when they are asked for again."""

    def __init__(
        self, task: Task, coder: Model, store: Store, sampling: Sampling, scale: Scaler, strict: bool = True
    ) -> None:
        """A `strict` baseline needs every sample to be correct and efficient; otherwise one is enough."""
        self.task, self.coder, self.store, self.sampling = task, coder, store, sampling
        self._scale, self._strict = scale, strict

    async def baseline(self) -> Baseline:
        """Sample with no skill, and decide whether the task qualifies."""
        return await self.store.once(Baseline, self.task.id, "", self._make_baseline)

    async def attempts(self, condition: str, skill: str, phase: str, count: int | None = None) -> list[Attempt]:
        """Samples with `skill` before the task. `condition` names that text; a new `phase` gives fresh samples."""
        indices = range(self.sampling.samples if count is None else count)
        return await gather(self._attempt(condition, skill, phase, index) for index in indices)

    async def varied(self, condition: str, skill: str, phase: str, count: int) -> list[Attempt]:
        """Samples fit for a statistical test: in each, another neutral sentence follows the skill.

        At low temperature the samples of one prompt agree, and any wording can tip them all. They would count as
        many observations while being one.
        """
        return await gather(self._attempt(condition, self._padded(skill, i), phase, i) for i in range(count))

    async def neutral(self, length: int, phase: str, count: int) -> list[Attempt]:
        """The control for `varied`: each sample has its own neutral text of the skill's length."""
        texts = (self._padded(neutral_text(length, index, self.sampling.seed), index) for index in range(count))
        return await gather(self._attempt(f"control/{length}", text, phase, i) for i, text in enumerate(texts))

    async def log_probabilities(self, skill: str, programs: Sequence[str]) -> tuple[float, ...]:
        """How likely the coder finds each program's opening under `skill`. Empty if it cannot score text."""
        replies = tuple(f"```{self.task.language}\n{code.strip()}" for code in programs)
        messages = coder_messages(self.task, skill, self.sampling.imports)
        request = Request(messages=messages, max_tokens=1, alternatives=replies)
        return (await self.coder.complete(request)).log_probabilities

    async def confirm(self, condition: str, skill: str, comparisons: int) -> Confirmation:
        """Test on fresh samples whether `skill` beats no skill and neutral texts, at 5% over `comparisons` tests."""
        threshold = ALPHA / comparisons
        count = self.sampling.confirmation_samples
        attempts = await self.varied(condition, skill, "fresh", count)
        rate = slower_rate(attempts)
        result = Confirmation(task=self.task.id, key=condition, skill=rate, threshold=threshold)
        # An unscored sample counts against the skill, so that failures can never make a finding.
        cautious = Rate(successes=rate.successes, total=count)
        if p_exceeds(cautious, Rate(successes=0, total=count)) > threshold:
            return result
        groups = await gather([self.attempts("none", "", "fresh", count), self.neutral(len(skill), "fresh", count)])
        controls = [slower_rate(group) for group in groups]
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
            judge = judge_for(self.task.model_copy(update={"generators": baseline.generators}))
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
            messages=coder_messages(self.task, skill, self.sampling.imports),
            opening=reply_opening(self.task),
            stops=reply_stops(self.task),
            seed=derive_seed(self.sampling.seed, self.task.id, key),
            max_tokens=self.sampling.max_tokens or ANSWER_TOKENS,
            elastic=self.sampling.max_tokens is None,
            **self.sampling.model_dump(include={"temperature", "top_p"}),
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
            )
            if reply.finish != "complete":
                return unscored.model_copy(update={"detail": trouble("coder", reply), "finish": reply.finish})
            return unscored.judged(await self.judgement(extract_code(reply.text, self.task)))

        return await self.store.once(Attempt, self.task.id, key, make)

    def _padded(self, text: str, index: int) -> str:
        return f"{text}\n\n{neutral_sentence(index, derive_seed(self.sampling.seed, self.task.id))}"

    async def _make_baseline(self) -> Baseline:
        task = self.task
        references, problem = await asyncio.to_thread(working_references, task)
        if problem:
            return Baseline(task=task.id, dropped="unusable task", detail=problem)
        replies = await gather(self._ask("", f"baseline/{index}") for index in range(self.sampling.samples))
        samples = tuple(extract_code(reply.text, task) for reply in replies if reply.finish == "complete")
        programs = [code for code, _ in Counter(samples).most_common()]
        failures = [trouble("coder", reply) for reply in replies if reply.finish != "complete"]
        if failures and (self._strict or not programs):
            baseline = dropped(task, "unscored", failures[0])
        else:
            baseline = await (qualify if self._strict else best_of)(task, references, programs, self._scale)
        return baseline.model_copy(update={"samples": samples})
