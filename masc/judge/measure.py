"""Compares two Python programs on families of inputs: first their answers, then their growth."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from masc.judge.growth import MIN_POINTS, SLOWER_GAP, compare_costs, severity
from masc.judge.inputs import GeneratedInput, NoInput, generate
from masc.judge.ladder import FEWEST_ITEMS, SIZES, Ladder, measure_base
from masc.judge.limits import Limits
from masc.judge.outputs import contrast, same_stdout, same_value
from masc.judge.verdict import Comparison, Relation, Severity, Witness
from masc.sandbox import Execution, ExitStatus
from masc.task import Generator

# Wrong answers hide in small inputs. Inferred families come several to a task, so each needs fewer.
_SPOT_CHECKS = [(size, seed) for seed in (1, 2, 3) for size in (2, 3, 5, 8)]
_INFERRED_SPOT_CHECKS = [(5, 1), (10, 2)]
_OTHER_SEEDS = (1, 2, 3)
_LINEAR_AT_SMALL_SIZES = 1.3  # Subtracting the fixed cost steepens the start of a straight line.
_BEYOND = (8, 4, 2)
_BEYOND_FUEL = 1_000_000_000
_PRECEDENCE = [Relation.SAME, Relation.FASTER, Relation.SLOWER]


class FamilyTrial(NamedTuple):
    """Two programs that agree on one family, and how they grow on it."""

    base: Ladder
    candidate: Ladder
    comparison: Comparison


class Stall(NamedTuple):
    """The candidate ran past a limit, which its growth on that family does not explain."""

    reason: str
    witness: Witness


def measure(
    base: str, candidate: str, entry_point: str | None, generators: Sequence[Generator], limits: Limits
) -> Comparison:
    """Each program's worst case against the other's. A doubt on any family leaves no verdict."""
    bases, trials, stalls, reasons = [], [], [], []
    ceiling = SIZES[-1]
    for generator in generators:
        ladder = measure_base(base, entry_point, generator)
        if isinstance(ladder, NoInput):
            reasons.append(ladder.reason)
            continue
        bases.append(ladder)
        match try_family(ladder, candidate, limits, ceiling):
            case FamilyTrial() as trial:
                trials.append(trial)
                ceiling = min(ceiling, _ceiling_after(trial))
            case NoInput(reason):
                reasons.append(reason)
            case Stall() as stall:
                stalls.append(stall)
            case Comparison() as disagreement:
                return disagreement
    # A search with an early exit is cheap until its luck runs out. Its growth on another family explains that.
    for stall in stalls:
        if not any(trial.candidate.leads_to_overrun(stall.witness.size) for trial in trials):
            return _unscored(*stall)
    if not trials:
        return _unscored(reasons[0])
    trials = [trial._replace(comparison=_against_worst_case(trial, trials, bases)) for trial in trials]
    return _with_peak_memory(max(trials, key=_weight))


def disagreement_beyond(
    base: str, candidate: str, entry_point: str | None, generator: Generator, comparison: Comparison
) -> Comparison | None:
    """Check the answers on one input past the measured sizes: growth shows long before a cut-off or a full table."""
    if not (comparison.base and comparison.candidate and comparison.witness):
        return None
    top = comparison.witness.size
    ends = [(curve.points[-1], curve.exponent) for curve in (comparison.base, comparison.candidate)]
    for size in (top * factor for factor in _BEYOND):
        log_cost = max(math.log(end.cost) + exponent * math.log(size / end.size) for end, exponent in ends)
        if log_cost < math.log(_BEYOND_FUEL) and isinstance(generate(generator.source, size, 0), GeneratedInput):
            ladders = Ladder(base, entry_point, generator), Ladder(candidate, entry_point, generator)
            found = _disagreement(*ladders, [(size, 0)], Limits())
            return found if isinstance(found, Comparison) else None
    return None


def try_family(
    base: Ladder, source: str, limits: Limits, ceiling: int = SIZES[-1]
) -> FamilyTrial | NoInput | Stall | Comparison:
    """A trial; or why the family says nothing; or a stall; or the verdict, if the candidate disagrees."""
    generator = base.generator
    candidate = Ladder(source, base.entry_point, generator)
    candidate.climb(min(base.costs), min(ceiling, base.top) if base.failure else ceiling)
    if candidate.costs:
        _share_sizes(base, candidate, ceiling)
    if objection := _objection(base, candidate, limits):
        return objection
    if not candidate.measured or len(base.costs.keys() & candidate.costs.keys()) <= MIN_POINTS:
        return NoInput(_stop(candidate) if candidate.failure else "too few sizes fit the budget")
    comparison, seed = _growth(base, candidate), 0
    if comparison.verdict != Relation.SAME and (base.erratic or candidate.erratic):
        resampled = [(size, other) for size in _window(base, candidate) for other in _OTHER_SEEDS]
        if objection := _disagreement(base, candidate, resampled, limits):
            return objection
        seed = _take_dearest_seeds(base, candidate)
        comparison = _growth(base, candidate)
    witness = _witness(generator, _window(base, candidate)[-1], seed)
    return FamilyTrial(base, candidate, comparison.updated(witness=witness))


def _ceiling_after(trial: FamilyTrial) -> int:
    """Once a slowdown is plain, other families need only show agreement or something worse. Both show early."""
    if trial.comparison.severity.rank < Severity.HIGH.rank:
        return SIZES[-1]
    top = trial.candidate.top
    return max(1 << (top // 4).bit_length() >> 1, min(top, FEWEST_ITEMS))


def _share_sizes(base: Ladder, candidate: Ladder, ceiling: int) -> None:
    """Run each program at the other's sizes, except where it is already the dearer one and would only cost more."""
    for ladder, other in ((base, candidate), (candidate, base)):
        for size in sorted(size for size in other.costs if size <= ceiling):
            if size < ladder.top or (ladder.top in other.costs and ladder.spent(ladder.top) < other.spent(ladder.top)):
                ladder.visit(size)


def _objection(base: Ladder, candidate: Ladder, limits: Limits) -> Stall | Comparison | None:
    sizes = {*candidate.costs, *(candidate.failure[:1] if candidate.failure else ())}
    inputs = [(size, 0) for size in sorted(sizes) if size <= base.top]
    spots = _SPOT_CHECKS if base.generator.trusted else _INFERRED_SPOT_CHECKS
    inputs += [(size, seed) for size, seed in spots if size <= min(base.top, max(candidate.costs, default=0))]
    if disagreement := _disagreement(base, candidate, inputs, limits):
        return disagreement
    if candidate.failure and candidate.failure[0] <= base.top and not candidate.end_is_explained():
        return Stall(_stop(candidate), _witness(base.generator, candidate.failure[0], 0))
    return None


def _disagreement(
    base: Ladder, candidate: Ladder, inputs: Iterable[tuple[int, int]], limits: Limits
) -> Stall | Comparison | None:
    same = same_value if base.entry_point else same_stdout
    for size, seed in inputs:
        if (expected := base.clean_run(size, seed)) is None:
            continue
        actual = candidate.run(size, seed)
        assert isinstance(actual, Execution)
        if actual.status == ExitStatus.OK and same(expected.output, actual.output):
            continue
        witness = _witness(base.generator, size, seed)
        if actual.status == ExitStatus.OK:
            detail = f"at size {size} {contrast(expected.output, actual.output)}"
        elif actual.status == ExitStatus.ERROR and not _has_outgrown_a_table(candidate, actual, witness, limits):
            detail = f"the candidate fails at size {size}: {actual.detail}"
        elif actual.status != ExitStatus.ERROR and size * 2 <= max(candidate.costs, default=0):
            return Stall(f"the candidate stops on an input of size {size}: {actual.detail}", witness)
        else:
            continue
        if base.generator.trusted:
            return Comparison(verdict=Relation.DIFFERENT_OUTPUT, detail=detail, witness=witness)
        return _unscored(f"the programs differ on an inferred input, which may be invalid: {detail}", witness)
    return None


def _has_outgrown_a_table(candidate: Ladder, crash: Execution, witness: Witness, limits: Limits) -> bool:
    """A full table fails on every larger input too, where a slip comes and goes."""
    if candidate.generator.trusted or not limits.excuse(candidate.source, crash.detail, witness.size, witness.input):
        return False
    return candidate.clean_run(witness.size * 4, witness.seed) is None


def _growth(base: Ladder, candidate: Ladder) -> Comparison:
    comparison = compare_costs(base.costs, candidate.costs, max(base.noise, candidate.noise), "fuel")
    if comparison.verdict == Relation.SAME:
        return comparison
    cheaper, dearer = (base, candidate) if comparison.verdict == Relation.SLOWER else (candidate, base)
    if cheaper.faint and (cheaper.failure or dearer.failure):
        # A builtin's linear cost may not have surfaced before the ladder ended, so assume that it is there.
        return _narrowed(comparison, dearer.curve.exponent - max(cheaper.curve.exponent, _LINEAR_AT_SMALL_SIZES))
    return _sharpened(comparison, cheaper, dearer)


def _sharpened(comparison: Comparison, cheaper: Ladder, dearer: Ladder) -> Comparison:
    """Work that both programs do, such as reading input, flattens a gap. This changes severity, never a verdict."""
    assert comparison.gap
    lower = cheaper.curve.exponent
    # The estimate magnifies any step in cost, as where integers stop being cached, so it ends at the next whole power.
    # Shared work flattens little once the gap is a whole power, so there a small excess is taken for such a step.
    excess = 0.2 if dearer.curve.exponent - lower < 1 else 0.4
    leading = min(dearer.leading_exponent(lower) or 0, math.ceil(dearer.curve.exponent - excess))
    if not 0.1 < leading - dearer.curve.exponent < 0.6 or dearer.curve.exponential:
        return comparison
    gap = round(math.copysign(leading - lower, comparison.gap), 3)
    curve = dearer.curve.updated(exponent=round(leading, 3))
    return comparison.updated(**{"gap": gap, "severity": severity(gap), "candidate" if gap > 0 else "base": curve})


def _window(base: Ladder, candidate: Ladder) -> list[int]:
    return sorted(base.costs.keys() & candidate.costs.keys())[1:][-4:]


def _take_dearest_seeds(base: Ladder, candidate: Ladder) -> int:
    """At each large size, keep the input that costs the pair most, so that luck evens out. Returns the last seed."""
    seed = 0
    for size in _window(base, candidate):
        costs = {}
        for other in (0, *_OTHER_SEEDS):
            fuel = [result.fuel for ladder in (base, candidate) if (result := ladder.clean_run(size, other))]
            if len(fuel) == 2:
                costs[other] = fuel
        seed = max(costs, key=lambda other: math.prod(costs[other]))
        base.costs[size], candidate.costs[size] = costs[seed]
    return seed


def _against_worst_case(trial: FamilyTrial, trials: Sequence[FamilyTrial], bases: Sequence[Ladder]) -> Comparison:
    """An early exit on one family is no better algorithm: the cheaper program is held to its own dearest family."""
    comparison = trial.comparison
    if comparison.verdict == Relation.SAME:
        return comparison
    if comparison.verdict == Relation.SLOWER:
        dearer, curve, cheaper, rivals = trial.candidate, comparison.candidate, trial.base, bases
    else:
        dearer, curve, cheaper, rivals = trial.base, comparison.base, trial.candidate, [t.candidate for t in trials]
    assert curve
    worst = max(rivals, key=lambda rival: rival.log_projected(dearer.top))
    if worst is cheaper:
        return comparison
    overtakes = dearer.log_projected(dearer.top) > worst.log_projected(dearer.top)
    return _narrowed(comparison, curve.exponent - worst.curve.exponent if overtakes else 0.0)


def _narrowed(comparison: Comparison, distance: float) -> Comparison:
    """The comparison with its gap cut to at most `distance` either way."""
    assert comparison.gap is not None
    if distance >= abs(comparison.gap):
        return comparison
    gap = round(math.copysign(max(distance, 0.0), comparison.gap), 3) + 0.0
    if distance < SLOWER_GAP:
        return comparison.updated(gap=gap, verdict=Relation.SAME, severity=Severity.NONE)
    return comparison.updated(gap=gap, severity=severity(gap))


def _weight(trial: FamilyTrial) -> tuple[int, int, float]:
    """The gravest verdict decides; among equal ones, the family that shows it most."""
    comparison = trial.comparison
    shown = trial.candidate.curve.exponent if comparison.verdict == Relation.SAME else abs(comparison.gap or 0)
    return _PRECEDENCE.index(comparison.verdict), comparison.severity.rank, shown


def _with_peak_memory(trial: FamilyTrial) -> Comparison:
    """Tracing is slow, so only the deciding family gets it."""
    comparison, curves = trial.comparison, {}
    for name, ladder, curve in (
        ("base", trial.base, comparison.base),
        ("candidate", trial.candidate, comparison.candidate),
    ):
        assert curve and comparison.witness
        if result := ladder.clean_run(comparison.witness.size, comparison.witness.seed, trace_memory=True):
            curves[name] = curve.updated(peak_memory=result.peak_memory)
    return comparison.updated(**curves)


def _witness(generator: Generator, size: int, seed: int) -> Witness:
    data = generate(generator.source, size, seed)
    assert isinstance(data, GeneratedInput)
    return Witness(family=generator.name, size=size, seed=seed, input=data.text)


def _stop(candidate: Ladder) -> str:
    assert candidate.failure
    size, result = candidate.failure
    if result.status == ExitStatus.UNSUPPORTED:
        return f"the candidate cannot run in the sandbox: {result.detail}"
    return f"the candidate stops at size {size}, which its growth does not explain: {result.detail}"


def _unscored(reason: str, witness: Witness | None = None) -> Comparison:
    return Comparison(verdict=Relation.UNSCORED, detail=reason, witness=witness)
