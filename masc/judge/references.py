"""Whether a task's own solutions pass its own tests."""

from masc.judge.judge import judge_for
from masc.task import Task

_MAX_REFERENCES = 5  # APPS has up to hundreds for one problem.


def working_references(task: Task) -> tuple[list[str], str | None]:
    """The references that pass the task's tests, and the reason if the task must be set aside."""
    if task.defect:
        return [], task.defect
    if task.language == "python" and not (task.cases or task.assertions):
        return [], "no tests"
    judge = judge_for(task)
    results = {code: judge.check(code) for code in task.references[:_MAX_REFERENCES]}
    passing = [code for code, result in results.items() if result.status == "passed"]
    if results and not passing:
        return [], f"the reference does not pass: {next(iter(results.values())).detail}"
    if other := next((result for result in results.values() if result.answered), None):
        # The tests store one answer, so a coder that gave another valid one would be called wrong.
        return [], f"several answers seem valid, since the references give different ones: {other.detail}"
    return passing, None
