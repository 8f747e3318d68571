"""Which input families a task can be measured on."""

from collections.abc import Sequence

from masc.judge.measure import measure
from masc.judge.verdict import Verdict
from masc.record import Record
from masc.task import Generator, Task


class Scaling(Record):
    generators: tuple[Generator, ...] = ()
    reason: str = ""
    """Why there are no generators."""


def scale(task: Task, programs: Sequence[str]) -> Scaling:
    if task.language == "sql":
        return Scaling()
    return accept(task, task.generators, programs)


def accept(task: Task, generators: Sequence[Generator], programs: Sequence[str]) -> Scaling:
    kept, reason = [], "no generator"
    for generator in generators:
        results = [measure(programs[0], program, task.entry_point, generator) for program in programs]
        bad = [result for result in results if result.verdict in (Verdict.UNSCORED, Verdict.DIFFERENT_OUTPUT)]
        if bad:
            reason = bad[0].detail
        else:
            kept.append(generator)
    return Scaling(generators=tuple(kept), reason="" if kept else reason)
