"""What the judge says about one program, and about two."""

from enum import StrEnum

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
    metrics: dict[str, float] = {}
    """Structural metrics, which are not asymptotic."""
