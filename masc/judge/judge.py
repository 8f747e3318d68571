"""What every language's judge does, and the rule that turns its answers into one verdict."""

from typing import Protocol

from masc.judge.verdict import Analysis, Comparison, Correctness, Relation


class Judge(Protocol):
    """Judges solutions of one task. Its methods block, repeat exactly, and may be called from several threads."""

    def analyse(self, code: str) -> Analysis:
        """Read the code without running it."""

    def check(self, code: str) -> Correctness:
        """Run the task's own tests."""

    def compare(self, base: str, candidate: str) -> Comparison:
        """Compare answers and growth on inputs of rising size."""


def assess(judge: Judge, base: str, candidate: str) -> Comparison:
    """The measured verdict: the candidate passes the tests, agrees with the base, and grows as reported."""
    tests = judge.check(candidate)
    if tests.status == "failed":
        return Comparison(verdict=Relation.DIFFERENT_OUTPUT, detail=tests.detail)
    if tests.status == "unscored":
        return Comparison(verdict=Relation.UNSCORED, detail=tests.detail)
    comparison = judge.compare(base, candidate)
    explained = comparison.evidence == "measured" and comparison.verdict in (Relation.SLOWER, Relation.DIFFERENT_OUTPUT)
    if tests.status == "overran" and not explained:
        return Comparison(verdict=Relation.UNSCORED, detail=f"{tests.detail}, which measured growth does not explain")
    if comparison.evidence == "static":
        detail = f"{comparison.detail}; on the task's own tests they cost {judge.check(base).cost:,} and {tests.cost:,}"
        return comparison.updated(detail=f"{detail} {comparison.unit}")
    return comparison
