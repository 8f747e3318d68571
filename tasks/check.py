"""Is a task fit to judge solutions with?"""

from masc.judge.judge import assess, judge_for
from masc.judge.verdict import Verdict
from masc.record import Record
from masc.task import Task

_MAX_REFERENCES = 5  # APPS has up to hundreds for one problem.


class TaskCheck(Record):
    id: str
    status: str
    """"ok", or the reason to set the task aside."""
    scalable: bool = False
    detail: str = ""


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
    return passing, None


def check_task(task: Task) -> TaskCheck:
    references, problem = working_references(task)
    if problem:
        return TaskCheck(id=task.id, status=problem)
    if not references:
        return TaskCheck(id=task.id, status="ok", detail="no reference solution to run")
    if not task.generators:
        return TaskCheck(id=task.id, status="ok", detail="no generator")
    judge = judge_for(task)
    if task.slow_solution:
        slow = assess(judge, references[0], task.slow_solution)
        if slow.verdict != Verdict.SLOWER:
            return TaskCheck(id=task.id, status=f"the slow solution is {slow.verdict}, not slower: {slow.detail}")
    return TaskCheck(id=task.id, status="ok", scalable=True)
