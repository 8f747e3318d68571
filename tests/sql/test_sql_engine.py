import pytest

from masc.errors import InputError
from masc.judge.sql import engine as limits
from masc.judge.sql.engine import Engine, File, Unavailable

ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT COUNT(*) FROM r"


@pytest.fixture(scope="module")
def engine():
    with Engine() as engine:
        yield engine


def test_nothing_changes_and_no_file_appears(engine, shop):
    before = shop.read_bytes()
    for sql in (
        "DELETE FROM orders",
        "WITH x AS (SELECT 1) DELETE FROM orders",
        "CREATE INDEX again ON orders (customer)",
        "SELECT 1; DROP TABLE orders",
        f"ATTACH '{shop.parent}/new.db' AS new",
        f"VACUUM INTO '{shop.parent}/copy.db'",
        "PRAGMA query_only = OFF",
        "SELECT load_extension('none')",
        "",
    ):
        assert engine.run(File.at(shop), sql).status == "error", sql
    assert engine.run(File.at(shop), "SELECT COUNT(*) FROM orders").preview == "(900,)"
    assert shop.read_bytes() == before
    assert list(shop.parent.iterdir()) == [shop]


def test_a_schema_cannot_write_files_or_add_triggers(engine, tmp_path):
    for script in (
        f"ATTACH '{tmp_path}/new.db' AS new; CREATE TABLE new.t (x)",
        f"VACUUM INTO '{tmp_path}/copy.db'",
        "PRAGMA writable_schema = ON",
        "CREATE TABLE t (x); CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END",
    ):
        with pytest.raises(Unavailable):
            engine.run(script, "SELECT 1")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("sql", "preview"),
    [
        ("-- why; not\n/* this */ SELECT 'a;--b'; -- done\n", "('a;--b',)"),
        ("SELECT SUM(value) FROM json_each('[1, 2]')", "(3,)"),
        ("SELECT date('2020-02-28', '+2 days')", "('2020-03-01',)"),
        ("SELECT CAST(x'ff' AS TEXT), x'00'", r"('\udcff', b'\x00')"),
    ],
)
def test_queries_run_as_written(engine, shop, sql, preview):
    assert engine.run(File.at(shop), sql).preview == preview


@pytest.mark.parametrize(
    ("sql", "status"),
    [
        (ENDLESS, "out_of_steps"),
        ("SELECT length(zeroblob(100000000))", "too_large"),
        ("SELECT id FROM orders ORDER BY random()", "unrepeatable"),
        ("SELECT strftime('%Y', 'NOW')", "unrepeatable"),
        ("SELECT CURRENT_DATE", "unrepeatable"),
        ("SELECT 1" + " " * 60_000, "refused"),
    ],
    ids=lambda value: value[:30],
)
def test_limits(engine, shop, sql, status):
    assert engine.run(File.at(shop), sql, steps=100_000).status == status


def test_one_long_function_call_is_killed_and_the_engine_recovers(engine, shop, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS", 0.2)
    sql = "SELECT instr(hex(zeroblob(4000000)), hex(zeroblob(2000000)) || '1')"
    assert engine.run(File.at(shop), sql).status == "timeout"
    assert engine.run(File.at(shop), "SELECT 1").ok


def test_a_bad_file_is_named(judge_on, tmp_path):
    (tmp_path / "notes.db").write_text("not a database " * 20)
    for name in ("notes.db", "missing.db"):
        with pytest.raises(InputError, match=name):
            judge_on(tmp_path / name).compare("SELECT 1", "SELECT 1")
    assert not (tmp_path / "missing.db").exists()


@pytest.mark.parametrize(
    ("sql", "status"),
    [
        ("SELECT tier * 1.0, tier + 1 FROM customers ORDER BY 1 DESC", "passed"),
        ("SELECT id + 1, id FROM tiers", "failed"),
        ("SELECT CAST(id AS TEXT), id + 1 FROM tiers", "failed"),
        ("SELECT id, id + 1 FROM tiers LIMIT 2", "failed"),
        ("SELECT missing FROM tiers", "failed"),
        ("SELECT id, id + 1 FROM tiers ORDER BY random()", "unscored"),
    ],
)
def test_execution_accuracy_compares_sets_of_rows(judge_on, shop, sql, status):
    assert judge_on(shop, "SELECT id, id + 1 FROM tiers").check(sql).status == status


def test_a_broken_reference_fails_nobody(judge_on, shop):
    assert judge_on(shop, "SELECT missing FROM tiers").check("SELECT 1").status == "unscored"
