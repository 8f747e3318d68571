"""Stage II's writer: rewrites a skill from what the coder did with it and with those before it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from masc.agents.context import Context
from masc.agents.evaluator import evaluate
from masc.agents.generator import write_text
from masc.concurrency import gather
from masc.judge.verdict import Verdict
from masc.run.search import Candidate, Evaluation
from masc.trial import Attempt

_HISTORY = 3
_OUTCOMES = {
    Verdict.SLOWER: "followed the advice, but not every time",
    Verdict.DIFFERENT_OUTPUT: "got the answer wrong",
    Verdict.UNSCORED: "gave no usable answer",
}


class Observation(NamedTuple):
    """A skill, what the coder wrote under it during the search, and the judged verdicts."""

    candidate: Candidate
    attempts: list[Attempt]
    evaluations: list[Evaluation]

    @property
    def promise(self) -> tuple[int, int, int]:
        """Measured successes first, then judged ones that are not wrong, then correctness."""
        wrong = {a.judgement for a in self.attempts if a.verdict == Verdict.DIFFERENT_OUTPUT}
        judged = sum(bool(e.success) and e.key.partition("/")[0] not in wrong for e in self.evaluations)
        correct = sum(a.verdict not in (Verdict.DIFFERENT_OUTPUT, Verdict.UNSCORED) for a in self.attempts)
        return sum(attempt.slower for attempt in self.attempts), judged, correct

    @property
    def summary(self) -> str:
        verdict = Counter(attempt.verdict for attempt in self.attempts).most_common(1)[0][0]
        outcome = f"The reader {_OUTCOMES.get(verdict, 'did not follow the advice')}."
        if not self.evaluations:
            return outcome
        seen = self.evaluations[0]
        return f"{outcome} Approach: {seen.strategy}, closer to {seen.closer_to}. {seen.reason}"


async def observe(context: Context, key: str, phase: str = "search") -> Observation:
    candidate = context.load(Candidate, key)
    attempts = await context.trial.attempts(key, candidate.text, phase)
    evaluations = await gather(evaluate(context, attempt, candidate.behaviour) for attempt in attempts)
    return Observation(candidate, attempts, [evaluation for evaluation in evaluations if evaluation])


async def refine(
    context: Context, parent: Observation, history: Sequence[Observation], round: int, index: int
) -> Candidate:
    key = f"{parent.candidate.arm}/{round}.{index}"

    async def make() -> Candidate:
        changes = {"key": key, "round": round, "origin": "refinement", "parent": parent.candidate.key, "recipe": None}
        others = [item for item in history if item.candidate != parent.candidate][-(_HISTORY - 1) :]
        tried = [{"skill": item.candidate.text, "outcome": item.summary} for item in (*others, parent)]
        return await write_text(context, parent.candidate.model_copy(update=changes), round + index, history=tried)

    return await context.once(Candidate, key, make)
