"""The judge of SQL queries."""

from contextlib import suppress
from pathlib import Path

from masc.errors import InputError
from masc.judge.growth import compare_analyses
from masc.judge.sql.analysis import analyse
from masc.judge.sql.engine import STEPS, UNIT, Database, Engine, File, QueryResult, Unavailable
from masc.judge.sql.families import Generated
from masc.judge.sql.measure import Measurement, differ, has_ties, unscored
from masc.judge.sql.scaling import OVERRUNS, compare_on_file, run_on_file
from masc.judge.sql.schema import read_schema
from masc.judge.verdict import Analysis, Comparison, Correctness, Relation
from masc.task import Task

_TESTS = ((3, 1), (6, 2), (12, 3), (12, 4), (40, 5), (100, 6))  # The size and seed of each generated database.
_REFERENCE_STEPS = 20 * STEPS


class SqlJudge:
    """Judges on the task's file, or on databases from its generator. With neither, it only reads the queries."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.family = None
        if task.database_schema and task.generators and not task.database:
            self.family = Generated(task.database_schema, task.generators[0])

    def analyse(self, code: str) -> Analysis:
        database: Database | None = File.at(self.task.database) if self.task.database else self.task.database_schema
        return analyse(code, database)

    def check(self, code: str) -> Correctness:
        """BIRD's execution accuracy: the query returns the same set of rows as the first reference."""
        if not self.task.references:
            return Correctness(status="unscored", detail="the task has no reference query")
        try:
            if self.task.database:
                return _check_on_file(File.at(self.task.database), self.task.references[0], code)
            if self.family:
                return _check_on_generated(self.family, self.task.references[0], code)
        except Unavailable as reason:
            return Correctness(status="unscored", detail=str(reason))
        return Correctness(status="unscored", detail="the task has no database")

    def compare(self, base: str, candidate: str) -> Comparison:
        measured = None
        try:
            if self.task.database:
                measured = compare_on_file(File.at(self.task.database), (base, candidate))
            elif self.family:
                with Engine() as engine:
                    runs = Measurement(engine, read_schema(self.family.schema), self.family, (base, candidate))
                    measured = runs.disagreement(_TESTS) or runs.growth()
        except Unavailable as reason:
            return unscored(str(reason))
        return measured or compare_analyses(self.analyse(base), self.analyse(candidate)).updated(unit=UNIT)


def compare_queries(base: str, candidate: str, database: Path | None = None, *, static: bool = False) -> Comparison:
    """Is `candidate` slower than `base`? Measured on `database`; with `static` or no database, read from the plans."""
    for role, sql in (("base", base), ("candidate", candidate)):
        if not sql.strip():
            raise InputError(f"the {role} is empty")
    judge = SqlJudge(Task(id="compare", statement="", language="sql", database=str(database) if database else None))
    if static or database is None:
        return compare_analyses(judge.analyse(base), judge.analyse(candidate)).updated(unit=UNIT)
    comparison = judge.compare(base, candidate)
    if comparison.verdict == Relation.UNSCORED:
        with suppress(Unavailable):
            if (result := run_on_file(File.at(database), base)).status == "error":
                raise InputError(f"the base fails on the database: {result.detail}")
    return comparison


def _check_on_file(file: File, reference: str, code: str) -> Correctness:
    expected, steps = run_on_file(file, reference), None
    if expected.status == "out_of_steps":  # Some of BIRD's gold queries are slow themselves.
        steps = max(_REFERENCE_STEPS, 2 * expected.steps)
        expected = run_on_file(file, reference, steps)
    if not expected.ok:
        return Correctness(status="unscored", detail=f"the reference gives no answer: {expected.detail}")
    actual = run_on_file(file, code, steps) if steps else run_on_file(file, code)
    return _graded(actual, expected.answer == actual.answer, actual.steps)


def _check_on_generated(family: Generated, reference: str, code: str) -> Correctness:
    result, cost = Correctness(status="unscored", detail="ties leave the reference's answer open on every test"), 0
    with Engine() as engine:
        for size, seed in _TESTS:
            script = family.script(size, seed)
            expected = engine.run(script, reference)
            if not expected.ok:
                return Correctness(status="unscored", detail=f"the reference gives no answer: {expected.detail}")
            actual = engine.run(script, code)
            cost += actual.steps
            if (
                actual.ok
                and differ(expected, actual)
                and has_ties(engine, read_schema(family.schema), script, reference)
            ):
                continue
            result = _graded(actual, not differ(expected, actual), cost)
            if result.status != "passed":
                return result.updated(detail=f"at size {size}, seed {seed}: {result.detail}")
    return result


def _graded(actual: QueryResult, right: bool, cost: int) -> Correctness:
    if actual.ok and right:
        return Correctness(status="passed", cost=cost)
    if actual.ok:
        return Correctness(status="failed", detail=f"wrong answer {actual.preview}")
    if actual.status == "error":
        return Correctness(status="failed", detail=actual.detail)
    return Correctness(status="overran" if actual.status in OVERRUNS else "unscored", detail=actual.detail, cost=cost)
