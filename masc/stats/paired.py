"""Yes-or-no outcomes of two conditions on the same items: McNemar's test, a bootstrap, and Benjamini-Hochberg."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import false_discovery_control

from masc.record import Record
from masc.stats import ALPHA, p_signs
from masc.stats.resampling import percentile_interval, resamples

Outcomes = Sequence[bool | None]
"""One per item. None is unscored, and takes its pair out of a comparison."""


class Difference(Record):
    """The first condition's rate less the second's, as a fraction of 1."""

    pairs: int
    gained: int
    """Items on which only the first condition succeeds."""
    lost: int
    delta: float
    interval: tuple[float, float] | None
    p: float
    q: float | None = None
    """Set by `with_q_values`."""


class Gain(Record):
    delta: float
    interval: tuple[float, float] | None
    """95%, from resampling the test items, and in the emotion study also the seeds."""

    @property
    def shown(self) -> bool:
        return self.interval is not None and self.interval[0] > 0


def compare(first: Outcomes, second: Outcomes, seed: int) -> Difference | None:
    """None if no item is scored under both conditions."""
    differences = _differences(first, second)
    if not differences:
        return None
    return Difference(
        pairs=len(differences),
        gained=differences.count(1),
        lost=differences.count(-1),
        delta=sum(differences) / len(differences),
        interval=mean_interval(differences, seed),
        p=p_signs(differences.count(1), differences.count(-1)),
    )


def significant_sign(first: Outcomes, second: Outcomes) -> int | None:
    """1 or -1 if the first is higher or lower at p < 0.05, and else 0. None if there is no pair."""
    differences = _differences(first, second)
    return (
        int(np.sign(sum(differences))) * (p_signs(differences.count(1), differences.count(-1)) < ALPHA)
        if differences
        else None
    )


def mean_interval(values: Sequence[float], seed: int) -> tuple[float, float] | None:
    """Percentiles 2.5 and 97.5 of 2,000 bootstrap means. One value has no interval."""
    return percentile_interval(resamples(len(values), seed) @ values / len(values)) if len(values) > 1 else None


def with_q_values(family: Sequence[Difference | None]) -> list[Difference | None]:
    """The same differences, each with its Benjamini-Hochberg q within the family."""
    q_values = iter(false_discovery_control([difference.p for difference in family if difference]))
    return [difference and difference.updated(q=float(next(q_values))) for difference in family]


def _differences(first: Outcomes, second: Outcomes) -> list[int]:
    return [int(a) - int(b) for a, b in zip(first, second, strict=True) if a is not None and b is not None]
