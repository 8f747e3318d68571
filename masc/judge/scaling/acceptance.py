"""Which input families a task can be measured on: those on which its known solutions run cleanly and agree."""

from collections.abc import Sequence
from itertools import pairwise

from masc.judge.contest import Contest
from masc.judge.inputs import GeneratedInput, NoInput, WrittenFamily, first_input, largest_number
from masc.judge.ladder import measure_base
from masc.judge.pair import BASE, Objection
from masc.judge.python import PythonJudge
from masc.judge.scaling.inference import infer, why_nothing_grows
from masc.judge.scouting import Profile, Scout
from masc.judge.verdict import Settled
from masc.judge.worst_case import populate
from masc.record import Record
from masc.task import Generator, Task

_GROWTH_SIZES = (4, 16, 64, 256, 1024)


class Scaling(Record):
    generators: tuple[Generator, ...] = ()
    reason: str = ""
    """Why there are no generators."""


def scale(task: Task, programs: Sequence[str]) -> Scaling:
    """The task's own generators, or families inferred from its tests. `programs` are known to pass those tests."""
    if not programs:
        return Scaling(reason="there is no working solution to check inputs against")
    try:
        return _scaled(task, programs)
    except Settled as settled:
        return Scaling(reason=settled.comparison.detail)


def _scaled(task: Task, programs: Sequence[str]) -> Scaling:
    if written := [generator for generator in task.generators if generator.source]:
        return _checked(task, written, programs)
    pairs = [PythonJudge(task).pair(programs[0], other) for other in list(dict.fromkeys(programs))[1:] or programs[:1]]
    base = pairs[0].programs[BASE]
    with Scout(pairs[0]) as scout:
        if not (population := populate(scout, infer(task, base))):
            return Scaling(reason=why_nothing_grows(task, base))
    kept = list(population.profiles)
    for pair in pairs[1:]:
        with Scout(pair) as scout:
            kept = [family for family in kept if isinstance(scout.profile(family), Profile)]
    reasons = [_reason(result) for result in population.cautious.values() if not isinstance(result, Profile)]
    for ladder in (measure_base(base, pairs[0].checked(family)) for family in kept):
        if not isinstance(ladder, NoInput):
            return Scaling(
                generators=tuple({each.name: Generator(name=each.name, trusted=False) for each in kept}.values())
            )
        reasons.insert(0, ladder.reason)
    return Scaling(reason=next(iter(reasons), "the known solutions do not agree"))


def accept(task: Task, generators: Sequence[Generator], programs: Sequence[str]) -> Scaling:
    """Check generators that a model proposed. Like inferred ones, they are never trusted to obey the statement."""
    faults = [
        generator_fault(WrittenFamily(generator, "".join(programs[:1])), task.entry_point) for generator in generators
    ]
    sound = [g.updated(trusted=False) for g, fault in zip(generators, faults, strict=True) if not fault]
    if not sound:
        return Scaling(reason=next(filter(None, faults), "no generator was proposed"))
    return scale(task.updated(generators=sound), programs)


def _checked(task: Task, generators: Sequence[Generator], programs: Sequence[str]) -> Scaling:
    objections = [
        _objection(task, WrittenFamily(each, programs[0]), list(dict.fromkeys(programs))) for each in generators
    ]
    kept = tuple(generator for generator, objection in zip(generators, objections, strict=True) if not objection)
    return Scaling(generators=kept, reason="" if kept else objections[0])


def _objection(task: Task, family: WrittenFamily, programs: Sequence[str]) -> str:
    for other in programs[1:] or programs:
        contest = Contest(PythonJudge(task).pair(programs[0], other))
        if not contest.add(family):
            return _reason(contest.refused[family])
    return ""


def _reason(refusal: NoInput | Objection) -> str:
    return refusal.reason if isinstance(refusal, NoInput) else f"the known solutions do not agree: {refusal.detail}"


def generator_fault(family: WrittenFamily, entry_point: str | None) -> str:
    """Why the generator is unfit for any program with this entry point; empty if it is fit."""
    data = first_input(family)
    if isinstance(data, NoInput):
        return data.reason
    if bool(data.packed) != bool(entry_point):
        wanted = "a tuple of arguments" if entry_point else "standard input as text"
        return f"generate() must return {wanted}"
    inputs = [family.input(size, 0) for size in _GROWTH_SIZES]
    texts = [
        data.text.removesuffix("\n").rpartition("\n")[2] if data.packed else data.text
        for data in inputs
        if isinstance(data, GeneratedInput)
    ]
    for magnitude in (len, largest_number):
        series = [magnitude(text) for text in texts]
        if len(series) >= 3 and series[-1] >= 1.5 * series[-2] and all(a <= b for a, b in pairwise(series)):
            return ""
    return "the generator's input does not keep growing with n"
