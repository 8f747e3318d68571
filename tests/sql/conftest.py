import random
import sqlite3
from contextlib import closing

import pytest

from masc.languages import judge_for
from masc.task import Task


@pytest.fixture(scope="session")
def make_database(tmp_path_factory):
    def make(script, **tables):
        path = tmp_path_factory.mktemp("odd #name?") / "data.sqlite"
        with closing(sqlite3.connect(path)) as db:
            db.executescript(script)
            for name, rows in tables.items():
                db.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", rows)
            db.commit()
        return path

    return make


@pytest.fixture(scope="session")
def shop(make_database):
    """Every customer has an order, one has the most points, and the key from orders to customers is undeclared."""
    rng = random.Random(0)
    points = [*(rng.randint(1, 50) for _ in range(299)), 99]
    return make_database(
        """
        PRAGMA journal_mode = WAL;
        CREATE TABLE tiers (id INTEGER PRIMARY KEY, label TEXT UNIQUE);
        CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, tier INTEGER REFERENCES tiers, points INTEGER);
        CREATE INDEX by_name ON customers (name);
        CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, amount REAL);
        CREATE VIEW totals AS SELECT customer, SUM(amount) AS total FROM orders GROUP BY customer;
        """,
        tiers=[(1, "gold"), (2, "silver"), (3, "bronze")],
        customers=[(i + 1, f"name{i + 1}", i % 3 + 1, points[i]) for i in range(300)],
        orders=[(i + 1, i % 300 + 1, rng.randint(1, 9999) / 100) for i in range(900)],
    )


@pytest.fixture(scope="session")
def judge_on():
    def make(database, *references):
        path = database and str(database)
        return judge_for(Task(id="test", statement="", language="sql", database=path, references=references))

    return make
