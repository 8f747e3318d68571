import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

CASES = [
    ("SELECT 1", "constant", "no table read"),
    ("SELECT name FROM customers WHERE id = 3", "logn", "index lookup"),
    ("SELECT name FROM customers WHERE id + 0 = 3", "linear", "defeated index"),
    ("SELECT MAX(amount) FROM orders", "linear", "table scan"),
    ("SELECT id FROM orders WHERE amount > (SELECT AVG(amount) FROM orders)", "linear", "table scan"),
    ("SELECT id FROM orders, (SELECT AVG(amount) AS a FROM orders) WHERE amount > a", "linear", "table scan"),
    (
        "SELECT " + ", ".join(f"(SELECT {f}(amount) FROM orders)" for f in ("SUM", "AVG", "MIN")),
        "linear",
        "repeated scans",
    ),
    ("SELECT customer, COUNT(*) FROM orders GROUP BY customer", "nlogn", "grouping"),
    ("SELECT SUM(amount) OVER (ORDER BY amount) FROM orders", "nlogn", "window function"),
    ("SELECT (SELECT name FROM customers c WHERE c.id = o.customer) FROM orders o", "nlogn", "indexed join"),
    ("SELECT (SELECT COUNT(*) FROM orders WHERE customer = c.id) FROM customers c", "quadratic", "correlated subquery"),
    ("SELECT COUNT(*) FROM orders a JOIN orders b ON a.amount < b.amount", "quadratic", "nested-loop join"),
    ("SELECT COUNT(*) FROM orders a, orders b, customers", "cubic", "cross join"),
]


@pytest.mark.parametrize(("sql", "complexity", "strategy"), CASES)
def test_classes_with_and_without_the_database(judge_on, shop, sql, complexity, strategy):
    for database in (shop, None):
        analysis = judge_on(database).analyse(sql)
        assert (analysis.complexity, analysis.strategy) == (complexity, strategy)


def test_the_deciding_line_is_the_inner_use_of_a_table(judge_on, shop):
    sql = (
        "-- ranks\nSELECT id\nFROM orders\nWHERE 3 > (\nSELECT COUNT(*)\nFROM orders b WHERE b.amount > orders.amount);"
    )
    analysis = judge_on(shop).analyse(sql)
    assert [evidence.line for evidence in analysis.lines] == [6]
    assert set(analysis.mechanisms) == {"repeated_rescanning", "recomputation"}


def test_an_index_makes_a_correlated_subquery_cheap(judge_on, shop):
    sql = "SELECT (SELECT COUNT(*) FROM customers b WHERE b.name = a.name) FROM customers a"
    assert [judge_on(database).analyse(sql).degree for database in (shop, None)] == [1, 2]


@pytest.mark.parametrize(
    "sql",
    [
        "hello world",
        "SELECT FROM orders",
        "DROP TABLE orders",
        "SELECT 1; SELECT 2",
        "SELECT " + "(" * 5000 + "1" + ")" * 5000,
        "SELECT 1 FROM orders " + "JOIN orders " * 40,
        "SELECT " + "1, " * 100_000 + "1",
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n FROM r",
    ],
    ids=lambda sql: sql[:24],
)
def test_unreadable_queries_are_unknown(judge_on, sql):
    analysis = judge_on(None).analyse(sql)
    assert analysis.complexity == "unknown"
    assert analysis.strategy


@settings(max_examples=15)
@given(st.sampled_from(CASES), st.data())
def test_damaged_queries_never_raise(judge_on, case, data):
    words = case[0].split()
    del words[data.draw(st.integers(0, len(words) - 1))]
    analysis = judge_on(None).analyse("\n".join(words))
    assert all(1 <= evidence.line <= len(words) for evidence in analysis.lines)
    assert (analysis.degree is None) == (analysis.complexity == "unknown")
