"""`masc compare --db`."""

import sqlite3
from contextlib import closing

import pytest

RANKED = "SELECT id, RANK() OVER (ORDER BY seconds) FROM runners"
COUNTED = "SELECT id, 1 + (SELECT COUNT(*) FROM runners b WHERE b.seconds < a.seconds) FROM runners a"


@pytest.fixture
def compare(masc, tmp_path):
    database = tmp_path / "race #1.db"
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TABLE runners (id INTEGER PRIMARY KEY, bib INTEGER UNIQUE, seconds INTEGER)")
        connection.executemany("INSERT INTO runners VALUES (?, ?, ?)", [(i, i, i * 37 % 301) for i in range(300)])

    def run(base, candidate, *options):
        paths = tmp_path / "a.sql", tmp_path / "b.sql"
        for path, sql in zip(paths, (base, candidate), strict=True):
            path.write_text(sql)
        return masc("compare", *paths, "--db", database, "--json", *options)

    return run


def test_a_correlated_subquery_is_measured_as_slower(compare):
    result = compare(RANKED, COUNTED)
    assert (result.code, result.json["verdict"], result.json["evidence"]) == (0, "slower", "measured")


def test_a_static_comparison_uses_the_files_indexes(compare):
    found = compare("SELECT id FROM runners WHERE bib = 7", "SELECT id FROM runners WHERE bib + 0 = 7", "--static").json
    assert (found["verdict"], found["evidence"]) == ("slower", "static")


def test_answers_that_start_alike_are_told_apart_by_their_rows(compare):
    found = compare("SELECT id FROM runners", "SELECT id FROM runners WHERE id < 299").json
    assert found["verdict"] == "different_output"
    assert "300 distinct rows" in found["detail"] and "299 distinct rows" in found["detail"]


@pytest.mark.parametrize(
    ("base", "candidate", "message"),
    [("SELECT age FROM runners", RANKED, "no such column: age"), (RANKED, "\n", "the candidate is empty")],
)
def test_bad_input_exits_with_two(compare, base, candidate, message):
    result = compare(base, candidate)
    assert result.code == 2 and message in result.err
