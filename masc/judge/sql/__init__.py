"""The judge of SQL queries: execution accuracy, growth in SQLite steps, and the query plan."""

from masc.judge.sql.judge import SqlJudge, compare_queries

__all__ = ["SqlJudge", "compare_queries"]
