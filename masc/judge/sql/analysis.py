"""Static analysis of SQL: a class from the query plan, and from the text the reasons and their lines."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from masc.behaviours import Behaviour
from masc.judge.sql.assumed import assumed_schema
from masc.judge.sql.engine import Database, Engine, File, Unavailable
from masc.judge.sql.layout import layouts
from masc.judge.sql.plan import Loop, QueryPlan, aggregates
from masc.judge.sql.query import Query, Unreadable, aliases_in, conditions
from masc.judge.sql.schema import read_schema
from masc.judge.verdict import Analysis, Complexity, Evidence

_BY_DEGREE = (Complexity.CONSTANT, Complexity.LINEAR, Complexity.QUADRATIC, Complexity.CUBIC)
_COMPARISONS = (exp.EQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Between)
_MANY_SCANS = 3


class _Finding(NamedTuple):
    strategy: str
    node: exp.Expr | None
    reason: str
    mechanisms: tuple[Behaviour, ...] = ()


def analyse(sql: str, database: Database | None) -> Analysis:
    """Class a query as every table grows to n rows, without running it."""
    try:
        plan = _plan(sql, database or assumed_schema(sql))
        degree = max((loop.degree for loop in plan.loops), default=0)
        findings = [*_nested(plan, degree), *_defeated_indexes(plan), *_repeated_scans(plan), *_plain(plan, degree)]
    except (Unreadable, Unavailable) as reason:
        return Analysis(complexity=Complexity.UNKNOWN, strategy=str(reason))
    except RecursionError:
        return Analysis(complexity=Complexity.UNKNOWN, strategy="the query is nested too deeply")
    lines = dict.fromkeys(Evidence(line=_line(finding.node), reason=finding.reason) for finding in findings)
    tree = plan.query.tree
    return Analysis(
        complexity=_complexity(plan, degree),
        degree=degree,
        strategy=findings[0].strategy if findings else "no table read",
        mechanisms=tuple(dict.fromkeys(mechanism for finding in findings for mechanism in finding.mechanisms)),
        lines=tuple(sorted(lines, key=lambda evidence: evidence.line)),
        metrics={
            "selects": len(list(tree.find_all(exp.Select))),
            "joins": len(list(tree.find_all(exp.Join))),
            "scans": sum(loop.kind == "scan" for loop in plan.loops),
        },
    )


def _plan(sql: str, database: Database) -> QueryPlan:
    schema = read_schema(database)
    with Engine() as engine:
        explained = engine.explain(database, sql)
        if not explained.ok:
            raise Unreadable(explained.detail)
        query = Query(sql, schema)
        tables = schema.tables.keys() & explained.tables
        growth = layouts(engine, database, schema, tables, query.usage()) if isinstance(database, File) else []
    return QueryPlan(query, [(number, parent, text) for number, parent, text in explained.rows], growth)


def _complexity(plan: QueryPlan, degree: int) -> Complexity:
    kinds = {loop.kind for loop in plan.loops if loop.degree == degree}
    if degree == 0 and "lookup" in kinds:
        return Complexity.LOGN
    if degree == 1 and kinds & {"lookup", "automatic index", "sort"}:
        return Complexity.NLOGN
    return _BY_DEGREE[degree] if degree < len(_BY_DEGREE) else Complexity.POLYNOMIAL


def _nested(plan: QueryPlan, degree: int) -> Iterator[_Finding]:
    """Whole tables that are read again for each row of another, the costliest first."""
    for loop in sorted(plan.loops, key=lambda loop: -loop.degree):
        if loop.kind not in ("scan", "range") or not 0 < loop.repeats < loop.degree:
            continue
        select = loop.source.parent_select if loop.source else None
        terms = [term for term in conditions(select) if _relates(term, loop.name)] if select else []
        keyed = any(isinstance(term, exp.EQ) for term in terms)
        if loop.correlated:
            mechanisms = [Behaviour("repeated_rescanning")]
            if select and aggregates(select):
                mechanisms.append(Behaviour("recomputation"))
            if keyed:
                mechanisms.append(Behaviour("anti_reuse"))
            reason = f"a correlated subquery reads {_name(loop)} again for each outer row"
            yield _Finding("correlated subquery", loop.source, reason, tuple(mechanisms))
        else:
            strategy = "nested-loop join" if terms else "cross join"
            reason = f"every row of {_name(loop)} is paired with every row joined before it"
            extra = (Behaviour("repeated_rescanning"),) if keyed else ()
            yield _Finding(strategy, loop.source, reason, (Behaviour("exhaustive_enumeration"), *extra))
    for loop in plan.loops:
        if loop.kind == "sort" and loop.degree - loop.repeats >= 2 and loop.degree == degree:
            reason = f"all the pairs are stored for {loop.name}"
            yield _Finding("cross join", plan.query.tree.find(exp.Join), reason, (Behaviour("state_expansion"),))


def _defeated_indexes(plan: QueryPlan) -> Iterator[_Finding]:
    for loop in plan.loops:
        select = loop.source.parent_select if loop.source else None
        if loop.kind != "scan" or loop.degree == loop.repeats or select is None:
            continue
        for term in conditions(select):
            for side in (term.this, term.expression) if isinstance(term, _COMPARISONS) else ():
                columns = list(side.find_all(exp.Column)) if side and not side.find(exp.Select) else []
                if len(columns) != 1 or columns[0].table != loop.name or side.unnest() is columns[0]:
                    continue
                for table, name in sorted(plan.query.origins(columns[0])):
                    if name in plan.query.schema.tables[table].indexed:
                        reason = f"an expression around {table}.{name} keeps its index from being used"
                        yield _Finding("defeated index", term, reason, (Behaviour("anti_reuse"),))


def _repeated_scans(plan: QueryPlan) -> Iterator[_Finding]:
    scans = [loop for loop in plan.loops if loop.kind == "scan" and not loop.repeats and loop.degree]
    for table in plan.query.schema.tables:
        same = [loop for loop in scans if _name(loop) == table]
        if len(same) >= _MANY_SCANS:
            for loop in same:
                reason = f"one of {len(same)} separate scans of {table}"
                yield _Finding("repeated scans", loop.source, reason, (Behaviour("repeated_rescanning"),))


def _plain(plan: QueryPlan, degree: int) -> Iterator[_Finding]:
    """What decides the class of a query with no nested scan."""
    deciding = [loop for loop in plan.loops if loop.degree == degree and loop.source]
    if degree > 1 or not deciding:
        return
    sorts = {loop.name for loop in plan.loops if loop.kind == "sort"}
    features = {
        "window function": plan.query.tree.find(exp.Window),
        "grouping": "GROUP BY" in sorts,
        "indexed join": any(loop.kind == "lookup" and loop.repeats for loop in plan.loops),
        "sorting": sorts,
        "index lookup": all(loop.kind == "lookup" for loop in deciding),
        "table scan": True,
    }
    strategy = next(name for name, present in features.items() if present)
    verbs = {"scan": "a scan of", "range": "a range of", "lookup": "an index lookup in"}
    for loop in deciding:
        yield _Finding(strategy, loop.source, f"{verbs.get(loop.kind, 'a temporary index on')} {_name(loop)}")


def _relates(term: exp.Expr, alias: str) -> bool:
    aliases = aliases_in(term)
    return alias in aliases and len(aliases) > 1


def _name(loop: Loop) -> str:
    return loop.source.name if isinstance(loop.source, exp.Table) else loop.name


def _line(node: exp.Expr | None) -> int:
    return min((line for part in node.walk() if (line := part.meta.get("line"))), default=1) if node else 1
