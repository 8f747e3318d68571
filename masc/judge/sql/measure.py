"""Runs two queries on one family of databases, at sizes chosen to fit a budget of steps."""

from collections.abc import Iterator

from masc.judge.growth import MIN_POINTS, compare_costs
from masc.judge.sql.engine import STEPS, UNIT, Engine, QueryResult, Unavailable
from masc.judge.sql.families import RowFamily
from masc.judge.sql.query import Query, Unreadable
from masc.judge.sql.schema import Schema
from masc.judge.verdict import Comparison, Curve, Point, Relation, Witness

NOISE = 200
SIDES = ("base", "candidate")
_BUDGET = 2_000_000  # A query that has taken this many steps has shown its growth.


class Measurement:
    def __init__(self, engine: Engine, schema: Schema, family: RowFamily, queries: tuple[str, str]) -> None:
        self.engine, self.schema, self.family, self.queries = engine, schema, family, queries
        self.results: dict[int, list[QueryResult]] = {}
        self.failure: tuple[int, list[QueryResult]] | None = None
        self._climb()

    def run(self, size: int, seed: int = 0) -> list[QueryResult]:
        script = self.family.script(size, seed)
        # The smallest databases get fewer steps, so that an endless query is given up quickly.
        steps = STEPS if size > self.family.unit else _BUDGET
        return [self.engine.run(script, sql, steps) for sql in self.queries]

    def growth(self) -> Comparison:
        """The verdict on cost alone."""
        if len(self.results) <= MIN_POINTS:
            return self._stopped()
        sizes = [0, *sorted(self.results)[1:][-self.family.fitted :]]
        costs = [{size: self.results[size][side].steps for size in sizes} for side in (0, 1)]
        comparison, top = compare_costs(costs[0], costs[1], NOISE, UNIT), max(self.results)
        curves = {}
        for side, curve in enumerate((comparison.base, comparison.candidate)):
            assert curve is not None
            if self.failure and not explains(curve, self.failure[0], self.failure[1][side]):
                return self._stopped()
            points = tuple(Point(size=size, cost=pair[side].steps) for size, pair in self.results.items())
            memory = self.results[top][side].peak_memory
            # Two points always lie on an exponential curve, and joins are polynomial.
            curves[SIDES[side]] = curve.updated(points=points, peak_memory=memory, exponential=False)
        return comparison.updated(**curves, witness=self._witness(top, 0))

    def disagreement(self, extra: tuple[tuple[int, int], ...] = ()) -> Comparison | None:
        """The first database on which both answers are well defined and differ. `extra` adds (size, seed) pairs."""
        for size, seed, (base, candidate) in self._answers(extra):
            if base.ok and candidate.status == "error":
                detail = f"the candidate fails at size {size:,}: {candidate.detail}"
            elif base.ok and candidate.ok and differ(base, candidate) and self._well_defined(size, seed):
                detail = f"at size {size:,} {contrast(base, candidate)}"
            else:
                continue
            witness = self._witness(size, seed)
            return Comparison(verdict=Relation.DIFFERENT_OUTPUT, detail=detail, unit=UNIT, witness=witness)
        return None

    def agrees_somewhere(self) -> bool:
        return any(size and not pair[0].blank and not differ(*pair) for size, pair in self.results.items())

    def _climb(self) -> None:
        self.results[0] = self.run(0)
        size = self.family.unit
        while size <= self.family.largest:
            try:
                pair = self.run(size)
            except Unavailable:
                if len(self.results) > MIN_POINTS:
                    return
                raise
            if not all(result.ok for result in pair):
                self.failure = size, pair
                return
            self.results[size] = pair
            steps = max(result.steps for result in pair)
            if len(self.results) > MIN_POINTS and steps > _BUDGET:
                return
            size += self.family.unit if steps > _BUDGET else size

    def _answers(self, extra: tuple[tuple[int, int], ...]) -> Iterator[tuple[int, int, list[QueryResult]]]:
        yield from ((size, 0, pair) for size, pair in self.results.items() if size)
        if self.failure:
            yield self.failure[0], 0, self.failure[1]
        yield from ((size, seed, self.run(size, seed)) for size, seed in extra if size <= max(self.results))

    def _well_defined(self, size: int, seed: int) -> bool:
        script = self.family.script(size, seed)
        try:
            if any(Query(sql, self.schema).hides_ties() for sql in self.queries):
                return False
        except Unreadable:
            return False
        return not any(has_ties(self.engine, self.schema, script, sql) for sql in self.queries)

    def _stopped(self) -> Comparison:
        if self.failure is None:
            return unscored("too few sizes fit the budget")
        size, pair = self.failure
        side, result = next((side, result) for side, result in zip(SIDES, pair, strict=True) if not result.ok)
        return unscored(f"the {side} stopped at size {size:,}, which its growth does not explain: {result.detail}")

    def _witness(self, size: int, seed: int) -> Witness:
        return Witness(family=self.family.name, size=size, seed=seed, input=self.family.script(size, seed))


def differ(first: QueryResult, second: QueryResult) -> bool:
    return first.answer != second.answer and first.rounded_answer != second.rounded_answer


def contrast(base: QueryResult, candidate: QueryResult) -> str:
    first, second = (
        f"{result.distinct_rows:,} distinct rows, starting {result.preview}"
        if result.distinct_rows > 1
        else result.preview
        for result in (base, candidate)
    )
    return f"the base gives {first} and the candidate {second}"


def has_ties(engine: Engine, schema: Schema, script: str, sql: str) -> bool:
    """Whether the answer changes with the order in which rows are visited, or ties are broken."""
    try:
        variants = Query(sql, schema).tie_breaks()
    except Unreadable:
        variants = []
    answer = engine.run(script, sql)
    others = [engine.run(script, sql, reverse=True), *(engine.run(script, variant) for variant in variants)]
    return any(not other.ok or differ(answer, other) for other in others)


def explains(curve: Curve, size: int, result: QueryResult) -> bool:
    """Whether growth leads to the result at `size`. An endless recursion comes from nowhere."""
    if result.status not in ("out_of_steps", "too_large"):
        return result.ok
    top = curve.points[-1]
    return bool(top.cost * (size / top.size) ** curve.exponent > min(result.steps, STEPS) / 30)


def unscored(reason: str) -> Comparison:
    return Comparison(verdict=Relation.UNSCORED, detail=reason, unit=UNIT)
