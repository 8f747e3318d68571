"""How each program's use of memory grows."""

import math
from typing import Literal

from masc.judge.family_trial import FamilyTrial
from masc.judge.growth import severity
from masc.judge.verdict import Comparison, MemoryGrowth, Relation, Severity

_GAP = 0.5  # Wider than for cost, since lists and tables grow in steps.
_TRACEABLE = 50_000_000
_MATERIAL = 0.005  # Bytes for each unit of fuel.
_FLOOR = 1_000  # Bytes that any call takes.


def with_memory(comparison: Comparison, trial: FamilyTrial) -> Comparison:
    """Tracing is slow, so it is done on the input that shows the verdict, and on a smaller one of its family."""
    witness = comparison.witness
    assert witness and comparison.base and comparison.candidate
    shared = sorted(trial.base.costs.keys() & trial.candidate.costs.keys())[1:]
    smaller = max((size for size in shared if 8 * size <= witness.size), default=shared[0])
    runs = [
        [ladder.clean_run(size, witness.seed, "memory") for size in (smaller, witness.size)] for ladder in trial.ladders
    ]
    peaks = [[run.peak_memory for run in each if run] for each in runs]
    if smaller >= witness.size or min(map(len, peaks)) < 2:
        return comparison
    base, candidate = (
        round(max(math.log((top + _FLOOR) / (low + _FLOOR), witness.size / smaller), 0), 3) for low, top in peaks
    )
    ratio = (peaks[1][1] + _FLOOR) / (peaks[0][1] + _FLOOR)
    verdict: Literal["more", "same", "less"] = "same"
    if abs(candidate - base) >= _GAP and (candidate - base) * math.log(ratio) > 0:
        verdict = "more" if ratio > 1 else "less"
    return comparison.updated(
        base=comparison.base.updated(peak_memory=peaks[0][1]),
        candidate=comparison.candidate.updated(peak_memory=peaks[1][1]),
        memory=MemoryGrowth(
            verdict=verdict, base_exponent=base, candidate_exponent=candidate, ratio=float(f"{ratio:.4g}")
        ),
    )


def with_hidden_copying(trial: FamilyTrial, expected: Relation, rival_exponent: float) -> FamilyTrial | None:
    """The `expected` verdict, if the bytes that the dearer program writes grow faster than all of the other's work.

    Copying inside C is so cheap by the byte that a loop around it hides a whole power of n at any size that can be run.
    """
    dearer = trial.candidate if expected == Relation.SLOWER else trial.base
    large = max(size for size in dearer.costs if dearer.spent(size) < _TRACEABLE)
    runs = [dearer.clean_run(size, 0, "allocation") for size in (large // 4, large) if large >= 16]
    written = [run.allocated for run in runs if run]
    if len(written) < 2 or written[1] < _MATERIAL * dearer.spent(large):
        return None
    exponent = math.log((written[1] + _FLOOR) / (written[0] + _FLOOR), 4)
    if (gap := round(min(exponent - rival_exponent, 1), 3)) < _GAP:
        return None
    slower = expected == Relation.SLOWER
    comparison = trial.comparison.updated(
        verdict=expected,
        gap=gap if slower else -gap,
        severity=severity(gap) if slower else Severity.NONE,
        notes=("the difference is in copying, which is cheap at the sizes that were run but outgrows all other work",),
    )
    return trial._replace(comparison=comparison)
