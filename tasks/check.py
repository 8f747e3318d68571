"""Is a task fit to judge solutions with?"""

from masc.judge.judge import assess
from masc.judge.verdict import Relation
from masc.languages import judge_for, language_named
from masc.record import Record
from masc.task import Task
from masc.trial.sandboxed import working_references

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
    scaling = language_named(task.language).can_grow(task, references[:_COMPARED_REFERENCES])
    if scaling.reason and task.generators and not scaling.generators:  # Inference may fail, but not an author's own.
        return TaskCheck(id=task.id, status=f"the generator is unusable: {scaling.reason}")
    if scaling.reason:
        return TaskCheck(id=task.id, status="ok", detail=scaling.reason)
    task = task.updated(generators=scaling.generators)
    if task.slow_solution:
        slow = assess(judge_for(task), references[0], task.slow_solution)
        if slow.verdict != Relation.SLOWER:
            return TaskCheck(id=task.id, status=f"the slow solution is {slow.verdict}, not slower: {slow.detail}")
    inferred = any(not generator.trusted for generator in task.generators)
    return TaskCheck(id=task.id, status="ok", scalable=True, detail="inputs inferred" if inferred else "")
