"""The judge of Python solutions."""

from collections.abc import Iterator

from masc.judge import static
from masc.judge.growth import compare_analyses
from masc.judge.measure import measure, with_peak_memory
from masc.judge.outputs import expected_json, same_stdout, same_value
from masc.judge.verdict import Analysis, Comparison, Correctness, Verdict
from masc.sandbox import Execution, Status, execute
from masc.task import Generator, Task

_OVERRUNS = (Status.OUT_OF_FUEL, Status.OUT_OF_MEMORY)
_MAX_OVERRUNS = 3  # Each costs the whole fuel limit, and some tasks have hundreds of large tests.
_PRECEDENCE = [Verdict.UNSCORED, Verdict.SAME, Verdict.FASTER, Verdict.SLOWER, Verdict.DIFFERENT_OUTPUT]


class PythonJudge:
    def __init__(self, task: Task) -> None:
        self.task = task

    def analyse(self, code: str) -> Analysis:
        return static.analyse(code, self.task.entry_point)

    def check(self, code: str) -> Correctness:
        cost, overruns, obstacle = 0, 0, ""
        for name, result, right in self._run_tests(code):
            cost += result.fuel
            if result.status == Status.ERROR:
                return Correctness(status="failed", detail=f"{name}: {result.detail}")
            if result.status == Status.OK and not right:
                return Correctness(status="failed", detail=f"{name}: wrong answer {result.output[:80]!r}")
            if result.status in _OVERRUNS:
                overruns, obstacle = overruns + 1, f"{name}: {result.detail}"
                if overruns == _MAX_OVERRUNS:
                    break
            elif result.status != Status.OK:
                return Correctness(status="unscored", detail=f"{name}: {result.detail}")
        return Correctness(status="overran" if overruns else "passed", detail=obstacle, cost=cost)

    def compare(self, base: str, candidate: str) -> Comparison:
        """The worst result over the task's input families, or the static one if it has none."""
        if not self.task.generators:
            return compare_analyses(self.analyse(base), self.analyse(candidate))
        results = [(self._measure(base, candidate, generator), generator) for generator in self.task.generators]
        worst, generator = max(results, key=lambda pair: (_PRECEDENCE.index(pair[0].verdict), pair[0].gap or 0))
        if worst.verdict == Verdict.DIFFERENT_OUTPUT and not generator.trusted:
            detail = f"the programs differ on an inferred input, which may be invalid: {worst.detail}"
            return worst.model_copy(update={"verdict": Verdict.UNSCORED, "detail": detail})
        return with_peak_memory(worst, base, candidate, self.task.entry_point, generator)

    def _measure(self, base: str, candidate: str, generator: Generator) -> Comparison:
        return measure(base, candidate, self.task.entry_point, generator)

    def _run_tests(self, code: str) -> Iterator[tuple[str, Execution, bool]]:
        """Shortest input first, so that a slow program still meets the tests that it can finish."""
        entry_point = self.task.entry_point
        for number, case in sorted(enumerate(self.task.cases, 1), key=lambda pair: len(pair[1].input)):
            if entry_point:
                result = execute(code, case.input, mode="call", entry_point=entry_point)
                yield f"test {number}", result, same_value(result.output, expected_json(case.output))
            else:
                result = execute(code, case.input)
                yield f"test {number}", result, same_stdout(result.output, case.output)
        for number, assertion in enumerate(self.task.assertions, len(self.task.cases) + 1):
            yield f"test {number}", execute(code, assertion, mode="assert"), True
