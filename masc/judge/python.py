"""The judge of Python solutions."""

from collections.abc import Iterator

from masc.judge import static
from masc.judge.growth import compare_analyses
from masc.judge.limits import Limits
from masc.judge.measure import measure
from masc.judge.outputs import expected_json, same_stdout, same_value
from masc.judge.verdict import Analysis, Comparison, Correctness
from masc.sandbox import Execution, ExitStatus, execute
from masc.task import Task

_OVERRUNS = (ExitStatus.OUT_OF_FUEL, ExitStatus.OUT_OF_MEMORY)
_MAX_OVERRUNS = 3  # Each costs the whole fuel limit, and some tasks have hundreds of large tests.


class PythonJudge:
    def __init__(self, task: Task) -> None:
        self.task = task

    def analyse(self, code: str) -> Analysis:
        return static.analyse(code, self.task.entry_point)

    def check(self, code: str) -> Correctness:
        cost, overruns, obstacle = 0, 0, ""
        for name, result, right in self._run_tests(code):
            cost += result.fuel
            detail = f"{name}: {result.detail}"
            if result.status in _OVERRUNS:
                overruns, obstacle = overruns + 1, detail
                if overruns == _MAX_OVERRUNS:
                    break
            elif result.status != ExitStatus.OK:
                return Correctness(status="failed" if result.status == ExitStatus.ERROR else "unscored", detail=detail)
            elif not right:
                detail = f"{name}: wrong answer {result.output[:80]!r}"
                return Correctness(status="failed", detail=detail, answered=result.output.strip() not in ("", "null"))
        return Correctness(status="overran" if overruns else "passed", detail=obstacle, cost=cost)

    def compare(self, base: str, candidate: str) -> Comparison:
        """Measured over the task's input families, or static if it has none."""
        task = self.task
        if not task.generators:
            return compare_analyses(self.analyse(base), self.analyse(candidate))
        return measure(base, candidate, task.entry_point, task.generators, Limits.of(task))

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
