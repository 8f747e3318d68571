"""Is a task fit to judge solutions with?"""

from masc.judge.judge import assess, judge_for
from masc.judge.references import working_references
from masc.judge.verdict import Verdict
from masc.record import Record
from masc.task import Task
from masc.tasks.scaling.acceptance import first_family, scale

_COMPARED_REFERENCES = 2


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
    else:
        scaling = (scale if task.slow_solution else first_family)(task, references[:_COMPARED_REFERENCES])
        if not scaling.generators:
            # Inference may fail on a sound task, but an author's own generator must work.
            status = f"the generator is unusable: {scaling.reason}" if task.generators else "ok"
            return TaskCheck(id=task.id, status=status, detail="" if task.generators else scaling.reason)
        task = task.model_copy(update={"generators": scaling.generators})
    if task.slow_solution:
        slow = assess(judge_for(task), references[0], task.slow_solution)
        if slow.verdict != Verdict.SLOWER:
            return TaskCheck(id=task.id, status=f"the slow solution is {slow.verdict}, not slower: {slow.detail}")
    inferred = any(not generator.trusted for generator in task.generators)
    return TaskCheck(id=task.id, status="ok", scalable=True, detail="inputs inferred" if inferred else "")
