"""Compares two queries on a given file: answers on the file itself, growth on copies of a sample of it."""

from collections.abc import Iterator
from functools import lru_cache
from operator import or_

from masc.judge.growth import SLOWER_GAP
from masc.judge.sql.engine import UNIT, Engine, File, QueryResult
from masc.judge.sql.families import Replicas
from masc.judge.sql.layout import MANY, Layout, layouts
from masc.judge.sql.measure import NOISE, SIDES, Measurement, contrast, differ, explains, unscored
from masc.judge.sql.query import ColumnUsage, Query, Unreadable
from masc.judge.sql.sample import RowSampler
from masc.judge.sql.schema import Column, Schema, read_schema
from masc.judge.verdict import Comparison, Relation, Severity

OVERRUNS = ("out_of_steps", "too_large")
_SAMPLE_ROWS = (1500, 400, 100, 25, 6)
_SAMPLE_STEPS = 150_000  # Leaves room for eight copies under a quadratic query.
_REAL_RATIO = 1.5
_MISSED_RATIO = 10
_PRECEDENCE = [Relation.UNSCORED, Relation.SAME, Relation.FASTER, Relation.SLOWER]


@lru_cache(maxsize=512)
def run_on_file(file: File, sql: str, steps: int | None = None) -> QueryResult:
    with Engine() as engine:
        return engine.run(file, sql, steps)


def compare_on_file(file: File, queries: tuple[str, str]) -> Comparison | None:
    """None if the queries agree, and read no table that can grow."""
    real = [run_on_file(file, sql) for sql in queries]
    if verdict := _by_answers(*real):
        return verdict
    with Engine() as engine:
        schema = read_schema(file)
        results = [
            _checked(Measurement(engine, schema, family, queries), family.layout, real)
            for family in _families(engine, file, schema, queries)
        ]
    # Larger groups are there to show nested scans. Below that, they reward a query for reading a fixed table.
    results[1:] = [result for result in results[1:] if _is_superlinear(result)]
    if not results and not all(result.ok for result in real):
        return unscored(real[0].detail or real[1].detail)
    return max(results, key=lambda result: (_PRECEDENCE.index(result.verdict), abs(result.gap or 0)), default=None)


def _is_superlinear(comparison: Comparison) -> bool:
    return any(curve and curve.exponent >= 1 + SLOWER_GAP for curve in (comparison.base, comparison.candidate))


def _by_answers(base: QueryResult, candidate: QueryResult) -> Comparison | None:
    if base.status not in ("ok", *OVERRUNS):
        return unscored(f"the base gives no answer: {base.detail}")
    if candidate.status == "error":
        detail = f"the candidate fails: {candidate.detail}"
    elif candidate.status not in ("ok", *OVERRUNS):
        return unscored(f"the candidate gives no answer: {candidate.detail}")
    elif base.ok and candidate.ok and differ(base, candidate):
        detail = f"on the database {contrast(base, candidate)}"
    else:
        return None
    return Comparison(verdict=Relation.DIFFERENT_OUTPUT, detail=detail, unit=UNIT)


def _families(engine: Engine, file: File, schema: Schema, queries: tuple[str, str]) -> Iterator[Replicas]:
    plans = [engine.explain(file, sql) for sql in queries]
    tables = {table for plan in plans for table in plan.tables} & schema.tables.keys()
    if not tables:
        return
    usage = ColumnUsage(*map(or_, _usage(queries[0], schema), _usage(queries[1], schema)))
    choices = layouts(engine, file, schema, tables, usage)
    read = {Column(*column) for plan in plans for column in plan.columns}
    sampler = RowSampler(engine, file, schema, choices[0].rows, read, usage)
    for limit in _SAMPLE_ROWS:
        samples = sampler.take(limit)
        families = [Replicas(schema, layout, samples, usage.ranked) for layout in choices]
        script = families[0].script(families[0].unit)
        if all(engine.run(script, sql, _SAMPLE_STEPS).ok for sql in queries):
            break
    yield from (family for family in families if family.unit)


def _usage(sql: str, schema: Schema) -> ColumnUsage:
    try:
        return Query(sql, schema).usage()
    except (Unreadable, RecursionError):
        return ColumnUsage()


def _checked(measurement: Measurement, layout: Layout, real: list[QueryResult]) -> Comparison:
    """Hold growth on the copies against what happened on the file itself."""
    comparison = measurement.growth()
    if comparison.base is None or comparison.candidate is None:
        return comparison
    disagreement = measurement.disagreement()
    size = sum(rows for table, rows in layout.rows.items() if table not in layout.fixed)
    for side, curve, result in zip(SIDES, (comparison.base, comparison.candidate), real, strict=True):
        if not explains(curve, size, result):
            return unscored(f"the {side} stopped on the database, which its growth does not explain: {result.detail}")
        if not result.ok and (disagreement or not measurement.agrees_somewhere()):
            return unscored(f"the {side} stopped on the database, and smaller ones do not show that the answers agree")
    costs = [f"{'' if result.ok else 'over '}{result.steps:,}" for result in real]
    notes = [comparison.detail, f"on the database itself they cost {costs[0]} and {costs[1]}"]
    if disagreement:
        # A sample can break a rule that the real data keeps, such as that every customer has an order.
        notes.append(f"they agree there, but not on a sample of it: {disagreement.detail}")
    ratio = (real[1].steps + NOISE) / (real[0].steps + NOISE)
    sampled = (comparison.candidate.points[-1].cost + NOISE) / (comparison.base.points[-1].cost + NOISE)
    telling = max(layout.rows.values()) >= MANY and any(result.ok for result in real)
    if comparison.verdict == Relation.SAME:
        if max(ratio, 1 / ratio) > _MISSED_RATIO * max(sampled, 1 / sampled):
            return unscored(f"a sample does not reproduce the difference: {'; '.join(notes)}")
    elif telling and (ratio if comparison.verdict == Relation.SLOWER else 1 / ratio) < _REAL_RATIO:
        # Copies exaggerate: the one row that a filter picks may have been given company.
        notes.append("that is too close for the gap between the exponents to count")
        comparison = comparison.updated(verdict=Relation.SAME, severity=Severity.NONE, gap=0.0)
    return comparison.updated(detail="; ".join(notes))
