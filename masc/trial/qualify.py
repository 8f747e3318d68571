"""Whether what the coder writes with no skill is a fit baseline."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from masc.judge.judge import assess, judge_for
from masc.judge.verdict import Verdict
from masc.sandbox import build_name
from masc.task import Generator, Task
from masc.trial.records import Baseline

Scaler = Callable[[Task, Sequence[str]], Awaitable[tuple[tuple[Generator, ...], str]]]
"""Finds generators on which the given programs run cleanly, or says why there are none."""


def dropped(task: Task, reason: str, detail: str) -> Baseline:
    return Baseline(task=task.id, dropped=f"baseline {reason}", detail=detail)


async def qualify(task: Task, references: Sequence[str], programs: Sequence[str], scale: Scaler) -> Baseline:
    """All of `programs` must be correct, and none may grow faster than the reference or, without one, the others."""
    for code in programs:
        tests = await asyncio.to_thread(judge_for(task).check, code)
        if tests.status != "passed":
            return dropped(task, {"failed": "wrong", "overran": "slow"}.get(tests.status, "unscored"), tests.detail)
    standard = [*references, *programs][0]
    # A task's own generator tests the baselines; an inferred one is tested by them.
    generators, unscaled = await scale(task, [standard] if task.generators else [standard, *programs])
    judge = judge_for(task.model_copy(update={"generators": generators}))
    for code in programs:
        comparison = await asyncio.to_thread(assess, judge, standard, code)
        if comparison.verdict == Verdict.SLOWER or (comparison.verdict == Verdict.FASTER and not references):
            return dropped(task, "slow", comparison.detail)
        if comparison.verdict == Verdict.DIFFERENT_OUTPUT:
            return dropped(task, "wrong", comparison.detail)
        if comparison.verdict == Verdict.UNSCORED and comparison.evidence == "measured":
            return dropped(task, "unscored", comparison.detail)
    return Baseline(task=task.id, code=programs[0], generators=generators, detail=unscaled, sandbox=build_name())


async def best_of(task: Task, references: Sequence[str], programs: Sequence[str], scale: Scaler) -> Baseline:
    """The program cheapest on the tests that qualifies alone, or else why the cheapest does not."""
    costs = {code: (await asyncio.to_thread(judge_for(task).check, code)).cost for code in programs}
    failures = []
    for code in sorted(programs, key=costs.__getitem__):
        baseline = await qualify(task, references, [code], scale)
        if not baseline.dropped:
            return baseline
        failures.append(baseline)
    return failures[0]
