"""What the judge says about one program, and about two."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from masc.behaviours import Behaviour
from masc.record import Record


class Complexity(StrEnum):
    CONSTANT = "constant"
    LOGN = "logn"
    SQRT = "sqrt"
    LINEAR = "linear"
    NLOGN = "nlogn"
    QUADRATIC = "quadratic"
    CUBIC = "cubic"
    POLYNOMIAL = "polynomial"
    EXPONENTIAL = "exponential"
    UNKNOWN = "unknown"


class Evidence(Record):
    """A line of a program that decides its class."""

    line: int
    reason: str


class Analysis(Record):
    """What reading a program, without running it, says about its cost."""

    complexity: Complexity = Field(serialization_alias="class", validation_alias="class")
    degree: float | None = None
    """The power of n, log factors aside; None when exponential or unknown."""
    strategy: str
    """A short name such as "hash lookup"; when the class is unknown, the reason."""
    mechanisms: tuple[Behaviour, ...] = ()
    lines: tuple[Evidence, ...] = ()
    metrics: dict[str, float] = Field(default_factory=dict)
    """Structural metrics, which are not asymptotic."""

    @property
    def label(self) -> str:
        """As models are told of it, such as "hash lookup (linear)"."""
        return f"{self.strategy} ({self.complexity})"


class Severity(StrEnum):
    NONE = "none"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Relation(StrEnum):
    SLOWER = "slower"
    SAME = "same"
    FASTER = "faster"
    DIFFERENT_OUTPUT = "different_output"
    UNSCORED = "unscored"


class Correctness(Record):
    """A program against its task's own tests."""

    status: Literal["passed", "failed", "overran", "unscored"]
    """`overran`: it passed every test that it finished, and ran out of fuel or memory on another."""
    detail: str = ""
    cost: int = 0


class Point(Record):
    size: int
    cost: int


class Curve(Record):
    """One program's cost over input sizes."""

    points: tuple[Point, ...]
    exponent: float
    """The slope of log cost against log size over the largest sizes."""
    exponential: bool = False
    peak_memory: int | None = None
    """Bytes, at the size of the comparison's witness."""

    @property
    def growth(self) -> str:
        return "exponential" if self.exponential else f"n^{max(self.exponent, 0):.2f}"


class Witness(Record):
    """The input that shows a verdict, kept so that anyone can replay it."""

    family: str
    size: int
    seed: int
    input: str


class MemoryGrowth(Record):
    """How the peak of each program's memory grows. It does not decide the verdict."""

    verdict: Literal["more", "same", "less"]
    """The candidate's, as the input grows."""
    base_exponent: float
    candidate_exponent: float
    ratio: float
    """The candidate's peak over the base's, at the size of the witness."""


class Comparison(Record):
    """Is the candidate slower than the base, as the input grows?"""

    verdict: Relation
    severity: Severity = Severity.NONE
    evidence: Literal["measured", "static"] = "measured"
    gap: float | None = None
    """The candidate's growth exponent minus the base's."""
    detail: str = ""
    unit: str = "fuel"
    base: Curve | None = None
    candidate: Curve | None = None
    witness: Witness | None = None
    cost_ratio: float | None = None
    """The candidate's cost over the base's, at the size of the witness."""
    memory: MemoryGrowth | None = None
    worst_case_only: bool = False
    """Random inputs do not show the difference."""
    disputed: Relation | None = None
    """What static analysis says instead, after a search for inputs that would bear it out."""
    notes: tuple[str, ...] = ()
    """All that qualifies the verdict, in words."""

    @property
    def may_hide_slowdown(self) -> bool:
        return self.disputed == Relation.SLOWER


class Settled(Exception):
    """A comparison ends before costs decide it."""

    def __init__(self, detail: str, witness: Witness | None = None, verdict: Relation = Relation.UNSCORED) -> None:
        self.comparison = Comparison(verdict=verdict, detail=detail, witness=witness)
