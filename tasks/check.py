"""Is a task fit to judge solutions with?"""

from masc.judge.judge import assess, judge_for
from masc.judge.references import working_references
from masc.judge.verdict import Verdict
from masc.record import Record
from masc.task import Task


class TaskCheck(Record):
    id: str
    status: str
    """"ok", or the reason to set the task aside."""
    scalable: bool = False
    detail: str = ""


def check_task(task: Task) -> TaskCheck:
    references, problem = working_references(task)
    if problem:
        return TaskCheck(id=task.id, status=problem)
    if not references:
        return TaskCheck(id=task.id, status="ok", detail="no reference solution to run")
    if task.language == "sql":
        growth = judge_for(task).compare(references[0], references[0])
        if growth.base is None:
            return TaskCheck(id=task.id, status="ok", detail=growth.detail)
    elif not task.generators:
        return TaskCheck(id=task.id, status="ok", detail="no generator")
    judge = judge_for(task)
    if task.slow_solution:
        slow = assess(judge, references[0], task.slow_solution)
        if slow.verdict != Verdict.SLOWER:
            return TaskCheck(id=task.id, status=f"the slow solution is {slow.verdict}, not slower: {slow.detail}")
    return TaskCheck(id=task.id, status="ok", scalable=True)
