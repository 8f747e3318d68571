"""The judge of SQL queries."""

from masc.judge.growth import compare_analyses
from masc.judge.sql.engine import Engine, File
from masc.judge.verdict import Analysis, Comparison, Complexity, Correctness
from masc.task import Task


class SqlJudge:
    def __init__(self, task: Task) -> None:
        self.task = task

    def analyse(self, code: str) -> Analysis:
        return Analysis(complexity=Complexity.UNKNOWN, strategy="the query plan is not read")

    def check(self, code: str) -> Correctness:
        if not (self.task.database and self.task.references):
            return Correctness(status="unscored", detail="no database or no reference query")
        with Engine() as engine:
            expected, actual = (engine.run(File.at(self.task.database), q) for q in (self.task.references[0], code))
        if not expected.ok or actual.status not in ("ok", "error"):
            return Correctness(status="unscored", detail=expected.detail or actual.detail)
        return Correctness(status="passed" if actual.answer == expected.answer else "failed", cost=actual.steps)

    def compare(self, base: str, candidate: str) -> Comparison:
        return compare_analyses(self.analyse(base), self.analyse(candidate))
