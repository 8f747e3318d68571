"""The steps of a trial that run code. Each is a pure function of a task, which an executor may run anywhere."""

from collections.abc import Sequence

from masc.judge.judge import assess
from masc.judge.python import MAX_REFERENCES
from masc.judge.scaling.acceptance import Scaling, accept
from masc.judge.verdict import Relation
from masc.languages import judge_for, language_named
from masc.record import digest
from masc.run.trials import Baseline, Drop, Judgement
from masc.sandbox import build_name
from masc.task import Generator, Task


def working_references(task: Task) -> tuple[list[str], str | None]:
    """The references that pass the task's tests, and the reason if the task must be set aside."""
    if task.defect:
        return [], task.defect
    if task.language == "python" and not (task.cases or task.assertions):
        return [], "no tests"
    judge = judge_for(
        task.updated(references=()) if task.language == "python" else task
    )  # Or each would vouch for itself.
    results = {code: judge.check(code) for code in task.references[:MAX_REFERENCES]}
    passing = [code for code, result in results.items() if result.status == "passed"]
    if results and not passing:
        return [], f"the reference does not pass: {next(iter(results.values())).detail}"
    return passing, None


def by_cost(task: Task, programs: Sequence[str]) -> list[str]:
    """The cheapest on the task's tests first."""
    return sorted(programs, key=lambda code: judge_for(task).check(code).cost)


def failing(task: Task, programs: Sequence[str]) -> Baseline | None:
    """The task dropped, if one of `programs` does not pass its tests."""
    for tests in map(judge_for(task).check, programs):
        if tests.status != "passed":
            drop = {"failed": Drop.WRONG, "overran": Drop.SLOW}.get(tests.status, Drop.UNSCORED)
            return Baseline(task=task.id, dropped=drop, detail=tests.detail)
    return None


def scaled(task: Task, programs: Sequence[str], proposed: Sequence[Generator] = ()) -> Scaling:
    """Generators on which `programs` run cleanly: among the `proposed`, or else the task's own or inferred ones."""
    return accept(task, proposed, programs) if proposed else language_named(task.language).scale(task, programs)


def qualified(task: Task, reference: str | None, programs: Sequence[str], scaling: Scaling) -> Baseline:
    """None of `programs` may grow faster than the reference or, without one, than the others."""
    judge = judge_for(task.updated(generators=scaling.generators))
    for comparison in (assess(judge, reference or programs[0], code) for code in programs):
        drops = {
            Relation.SLOWER: Drop.SLOW,
            Relation.FASTER: None if reference else Drop.SLOW,
            Relation.DIFFERENT_OUTPUT: Drop.WRONG,
            Relation.UNSCORED: Drop.UNSCORED if comparison.evidence == "measured" else None,
        }
        if drop := drops.get(comparison.verdict):
            return Baseline(task=task.id, dropped=drop, detail=comparison.detail)
    return Baseline(
        task=task.id,
        code=programs[0],
        generators=scaling.generators,
        scalable=not scaling.reason,
        detail=scaling.reason,
        sandbox=build_name(),
    )


def judged(task: Task, generators: Sequence[Generator], base: str, code: str) -> Judgement:
    judge = judge_for(task.updated(generators=generators))
    comparison = assess(judge, base, code)
    if comparison.verdict in (Relation.SAME, Relation.FASTER):  # Witnesses are large, and these prove nothing.
        comparison = comparison.updated(witness=None)
    analysis = judge.analyse(code)
    return Judgement(
        task=task.id, key=digest(code), code=code, analysis=analysis, comparison=comparison, sandbox=build_name()
    )
