"""Reads SQLite's query plan as nested loops, and counts how many of them run over a whole table."""

import re
from collections import Counter
from typing import Literal, NamedTuple

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from masc.judge.sql.layout import Layout
from masc.judge.sql.query import Query, Unreadable, aliases_in, conditions
from masc.judge.sql.schema import Column, folded

_LOOP = re.compile(r"(SCAN|SEARCH) (.+?)(?: USING (.+?))?( VIRTUAL TABLE .*)?(?: LEFT-JOIN| EXISTS)?", re.DOTALL)
_TEMPORARY = re.compile(r"(MATERIALIZE|CO-ROUTINE) (.+)", re.DOTALL)


class Loop(NamedTuple):
    kind: Literal["scan", "range", "lookup", "automatic index", "sort"]
    name: str
    source: exp.Expr | None
    """The table or subquery, in the query's text."""
    degree: int
    """The power of n of the work done, over all the times that the loop runs."""
    repeats: int
    """The power of n of the number of times that it runs."""
    correlated: bool


class QueryPlan:
    def __init__(self, query: Query, steps: list[tuple[int, int, str]], layouts: list[Layout]) -> None:
        self.query, self.steps, self.layouts = query, steps, layouts
        self.loops: list[Loop] = []
        self.temporaries: dict[str, int] = {}
        """The power of n of the rows in each subquery that SQLite stores or streams."""
        self._usage = query.usage()
        self._met: Counter[int] = Counter()
        self._block(0, 0, False)

    def _block(self, parent: int, repeats: int, correlated: bool) -> int:
        """Walk the steps under `parent`, which run n**repeats times. Returns the power of n of the rows of one run."""
        rows = branches = 0
        entered: set[str] = set()
        for number, text in [(number, text) for number, owner, text in self.steps if owner == parent]:
            if text == "RECURSIVE STEP":
                raise Unreadable("the depth of a recursive query depends on the data")
            if "CONSTANT ROW" in text or text.startswith(("RIGHT-JOIN", "BLOOM FILTER")):
                continue
            if loop := _LOOP.fullmatch(text):
                rows = self._loop(loop, rows, repeats, correlated, entered)
            elif temporary := _TEMPORARY.fullmatch(text):
                name, again = folded(temporary[2]), correlated and temporary[1] == "CO-ROUTINE"
                self.temporaries[name] = self._output(name, self._block(number, repeats if again else 0, again))
            elif text.startswith("CORRELATED"):
                self._block(number, repeats + rows, True)
            elif re.match("(SCALAR|LIST) SUBQUERY", text):
                self._block(number, 0, False)
            elif text.startswith("USE TEMP B-TREE"):
                self.loops.append(Loop("sort", text.partition(" FOR ")[2], None, repeats + rows, repeats, correlated))
            elif text == "MULTI-INDEX OR":
                rows += self._block(number, repeats + rows, correlated)
            else:  # One side of a compound query, or one term of an OR.
                branches = max(branches, self._block(number, repeats + rows, correlated))
        return max(rows, branches)

    def _loop(self, step: re.Match[str], rows: int, repeats: int, correlated: bool, entered: set[str]) -> int:
        verb, name, index, virtual = step[1], folded(step[2]), step[3] or "", step[4]
        source = self._source(name, correlated)
        size = 0 if virtual else self._size(name, source)
        earlier = set(entered)
        entered.add(name)

        def add(kind: Literal["scan", "range", "lookup", "automatic index"], degree: int) -> None:
            self.loops.append(Loop(kind, name, source, degree, repeats + rows, correlated))

        if "AUTOMATIC" in index:
            add("automatic index", size)
        keys = re.findall(r"(?:\(| AND )([^<>(]+?)=\?", folded(index).replace(" and ", " AND "))
        # Inside another loop, an index on a constant finds the same share of the table every time.
        share = repeats + rows > 0 and bool(keys) and all(self._is_category(source, key) for key in keys)
        if verb == "SEARCH" and not share and (keys or self._seeks_extreme(index, source)):
            add("lookup", repeats + rows)
            return rows
        add("range" if index.endswith(")") else "scan", repeats + rows + size)
        return rows if self._matched(source, earlier) else rows + size

    def _source(self, name: str, correlated: bool) -> exp.Expr | None:
        """The plan gives only an alias, which a query may use twice: prefer the one in the same kind of place."""

        def unlike(node: exp.Expr) -> tuple[bool, int]:
            scope = self.query.scope(node.parent or node)
            while scope and scope.parent and not scope.is_subquery:
                scope = scope.parent
            return bool(scope and scope.is_correlated_subquery) != correlated, self._met[id(node)]

        named = [node for node in self.query.tree.find_all(exp.Table, exp.Subquery) if node.alias_or_name == name]
        source = min(named, key=unlike, default=None)
        self._met[id(source)] += 1
        return source

    def _size(self, name: str, source: exp.Expr | None) -> int:
        table = source.name if isinstance(source, exp.Table) else name
        if table in self.temporaries:
            return self.temporaries[table]
        return 0 if self.layouts and table in self.layouts[0].fixed else 1

    def _output(self, name: str, rows: int) -> int:
        """The power of n of a subquery's result, given that of the rows which enter it."""
        nodes = self.query.tree.find_all(exp.CTE, exp.Subquery)
        queries = [node.this for node in nodes if node.alias == name]
        if not queries:  # The plan numbers unnamed subqueries in its own way, so any of them may be meant.
            derived = self.query.tree.find_all(exp.Subquery)
            queries = [node.this for node in derived if re.fullmatch(r"_\d+", node.alias)]
            if self.query.tree.find(exp.Window):
                return rows
        return max((_reduced(query, rows) for query in queries), default=rows)

    def _seeks_extreme(self, index: str, source: exp.Expr | None) -> bool:
        """A lone MIN or MAX is shown as a search, whether or not an index serves it."""
        if index:
            return not index.endswith(")")
        select = source.parent_select if source else None
        extreme = select.find(exp.Min, exp.Max) if select else None
        if extreme is None or not isinstance(extreme.this, exp.Column):
            return False
        tables = self.query.schema.tables
        return any(column.name in tables[column.table].indexed for column in self.query.origins(extreme.this))

    def _is_category(self, source: exp.Expr | None, name: str) -> bool:
        """Whether a column is equated with a constant that many rows may hold."""
        if not isinstance(source, exp.Table) or source.name not in self.query.schema.tables:
            return False
        column = Column(source.name, name)
        if (name,) in self.query.schema.tables[source.name].unique or self._is_individual(column):
            return False
        return column in self._usage.pinned and not any(column in join for join in self._usage.joins)

    def _is_individual(self, column: Column) -> bool:
        return bool(self.layouts) and all(layout.shifts(column) for layout in self.layouts)

    def _matched(self, source: exp.Expr | None, earlier: set[str]) -> bool:
        """Whether few rows come out of a scan, because it must equal an earlier row or names an individual."""
        select = source.parent_select if source else None
        if source is None or select is None:
            return False
        for condition in conditions(select):
            if isinstance(condition, exp.EQ):
                for own, other in ((condition.left, condition.right), (condition.right, condition.left)):
                    if aliases_in(own) == {source.alias_or_name} and self._selective(own, other, select, earlier):
                        return True
        return False

    def _selective(self, own: exp.Expr, other: exp.Expr, select: exp.Select, earlier: set[str]) -> bool:
        if self.query.is_constant(other):
            columns = self.query.origins(own)
            return bool(columns) and all(map(self._is_individual, columns))
        scope: Scope | None = self.query.scope(select)
        aliases = aliases_in(other)
        outer = aliases - scope.sources.keys() if scope else set()
        return bool(aliases) and not other.find(exp.Select) and aliases <= earlier | outer


def aggregates(select: exp.Expr) -> bool:
    return any(
        function.parent_select is select and not function.find_ancestor(exp.Window) and not function.expressions
        for projection in select.expressions
        for function in projection.find_all(exp.AggFunc)
    )


def _reduced(query: exp.Expr, rows: int) -> int:
    if query.args.get("limit") or (aggregates(query) and not query.args.get("group")):
        return 0
    if group := query.args.get("group"):
        return min(rows, len(aliases_in(group)) or 1)
    if query.args.get("distinct") and isinstance(query, exp.Select):
        return min(rows, len(set().union(*map(aliases_in, query.selects))) or 1)
    return rows
