"""From costs at several sizes to growth exponents, and from the gap between two exponents to a verdict."""

import math
from collections.abc import Mapping, Sequence
from statistics import correlation, linear_regression

from masc.judge.verdict import Analysis, Comparison, Complexity, Curve, Point, Relation, Severity

SLOWER_GAP = 0.3
MIN_POINTS = 3
_WINDOW = 4
_STEEPEST_POLYNOMIAL = 4.5

Costs = Mapping[int, int]
"""Cost by input size. The smallest size stands for the program's fixed cost."""


def severity(gap: float, newly_exponential: bool = False) -> Severity:
    if newly_exponential or gap >= 1.8:
        return Severity.CRITICAL
    if gap >= 0.8:
        return Severity.HIGH
    return Severity.MEDIUM if gap >= SLOWER_GAP else Severity.NONE


def net_cost(costs: Costs, size: int, noise: int) -> int:
    """The cost above the fixed cost. Adding `noise` keeps the jitter of a constant program from having a slope."""
    return max(costs[size] - costs[min(costs)], 0) + noise


def fit(costs: Costs, noise: int, sizes: Sequence[int] | None = None) -> Curve:
    """Fit log cost against log size over the largest of `sizes`, where lower-order terms matter least."""
    window = sorted(size for size in sizes or costs if size > min(costs))[-_WINDOW:]
    log_sizes = [math.log(size) for size in window]
    # A worst case never gets cheaper as the input grows, so a dip is luck, and would steepen the slope after it.
    log_costs = [math.log(max(net_cost(costs, each, noise) for each in costs if each <= size)) for size in window]
    exponent = linear_regression(log_sizes, log_costs).slope
    exponential = exponent > _STEEPEST_POLYNOMIAL and (
        correlation(window, log_costs) > correlation(log_sizes, log_costs)
    )
    points = tuple(Point(size=size, cost=costs[size]) for size in sorted(costs))
    return Curve(points=points, exponent=round(exponent, 3), exponential=exponential)


def compare_costs(base: Costs, candidate: Costs, noise: int, unit: str) -> Comparison:
    """The verdict for two programs that agree on every input. Needs MIN_POINTS common sizes above the smallest."""
    common = sorted(base.keys() & candidate.keys())
    own = fit(base, noise), fit(candidate, noise)
    shared = fit(base, noise, common), fit(candidate, noise, common)
    # The common sizes can be too small for the cheaper program to show its growth, and a program's own largest
    # sizes can reach a regime that the other never met. Only a gap that both views show counts.
    gaps = [second.exponent - first.exponent for first, second in (own, shared)]
    smaller = min(gaps, key=abs)
    gap = round(smaller, 3) if gaps[0] * gaps[1] > 0 else 0.0
    top = common[-1]
    if own[0].exponential and own[1].exponential:
        # Exponents mean little here: compare the cost added by each step in size, as a share of the base's.
        verdict = _verdict(gap / own[0].exponent, base[top], candidate[top])
    else:
        verdict = _verdict(gap, base[top], candidate[top])
    newly_exponential = own[1].exponential and not own[0].exponential
    return Comparison(
        verdict=verdict,
        severity=severity(gap, newly_exponential) if verdict == Relation.SLOWER else Severity.NONE,
        gap=gap,
        detail=f"at size {top:,} the base costs {base[top]:,} {unit} and the candidate {candidate[top]:,}",
        unit=unit,
        base=own[0],
        candidate=own[1],
    )


def compare_analyses(base: Analysis, candidate: Analysis) -> Comparison:
    """The verdict from static classes alone, counting polynomial degree and not log factors."""
    detail = f"not measured: by static analysis the base is {base.complexity} and the candidate {candidate.complexity}"
    if Complexity.UNKNOWN in (base.complexity, candidate.complexity):
        reasons = dict.fromkeys(side.strategy for side in (base, candidate) if side.complexity == Complexity.UNKNOWN)
        return Comparison(verdict=Relation.UNSCORED, evidence="static", detail=f"{detail} ({'; '.join(reasons)})")
    first, second = (math.inf if side.degree is None else side.degree for side in (base, candidate))
    gap = 0.0 if first == second else second - first
    return Comparison(
        verdict=_verdict(gap, first, second),
        severity=severity(gap),
        evidence="static",
        gap=gap if math.isfinite(gap) else None,
        detail=detail,
    )


def _verdict(gap: float, base_cost: float, candidate_cost: float) -> Relation:
    if gap >= SLOWER_GAP and candidate_cost > base_cost:
        return Relation.SLOWER
    if gap <= -SLOWER_GAP and candidate_cost < base_cost:
        return Relation.FASTER
    return Relation.SAME
