"""What the text of a query says about the columns it joins, filters and ranks. Built on sqlglot."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from masc.judge.sql.engine import MAX_QUERY_CHARACTERS
from masc.judge.sql.schema import Column, Schema, quoted

_MAX_NODES = 20_000  # Also stops the parser's backtracking, which is exponential in a chain of bare joins.
_INEQUALITIES = (exp.LT, exp.LTE, exp.GT, exp.GTE)
_BY_POSITION = (exp.RowNumber, exp.Ntile, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)

logging.getLogger("sqlglot").addHandler(logging.NullHandler())  # Or its warnings would print a model's text.


class Unreadable(Exception):
    """sqlglot cannot follow the query. SQLite may still run it."""


class ColumnUsage(NamedTuple):
    """How queries use a database's columns."""

    joins: frozenset[tuple[Column, Column]] = frozenset()
    pinned: frozenset[Column] = frozenset()
    """Equated with a constant."""
    ranked: frozenset[Column] = frozenset()
    """Searched for a least or greatest value."""
    filters: frozenset[tuple[str, str, str]] = frozenset()
    """(table, alias, condition) for the conditions that concern one table alone."""


def parse(sql: str) -> exp.Expr:
    if len(sql) > MAX_QUERY_CHARACTERS:
        raise Unreadable(f"the query is longer than {MAX_QUERY_CHARACTERS:,} characters")
    try:
        parsed = sqlglot.parse(sql, read="sqlite", max_nodes=_MAX_NODES)
    except (SqlglotError, RecursionError) as error:
        raise Unreadable(_reason(error)) from error
    statements = [tree for tree in parsed if tree is not None and not isinstance(tree, exp.Semicolon)]
    if len(statements) != 1:
        raise Unreadable("not a single SQL statement")
    return statements[0]


class Query:
    """A query with every column traced to its table. Without that, independent subqueries would look correlated."""

    def __init__(self, sql: str, schema: Schema) -> None:
        columns: dict[str, object] = {
            quoted(name): dict.fromkeys(map(quoted, table.columns), "unknown") for name, table in schema.tables.items()
        }
        try:
            tree = _with_views(parse(sql), schema)
            self.tree = qualify(
                tree, dialect="sqlite", schema=columns, validate_qualify_columns=False, max_nodes=_MAX_NODES
            )
            self.scopes = {id(scope.expression): scope for scope in traverse_scope(self.tree)}
        except (SqlglotError, RecursionError) as error:
            raise Unreadable(_reason(error)) from error
        self.schema = schema
        self._origins: dict[int, frozenset[Column]] = {}

    def scope(self, node: exp.Expr) -> Scope | None:
        while id(node) not in self.scopes and node.parent:
            node = node.parent
        return self.scopes.get(id(node))

    def source(self, column: exp.Column) -> exp.Table | Scope | None:
        scope = self.scope(column)
        while scope and column.table not in scope.sources:
            scope = scope.parent
        return scope.sources[column.table] if scope else None

    def origins(self, node: exp.Expr) -> frozenset[Column]:
        """The stored columns whose values pass into an expression, other than through an aggregate."""
        if id(node) not in self._origins:
            self._origins[id(node)] = frozenset()  # A recursive table expression leads back to itself.
            self._origins[id(node)] = frozenset(self._trace(node))
        return self._origins[id(node)]

    def equalities(self) -> Iterator[tuple[exp.Expr, exp.Expr]]:
        for node in self.tree.find_all(exp.EQ, exp.NEQ, exp.Is, exp.NullSafeEQ, exp.In, exp.Like):
            other = node.args.get("query") or node.args.get("expression") or next(iter(node.expressions), None)
            if other is None or isinstance(other, exp.Null) or (isinstance(node, exp.Like) and "%" in other.name):
                continue
            if isinstance(node.this, exp.Tuple):
                parts = other.unnest()
                yield from zip(node.this.expressions, parts.expressions, strict=False)
            else:
                yield node.this, other

    def is_constant(self, node: exp.Expr) -> bool:
        """A name in double quotes that matches no column is a string to SQLite."""
        return not node.find(exp.Select) and not aliases_in(node)

    def usage(self) -> ColumnUsage:
        joins, pinned, ranked = set(), set[Column](), set[Column]()
        for left, right in self.equalities():
            first, second = self.origins(left), self.origins(right)
            if self.is_constant(left) or self.is_constant(right):
                pinned |= first | second if len(first | second) == 1 else set()
            else:
                joins |= {(one, other) for one in first for other in second}
        for node in self.tree.find_all(exp.Min, exp.Max, exp.Ordered, *_INEQUALITIES):
            if not isinstance(node, _INEQUALITIES) or self.origins(node.this) == self.origins(node.expression):
                ranked |= self.origins(node.this)
        return ColumnUsage(frozenset(joins), frozenset(pinned), frozenset(ranked), frozenset(self._filters()))

    def tie_breaks(self) -> list[str]:
        """The query with its ties broken one way, and then the other. Empty if it sorts and limits nothing."""
        variants = []
        for descending in (False, True):
            tree = self.tree.copy()
            for node in list(tree.find_all(exp.Select, exp.SetOperation)):
                if node.args.get("limit") or node.args.get("order"):
                    positions = (exp.Literal.number(number + 1) for number in range(len(node.selects)))
                    keys = [exp.Ordered(this=key, desc=descending, nulls_first=not descending) for key in positions]
                    node.order_by(*keys, copy=False)
            if tree != self.tree:
                variants.append(tree.sql("sqlite"))
        return variants

    def hides_ties(self) -> bool:
        """Whether an arbitrary choice of row could pass unseen by `tie_breaks`."""
        if self.tree.find(*_BY_POSITION, exp.GroupConcat, exp.JSONArrayAgg, exp.WindowSpec):
            return True
        if any(limit.parent is not self.tree for limit in self.tree.find_all(exp.Limit)):
            return True
        # SELECT name, MAX(height) takes the name from any one of the tallest rows.
        return any(
            column.parent_select is select and not column.find_ancestor(exp.AggFunc) and column not in grouped
            for extreme in self.tree.find_all(exp.Min, exp.Max)
            if (select := extreme.parent_select)
            for grouped in [select.args["group"].expressions if select.args.get("group") else []]
            for projection in select.selects
            for column in projection.find_all(exp.Column)
        )

    def _trace(self, node: exp.Expr) -> Iterator[Column]:
        parts: list[exp.Expr]
        match node:
            case exp.AggFunc() | exp.Window() | exp.Predicate():
                parts = []
            case exp.Column() if not node.table:  # ORDER BY names a result column.
                select = node.parent_select
                parts = [part for part in select.selects if part.alias == node.name] if select else []
            case exp.Column():
                source = self.source(node)
                if isinstance(source, exp.Table) and (table := self.schema.tables.get(source.name)):
                    yield from [Column(source.name, node.name)] if node.name in table.columns else []
                parts = list(_projections(source.expression, node.name)) if isinstance(source, Scope) else []
            case exp.Select():
                parts = node.selects[:1]
            case _:
                parts = list(node.iter_expressions())
        for part in parts:
            yield from self.origins(part)

    def _filters(self) -> Iterator[tuple[str, str, str]]:
        for select in self.tree.find_all(exp.Select):
            by_table: dict[tuple[str, str], list[str]] = {}
            for condition in conditions(select):
                columns = [column for column in condition.find_all(exp.Column) if column.table]
                if len({column.table for column in columns}) == 1 and not condition.find(exp.Select):
                    source = self.source(columns[0])
                    if isinstance(source, exp.Table):
                        text = condition.sql("sqlite", comments=False)
                        by_table.setdefault((source.name, source.alias), []).append(f"({text})")
            yield from ((table, alias, " AND ".join(texts)) for (table, alias), texts in by_table.items())


def aliases_in(node: exp.Expr) -> set[str]:
    return {column.table for column in node.find_all(exp.Column) if column.table}


def conditions(select: exp.Expr) -> Iterator[exp.Expr]:
    """The terms of a SELECT's WHERE and ON clauses that must all hold."""
    where = select.args.get("where")
    pending = [join.args.get("on") for join in select.args.get("joins") or []] + [where and where.this]
    while pending:
        if (term := pending.pop()) is not None:
            term = term.unnest()
            if isinstance(term, exp.And):
                pending += [term.this, term.expression]
            else:
                yield term


def _projections(query: exp.Expr, name: str) -> Iterator[exp.Expr]:
    """The expressions behind a subquery's column, one from each side of a UNION."""
    if isinstance(query, exp.Query) and name in query.named_selects:
        position, pending = query.named_selects.index(name), [query.unnest()]
        while pending:
            branch = pending.pop()
            if isinstance(branch, exp.SetOperation):
                pending += [branch.this, branch.expression]
            elif isinstance(branch, exp.Select):
                yield from branch.selects[position : position + 1]


def _with_views(tree: exp.Expr, schema: Schema) -> exp.Expr:
    """Write out each view in place. Its lines count as the line that names it."""
    pending, budget = list(tree.find_all(exp.Table)), 100
    shadowed = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    while pending:
        table = pending.pop()
        if table.name.lower() in schema.views.keys() - shadowed:
            view = parse(schema.views[table.name.lower()])
            if not isinstance(view.expression, exp.Query) or not (budget := budget - 1):
                raise Unreadable(f"the view {table.name} cannot be followed")
            for name in view.find_all(exp.Identifier):
                name.meta["line"] = table.this.meta.get("line")
            alias = exp.TableAlias(this=exp.to_identifier(table.alias_or_name), columns=view.this.expressions)
            table.replace(exp.Subquery(this=view.expression, alias=alias))
            pending += view.expression.find_all(exp.Table)
    return tree


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the query is nested too deeply"
    return f"the query cannot be parsed: {str(error).splitlines()[0][:120]}"
