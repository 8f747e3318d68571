import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from masc.judge.judge import assess
from masc.judge.sql import engine, measure

JOIN = "SELECT c.id, SUM(o.amount) FROM customers c JOIN orders o ON o.customer = c.id GROUP BY c.id"
CORRELATED = "SELECT c.id, (SELECT SUM(amount) FROM orders WHERE customer = c.id) FROM customers c"
COUNTED = "SELECT (SELECT COUNT(*) FROM orders WHERE customer = c.id) FROM customers c"


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(measure, "_BUDGET", 500_000)


def test_a_correlated_subquery_is_slower_and_its_witness_rebuilds(judge_on, shop):
    result = judge_on(shop).compare(JOIN, CORRELATED)
    assert (result.verdict, result.severity, result.evidence) == ("slower", "high", "measured")
    assert result.base.exponent == pytest.approx(1, abs=0.1)
    assert result.candidate.exponent == pytest.approx(2, abs=0.1)
    assert sqlite3.sqlite_version in result.unit
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(result.witness.input)
        ticks = []
        db.set_progress_handler(lambda: ticks.append(1), 1000)
        db.execute(CORRELATED).fetchall()
        assert len(ticks) * 1000 == pytest.approx(result.candidate.points[-1].cost, rel=0.01)
        assert db.execute("SELECT 1 FROM sqlite_master WHERE name = 'by_name'").fetchone()


def test_verdicts_repeat_across_threads(judge_on, shop):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: judge_on(shop).compare(CORRELATED, JOIN), range(2))
    assert first == second
    assert first.verdict == "faster"


@pytest.mark.parametrize(
    ("base", "candidate", "verdict"),
    [
        ("SELECT COUNT(*) FROM orders", "SELECT COUNT(id) FROM orders", "same"),
        (JOIN, "SELECT id, total FROM customers JOIN totals ON customer = id", "same"),
        ("SELECT COUNT(*) FROM orders WHERE customer = 7", f"{COUNTED} WHERE name = 'name7'", "same"),
        (
            "SELECT COUNT(*) FROM orders WHERE customer = 300",
            f"{COUNTED} WHERE points = (SELECT MAX(points) FROM customers)",
            "same",
        ),
        (
            "SELECT tier, COUNT(*) FROM customers GROUP BY tier",
            "SELECT id, (SELECT COUNT(*) FROM customers WHERE tier = t.id) FROM tiers t",
            "same",
        ),
        (
            "SELECT COUNT(*) FROM orders JOIN customers c ON c.id = customer WHERE tier = 1 GROUP BY c.id",
            f"{COUNTED} JOIN tiers t ON t.id = c.tier WHERE label = 'gold'",
            "slower",
        ),
        (
            "SELECT id FROM customers WHERE name = 'name290'",
            "SELECT id FROM customers WHERE lower(name) = 'name290'",
            "slower",
        ),
        (JOIN, f"{JOIN} LIMIT 299", "different_output"),
        (JOIN, "SELECT nothing FROM customers", "different_output"),
        ("SELECT nothing FROM customers", JOIN, "unscored"),
        (JOIN, f"{JOIN} ORDER BY random()", "unscored"),
    ],
)
def test_verdicts(judge_on, shop, base, candidate, verdict):
    assert judge_on(shop).compare(base, candidate).verdict == verdict


def test_ties_on_a_sample_are_no_wrong_answer(judge_on, shop):
    top = "SELECT tier FROM customers WHERE id < 299 GROUP BY tier ORDER BY COUNT(*) DESC, tier LIMIT 1"
    result = judge_on(shop).compare(top, top.replace(", tier LIMIT", ", tier DESC LIMIT"))
    assert result.verdict == "same"


def test_an_overrun_is_slower_only_if_growth_explains_it(judge_on, shop, monkeypatch):
    monkeypatch.setattr(engine, "STEPS", 2_000_000)
    base = "SELECT COUNT(*) FROM customers"
    judge = judge_on(shop, base)
    cubic = "SELECT COUNT(DISTINCT a.id) FROM customers a, customers b, customers c"
    assert judge.check(cubic).status == "overran"
    assert assess(judge, base, cubic).severity == "critical"
    assert assess(judge, base, cubic.replace("DISTINCT ", "")).verdict == "unscored"
    endless = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT COUNT(*) FROM r, customers"
    assert assess(judge, base, endless).verdict == "unscored"


def test_a_tiny_database_with_awkward_tables_scales(judge_on, make_database):
    path = make_database(
        """
        CREATE TABLE "Odd ""Teams" (Code TEXT PRIMARY KEY CHECK (length(Code) = 1), note NOT NULL) WITHOUT ROWID;
        CREATE TABLE wins (Code TEXT REFERENCES gone (x), day TEXT, twice AS (day || day), UNIQUE (Code, day));
        CREATE UNIQUE INDEX folded ON "Odd ""Teams" (lower(note));
        INSERT INTO "Odd ""Teams" VALUES ('a', 'it''s'), ('b', CAST(x'ff' AS TEXT)), ('c', 1.5);
        INSERT INTO wins VALUES ('a', '2020-01-01'), ('a', '2020-01-02'), ('b', '2020-01-01'), ('c', NULL);
        ANALYZE;
        DELETE FROM sqlite_stat1 WHERE tbl != 'wins';
        """
    )
    result = judge_on(path).compare(
        'SELECT code, COUNT(*) FROM "odd ""teams" JOIN wins USING (code) GROUP BY code',
        'SELECT code, (SELECT COUNT(*) FROM wins w WHERE +w.code = t.code) FROM "odd ""teams" t',
    )
    assert result.verdict == "slower", result.detail


def test_a_filter_on_a_rare_label_still_grows(judge_on, make_database):
    path = make_database(
        "CREATE TABLE users (id INTEGER PRIMARY KEY, city TEXT); CREATE TABLE posts (owner INTEGER)",
        users=[(i, f"city{i // 10}") for i in range(3000)],
        posts=[(i // 2,) for i in range(6000)],
    )
    result = judge_on(path).compare(
        "SELECT COUNT(*) FROM posts WHERE owner IN (SELECT id FROM users WHERE city = 'city299')",
        "SELECT SUM((SELECT COUNT(*) FROM posts WHERE owner = id)) FROM users WHERE city = 'city299'",
    )
    assert (result.verdict, result.witness.family) == ("slower", "larger groups")


@pytest.mark.parametrize(
    ("index", "severity", "verdict"), [("", "high", "slower"), ("CREATE INDEX i ON posts (owner)", "none", "same")]
)
def test_an_early_exit_neither_inflates_nor_invents_a_gap(judge_on, make_database, index, severity, verdict):
    path = make_database(
        f"CREATE TABLE users (id INTEGER PRIMARY KEY); CREATE TABLE posts (owner INTEGER); {index}",
        users=[(i,) for i in range(50)],
        posts=[(i % 50,) for i in range(600)],
    )
    result = judge_on(path).compare(
        "SELECT id FROM users WHERE id IN (SELECT owner + 0 FROM posts)",
        "SELECT id FROM users WHERE (SELECT 1 FROM posts WHERE owner = id LIMIT 1)",
    )
    assert (result.verdict, result.severity) == (verdict, severity)


def test_without_rows_or_a_database_the_verdict_is_static(judge_on, make_database):
    empty = make_database("CREATE TABLE customers (id INTEGER PRIMARY KEY); CREATE TABLE orders (customer, amount)")
    for database in (None, empty):
        result = judge_on(database).compare(JOIN, CORRELATED)
        assert (result.verdict, result.evidence) == ("slower", "static")
