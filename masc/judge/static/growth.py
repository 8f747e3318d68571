"""The cost algebra. Adding two costs is `max`; nesting them is `*`."""

from __future__ import annotations

from dataclasses import dataclass

from masc.judge.verdict import Complexity


@dataclass(frozen=True, order=True, slots=True)
class Growth:
    """2^(exponentials * n) * n^degree * (log n)^logs, ordered by how fast it grows."""

    exponentials: int = 0
    degree: float = 0
    logs: int = 0

    def __mul__(self, other: Growth) -> Growth:
        return Growth(self.exponentials + other.exponentials, self.degree + other.degree, self.logs + other.logs)

    def __truediv__(self, other: Growth) -> Growth:
        """The quotient, never less than constant."""
        if self <= other:
            return ONE
        degree, logs = max(self.degree - other.degree, 0), max(self.logs - other.logs, 0)
        return Growth(self.exponentials - other.exponentials, degree, logs)

    def power(self, exponent: float) -> Growth:
        return Growth(self.exponentials, self.degree * exponent, int(self.logs * exponent))

    def log(self) -> Growth:
        if self.exponentials:
            return N
        return LOG if self.degree else ONE

    def exp(self) -> Growth:
        """A constant raised to this power: the inverse of `log`."""
        if self.exponentials or self.degree:
            return EXPONENTIAL
        return N if self.logs else ONE

    @property
    def complexity(self) -> Complexity:
        """The named class. A degree between two classes goes up; logs count only up to n log n."""
        if self.exponentials:
            return Complexity.EXPONENTIAL
        if self.degree == 0:
            return Complexity.LOGN if self.logs else Complexity.CONSTANT
        if self.degree <= 0.5:
            return Complexity.SQRT
        if self.degree <= 1:
            return Complexity.NLOGN if self > N else Complexity.LINEAR
        if self.degree <= 2:
            return Complexity.QUADRATIC
        return Complexity.CUBIC if self.degree <= 3 else Complexity.POLYNOMIAL

    def __str__(self) -> str:
        if self.exponentials:
            return "2^n"
        factors = (("n", self.degree), ("log", self.logs))
        text = " ".join(name if power == 1 else f"{name}^{power:.3g}" for name, power in factors if power)
        return f"{text} n" if self.logs else text or "1"


ONE = Growth()
LOG = Growth(logs=1)
N = Growth(degree=1)
EXPONENTIAL = Growth(exponentials=1)
