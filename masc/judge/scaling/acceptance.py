"""Which input families a task can be measured on: those on which its known solutions run cleanly and agree."""

from collections.abc import Sequence
from itertools import chain, islice, pairwise

from masc.judge.inputs import GeneratedInput, NoInput, first_input, generate, largest_number
from masc.judge.ladder import measure_base
from masc.judge.limits import Limits
from masc.judge.measure import Stall, try_family
from masc.judge.scaling.inference import MAX_EXAMPLE_CHARACTERS, infer, shapes
from masc.judge.verdict import Comparison
from masc.record import Record
from masc.task import Generator, Task

_MAX_READINGS = 5
_GROWTH_SIZES = (4, 16, 64, 256, 1024)


class Scaling(Record):
    generators: tuple[Generator, ...] = ()
    reason: str = ""
    """Why there are no generators."""


def scale(task: Task, programs: Sequence[str]) -> Scaling:
    """The task's own generators, or families inferred from its tests. `programs` are known to pass those tests."""
    if task.generators:
        return _checked(task, task.generators, programs)
    results = []
    for generators in islice(infer(task, programs), _MAX_READINGS):
        results.append(_checked(task, generators, programs))
        # A wrong reading can survive in the families that stay closest to the examples, but not in most.
        if 2 * len(results[-1].generators) > len(generators):
            break
    return max(results, key=lambda result: len(result.generators)) if results else _nothing_inferred(task)


def first_family(task: Task, programs: Sequence[str]) -> Scaling:
    """Whether `scale` would find any family, at a fraction of its cost."""
    readings = [task.generators] if task.generators else islice(infer(task, programs), _MAX_READINGS)
    failures = []
    for generator in chain.from_iterable(readings):
        if (result := _checked(task, [generator], programs)).generators:
            return result
        failures.append(result)
    return failures[0] if failures else _nothing_inferred(task)


def _nothing_inferred(task: Task) -> Scaling:
    if shapes(task):
        return Scaling(reason="nothing in the input can grow: it has no count, list, string or whole number")
    if task.cases and min(len(case.input) for case in task.cases) > MAX_EXAMPLE_CHARACTERS:
        return Scaling(reason=f"no example is shorter than {MAX_EXAMPLE_CHARACTERS:,} characters")
    return Scaling(reason="no test has literal arguments" if task.entry_point else "the input fits no known layout")


def accept(task: Task, generators: Sequence[Generator], programs: Sequence[str]) -> Scaling:
    """Check generators that a model proposed. Like inferred ones, they are never trusted to obey the statement."""
    faults = [generator_fault(generator, task.entry_point) for generator in generators]
    sound = [g.updated(trusted=False) for g, fault in zip(generators, faults, strict=True) if not fault]
    if not sound:
        return Scaling(reason=next(filter(None, faults), "no generator was proposed"))
    return _checked(task, sound, programs)


def _checked(task: Task, generators: Sequence[Generator], programs: Sequence[str]) -> Scaling:
    if not programs:
        return Scaling(reason="there is no working solution to check inputs against")
    limits = Limits.of(task)
    objections = [_objection(task, generator, list(dict.fromkeys(programs)), limits) for generator in generators]
    kept = tuple(generator for generator, objection in zip(generators, objections, strict=True) if not objection)
    return Scaling(generators=kept, reason="" if kept else objections[0])


def _objection(task: Task, generator: Generator, programs: Sequence[str], limits: Limits) -> str:
    base = measure_base(programs[0], task.entry_point, generator)
    if isinstance(base, NoInput):
        return base.reason
    for other in programs[1:]:
        match try_family(base, other, limits):
            case NoInput(reason) | Stall(reason) | Comparison(detail=reason):
                return f"the known solutions do not agree: {reason}"
    return ""


def generator_fault(generator: Generator, entry_point: str | None) -> str:
    """Why the generator is unfit for any program with this entry point; empty if it is fit."""
    data = first_input(generator.source)
    if isinstance(data, NoInput):
        return data.reason
    if bool(data.packed) != bool(entry_point):
        wanted = "a tuple of arguments" if entry_point else "standard input as text"
        return f"generate() must return {wanted}"
    inputs = [generate(generator.source, size, 0) for size in _GROWTH_SIZES]
    texts = [data.text for data in inputs if isinstance(data, GeneratedInput)]
    for magnitude in (len, largest_number):
        series = [magnitude(text) for text in texts]
        if len(series) >= 3 and series[-1] >= 1.5 * series[-2] and all(a <= b for a, b in pairwise(series)):
            return ""
    return "the generator's input does not keep growing with n"
