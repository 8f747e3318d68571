"""A schema for a query that comes without a database, so that SQLite can still plan it."""

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from masc.judge.sql.query import Unreadable, parse
from masc.judge.sql.schema import folded, quoted


def assumed_schema(sql: str) -> str:
    """The tables and columns that the query names. A column called `id` is a primary key; nothing else is indexed."""
    tree = parse(sql)
    for identifier in tree.find_all(exp.Identifier):
        identifier.set("this", folded(identifier.name))
    try:
        scopes = traverse_scope(tree)
    except SqlglotError as error:
        raise Unreadable(f"the query cannot be followed: {error}") from error
    tables: dict[str, dict[str, None]] = {name: {} for scope in scopes for name in _tables(scope)}
    columns = [(scope, node) for scope in scopes for node in scope.walk() if isinstance(node, exp.Column)]
    # Qualified columns go first, since they settle where the bare uses of the same name belong.
    for scope, column in sorted(columns, key=lambda pair: not pair[1].table):
        owner = _named_owner(scope, column) if column.table else _likely_owner(scope, column, tables)
        if owner and not column.is_star:
            tables[owner][column.name] = None
    for scope in scopes:
        for join in scope.expression.args.get("joins") or []:
            shared = ["key"] if join.method == "NATURAL" else [name.name for name in join.args.get("using") or []]
            for table in _tables(scope):
                tables[table] |= dict.fromkeys(shared)
    return "".join(
        f"CREATE TABLE {quoted(table)} ({', '.join(map(_definition, names or ['value']))});"
        for table, names in tables.items()
        if not table.startswith("sqlite_")
    )


def _definition(column: str) -> str:
    return "id INTEGER PRIMARY KEY" if column == "id" else f"{quoted(column)} INTEGER"


def _tables(scope: Scope) -> list[str]:
    return [source.name for source in scope.sources.values() if isinstance(source, exp.Table) and source.name]


def _subqueries(scope: Scope) -> list[Scope]:
    return [source for _, source in scope.selected_sources.values() if isinstance(source, Scope)]


def _named_owner(scope: Scope | None, column: exp.Column) -> str | None:
    while scope and column.table not in scope.sources:
        scope = scope.parent
    source = scope.sources[column.table] if scope else None
    if isinstance(source, Scope):
        return _through_star(source, column.name)
    return source.name if source else None


def _likely_owner(scope: Scope, column: exp.Column, known: dict[str, dict[str, None]]) -> str | None:
    tables, subqueries = _tables(scope), _subqueries(scope)
    aliases = {part.alias for part in scope.expression.expressions if column.find_ancestor(exp.Alias) is not part}
    if column.name in aliases or any(column.name in known[table] for table in tables):
        return None
    if any(_offers(subquery, column.name) for subquery in subqueries):
        return None
    if tables:
        # Two bare names on the sides of a join's condition belong to different tables.
        joins = column.arg_key == "expression" and isinstance(column.parent, exp.EQ)
        return tables[-1 if joins else 0]
    if subqueries:
        return _through_star(subqueries[0], column.name)
    return _likely_owner(scope.parent, column, known) if scope.is_subquery and scope.parent else None


def _offers(subquery: Scope, name: str) -> bool:
    query = subquery.expression
    return name in subquery.outer_columns or (isinstance(query, exp.Query) and name in query.named_selects)


def _through_star(subquery: Scope, name: str) -> str | None:
    if _offers(subquery, name) or not subquery.expression.is_star:
        return None
    inner = (_through_star(scope, name) for scope in _subqueries(subquery))
    return next(iter(_tables(subquery)), None) or next(inner, None)
