"""The judge on its own: compare two Python programs, given a generator, one example, or nothing."""

import marshal
from typing import Any, NamedTuple

from masc.errors import InputError
from masc.judge import static
from masc.judge.growth import compare_analyses
from masc.judge.inputs import GeneratedInput, NoInput, first_input, run_on
from masc.judge.ladder import measure_base
from masc.judge.measure import disagreement_beyond
from masc.judge.outputs import contrast, same_stdout, same_value
from masc.judge.python import PythonJudge
from masc.judge.scaling.acceptance import Scaling, accept, generator_fault, scale
from masc.judge.scaling.arguments import literal_arguments, written_arguments
from masc.judge.scaling.programs import ENTRY_POINT, EntryPoint, Program, choose_functions, with_entry_point
from masc.judge.verdict import Comparison, Relation, Witness
from masc.record import Record
from masc.sandbox import DEFAULT_FUEL, Execution, ExitStatus, execute
from masc.task import Case, Generator, Task

__all__ = ["Replay", "Scaling", "accept", "compare_programs", "replay", "scale"]


class Replay(Record):
    """Two programs on one input."""

    agree: bool
    base: Execution
    candidate: Execution


class _Pair(NamedTuple):
    """Two programs, ready to run."""

    base: str
    candidate: str
    functions: tuple[EntryPoint, EntryPoint] | None = None

    @classmethod
    def calling(cls, base: Program, candidate: Program, name: str | None) -> "_Pair":
        first, second = functions = choose_functions(base, candidate, name)
        for program in (base, candidate):
            if program.reads_input and _fails_without_input(program):
                raise InputError(
                    f"the {program.role} reads standard input as it loads, so its function cannot be called; "
                    'put that code under `if __name__ == "__main__":`'
                )
        answer = base.answer_of(first)
        return cls(with_entry_point(base, first, answer), with_entry_point(candidate, second, answer), functions)

    @classmethod
    def scripts(cls, base: Program, candidate: Program) -> "_Pair":
        if base.reads_input and candidate.only_defines and not candidate.reads_input:
            raise InputError("the base is a script, but the candidate only defines functions; give two of one kind")
        return cls(base.source, candidate.source)

    @property
    def entry_point(self) -> str | None:
        return ENTRY_POINT if self.functions else None

    def run(self, source: str, data: GeneratedInput, trace_memory: bool = False) -> Execution:
        return run_on(source, self.entry_point, data, DEFAULT_FUEL, trace_memory)

    def agree(self, first: Execution, second: Execution) -> bool:
        same = same_value if self.functions else same_stdout
        return first.status == second.status == ExitStatus.OK and same(first.output, second.output)

    def measure(self, generators: tuple[Generator, ...], cases: tuple[Case, ...] = ()) -> Comparison:
        task = Task(id="compare", statement="", entry_point=self.entry_point, cases=cases, generators=generators)
        return PythonJudge(task).compare(self.base, self.candidate)


def compare_programs(
    base: str, candidate: str, *, generator: str | None = None, example: str | None = None, function: str | None = None
) -> Comparison:
    """Is `candidate` slower than `base`? Every argument is text.

    `generator` defines `generate(n, seed)`. `example` is standard input, or a call's arguments as Python or JSON
    literals, from which larger inputs are derived. With neither, nothing runs and the comparison is static.
    `function` names what to call, where that is not plain.
    """
    if generator is not None and example is not None:
        raise InputError("give a generator or an example, not both")
    if generator is None and example is None:
        return _statically(base, candidate, function)
    programs = Program.read("base", base), Program.read("candidate", candidate)
    if generator is not None:
        return _with_generator(programs, generator, function)
    return _with_example(programs, example or "", function)


def replay(base: str, candidate: str, witness: str, *, function: str | None = None) -> Replay:
    """Run both programs on a kept input, such as `Comparison.witness.input`, for their fuel and peak memory."""
    programs = Program.read("base", base), Program.read("candidate", candidate)
    pair, data = _Pair(base, candidate), GeneratedInput(witness)
    if not _are_scripts(programs, data, function):
        if (arguments := literal_arguments(witness)) is None:
            raise InputError("the input is not a call's arguments, written as Python literals")
        pair, data = _Pair.calling(*programs, function), _packed(arguments)
    runs = []
    for source in (pair.base, pair.candidate):
        result = pair.run(source, data)
        peak = pair.run(source, data, trace_memory=True).peak_memory if result.status == ExitStatus.OK else 0
        runs.append(result.updated(peak_memory=peak))
    return Replay(agree=pair.agree(*runs), base=runs[0], candidate=runs[1])


def _statically(base: str, candidate: str, function: str | None) -> Comparison:
    names: list[str | None] = [None, None]
    if function:
        functions = choose_functions(Program.read("base", base), Program.read("candidate", candidate), function)
        names = [chosen.name for chosen in functions]
    return compare_analyses(static.analyse(base, names[0]), static.analyse(candidate, names[1]))


def _with_generator(programs: tuple[Program, Program], source: str, function: str | None) -> Comparison:
    data = first_input(source)
    if isinstance(data, NoInput):
        raise InputError(data.reason)
    base, candidate = programs
    if data.packed:
        pair = _Pair.calling(base, candidate, function)
    elif function or not (base.reads_input or candidate.reads_input):
        raise InputError("the generator returns text, but these are functions; return the arguments as a tuple")
    else:
        pair = _Pair.scripts(base, candidate)
    generator = Generator(name="generator", source=source)
    if fault := generator_fault(generator, pair.entry_point):
        raise InputError(fault)
    ladder = measure_base(pair.base, pair.entry_point, generator)
    if isinstance(ladder, NoInput) and pair.run(pair.base, data).status == ExitStatus.ERROR:
        raise InputError(ladder.reason)
    comparison = pair.measure((generator,))
    return disagreement_beyond(pair.base, pair.candidate, pair.entry_point, generator, comparison) or comparison


def _with_example(programs: tuple[Program, Program], example: str, function: str | None) -> Comparison:
    if not example.strip():
        raise InputError("the example is empty")
    pair, data = _read_example(programs, example, function)
    expected, actual = pair.run(pair.base, data), pair.run(pair.candidate, data)
    if expected.status == ExitStatus.ERROR:
        raise InputError(f"the base fails on the example: {expected.detail}")
    if expected.status != ExitStatus.OK:
        return Comparison(verdict=Relation.UNSCORED, detail=f"the base stops on the example: {expected.detail}")
    witness = Witness(family="example", size=len(data.text), seed=0, input=data.text)
    if actual.status in (ExitStatus.OK, ExitStatus.ERROR) and not pair.agree(expected, actual):
        crash = f"the candidate fails: {actual.detail}"
        detail = (
            f"on the example {crash if actual.status == ExitStatus.ERROR else contrast(expected.output, actual.output)}"
        )
        return Comparison(verdict=Relation.DIFFERENT_OUTPUT, detail=detail, witness=witness)
    if actual.status == ExitStatus.UNSUPPORTED:
        return Comparison(verdict=Relation.UNSCORED, detail=f"the candidate cannot run in the sandbox: {actual.detail}")
    cases = (Case(input=data.text, output=expected.output),)
    scaling = scale(Task(id="compare", statement="", entry_point=pair.entry_point, cases=cases), [pair.base])
    if scaling.generators:
        comparison = pair.measure(scaling.generators, cases)
    else:
        names = [chosen.name for chosen in pair.functions] if pair.functions else [None, None]
        comparison = compare_analyses(*map(static.analyse, (program.source for program in programs), names))
        costs = f"on the example they cost {expected.fuel:,} and {actual.fuel:,} fuel"
        detail = f"the example cannot be scaled ({scaling.reason}); {comparison.detail}; {costs}"
        comparison = comparison.updated(detail=detail)
    if actual.status != ExitStatus.OK and (comparison.evidence, comparison.verdict) != ("measured", Relation.SLOWER):
        detail = f"the candidate stops on the example, which measured growth does not explain: {actual.detail}"
        return Comparison(verdict=Relation.UNSCORED, detail=detail, witness=witness)
    return comparison


def _read_example(
    programs: tuple[Program, Program], example: str, function: str | None
) -> tuple[_Pair, GeneratedInput]:
    stdin = GeneratedInput(example.rstrip("\n") + "\n")
    if _are_scripts(programs, stdin, function):
        return _Pair.scripts(*programs), stdin
    pair = _Pair.calling(*programs, function)
    assert pair.functions
    called = pair.functions[0]
    readings = [_packed(values) for values in written_arguments(example, called.parameters, called.required)]
    if not readings:
        signature = f"{called.name}({', '.join(called.parameters[:8])})"
        raise InputError(f"the example is not the arguments of {signature}, written as Python or JSON literals")
    return pair, next((data for data in readings if pair.run(pair.base, data).status != ExitStatus.ERROR), readings[0])


def _are_scripts(programs: tuple[Program, Program], stdin: GeneratedInput, function: str | None) -> bool:
    """A file may hold both a function and a main block. It is a script if it runs as one."""
    base, candidate = programs
    if function:
        return False
    if not base.entries:
        return True
    if not base.reads_input or (candidate.entries and not candidate.reads_input):
        return False
    result = run_on(base.source, None, stdin, DEFAULT_FUEL, False)
    if result.status == ExitStatus.OK and result.output:
        return True
    # Either way the base is at fault, or the input is; blame the way that the input's writer meant.
    return not candidate.entries or (not stdin.text.lstrip().startswith(tuple("[({'\"")) and "," not in stdin.text)


def _fails_without_input(program: Program) -> bool:
    source = f"{program.source}\n\n\ndef {ENTRY_POINT}(_): pass\n"
    result = execute(source, "0", mode="call", entry_point=ENTRY_POINT)
    return result.detail.startswith(("EOFError", "IndexError", "StopIteration", "ValueError"))


def _packed(arguments: tuple[Any, ...]) -> GeneratedInput:
    """As the sandbox packs a generator's result, so that the cost repeats."""
    return GeneratedInput(", ".join(map(repr, arguments)), f"@{marshal.dumps(arguments, 2).hex()}")
