"""From judged samples to the choice of layer and strength, and the paper's comparisons."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, median

from masc.errors import IncompleteError
from masc.models.base import derive_seed
from masc.probes.figurative.cells import CATEGORIES, Cell
from masc.probes.figurative.conditions import BASELINE, CANDIDATES, CROSS, FAMILIES, POOLED, RANDOM, Condition, native
from masc.probes.figurative.results import (
    CellResult,
    ConditionResult,
    DetectorCheck,
    GridPoint,
    JudgedText,
    LanguageSummary,
    MatchedCheck,
    RouteSummary,
    Score,
    ShownPair,
    Tally,
    mean_of,
)
from masc.probes.figurative.settings import COHERENT
from masc.stats.paired import Difference, Gain, compare, mean_interval, significant_sign, with_q_values

Conditions = Mapping[Condition, Sequence[JudgedText]]
Tested = Mapping[Cell, Conditions]


def choose(candidates: Sequence[GridPoint]) -> GridPoint:
    """The paper's rule for the layer, extended to strengths.

    Among the coherent ones, if any: by mean TCR, coherence, cells won, then the smaller depth and strength.
    """
    scored = sorted((c for c in candidates if c.tcr is not None), key=lambda c: (c.depth, c.strength))
    if not scored:
        raise IncompleteError("no continuation was scored on validation: the prompts are too long, or the judge failed")
    # Of equals, max takes the first.
    winners = (
        max(scored, key=lambda c: _merit(c.cells[cell].tcr.rate, c.cells[cell].coherence)) for cell in scored[0].cells
    )
    wins = Counter((winner.depth, winner.strength) for winner in winners)
    coherent = [candidate for candidate in scored if (candidate.coherence or 0) > COHERENT]
    return max(coherent or scored, key=lambda c: (*_merit(c.tcr, c.coherence), wins[c.depth, c.strength]))


def cell_results(
    tested: Tested, checks: Mapping[Cell, DetectorCheck], matched: Mapping[Cell, MatchedCheck | None]
) -> list[CellResult]:
    differences = _differences(tested)
    results = []
    for cell, conditions in tested.items():
        tiers = tiers_of(conditions)
        outcomes = [
            ConditionResult(
                **dict(Score.of(samples)),
                condition=condition.name,
                family=condition.family,
                source=condition.sources[0].language if condition.family == CROSS else None,
                against=condition.against,
                difference=differences.get((cell, condition)),
                tier=tiers.get(condition),
            )
            for condition, samples in conditions.items()
        ]
        unsteered, own = conditions[BASELINE], conditions[native(cell)]
        results.append(
            CellResult(
                cell=str(cell),
                unsteered=Score.of(unsteered).tcr.rate,
                random=mean_of(outcome.tcr.rate for outcome in outcomes if outcome.family == RANDOM),
                native=Score.of(own).tcr.rate,
                judge_f1=checks[cell].f1 or 0.0,
                judge_suited=checks[cell].suited,
                judge_false_alarms=checks[cell].captions.rate,
                over_random=_over_random(cell, conditions),
                outcomes=outcomes,
                matched=matched.get(cell),
                examples=_examples(unsteered, own),
            )
        )
    return results


def matched_check(
    cell: Cell, sides: Sequence[Sequence[JudgedText]], rows: int, wikimatrix: bool
) -> MatchedCheck | None:
    """`sides` holds the unsteered samples, then those of the caption direction, then those of the matched one."""
    valid = [row for row in zip(*map(_verdicts, sides), strict=True) if None not in row][:rows]
    caption, matched = (
        compare([row[side] for row in valid], [row[0] for row in valid], _seed(cell, "matched", side))
        for side in (1, 2)
    )
    if not (caption and matched):
        return None
    return MatchedCheck(
        prompts="wikimatrix" if wikimatrix else "test captions",
        caption=caption,
        matched=matched,
        retained=(caption.delta < 0) == (matched.delta < 0),
    )


def tiers_of(conditions: Conditions) -> dict[Condition, int]:
    """By falling TCR. A new tier starts at a candidate that differs from the current tier's leader."""
    rates = {c: Score.of(samples).tcr.rate for c, samples in conditions.items() if c.family in CANDIDATES}
    known = {condition: rate for condition, rate in rates.items() if rate is not None}
    leaders, tiers = list[Condition](), {}
    for condition in sorted(known, key=lambda condition: -known[condition]):
        if not leaders or significant_sign(_verdicts(conditions[leaders[-1]]), _verdicts(conditions[condition])):
            leaders.append(condition)
        tiers[condition] = len(leaders)
    return tiers


def tallies(tested: Tested) -> list[Tally]:
    """Each language-pooled vector against every other candidate of its cell."""
    signs: dict[str, Counter[int | None]] = defaultdict(Counter)
    for conditions in tested.values():
        candidates = {c: _verdicts(samples) for c, samples in conditions.items() if c.family in CANDIDATES}
        for condition, own in candidates.items():
            if condition.family in POOLED["language"]:
                others = (verdicts for other, verdicts in candidates.items() if other != condition)
                signs[condition.family].update(significant_sign(own, other) for other in others)
    return [
        Tally(vector=name, wins=counts[1], ties=counts[0], losses=counts[-1])
        for name in POOLED["language"]
        if (counts := signs[name]).total() > counts[None]
    ]


def language_summaries(tested: Tested, results: Sequence[CellResult]) -> list[LanguageSummary]:
    by_cell = dict(zip(tested, results, strict=True))
    groups = {cell.language: [other for other in tested if other.language == cell.language] for cell in tested}
    pooled = with_q_values(
        [
            compare(
                [sample.figurative for cell in cells for sample in tested[cell][native(cell)]],
                [sample.figurative for cell in cells for sample in tested[cell][BASELINE]],
                _seed(language),
            )
            for language, cells in groups.items()
        ]
    )
    routes, summaries = routes_of(results), []
    for (language, cells), difference in zip(groups.items(), pooled, strict=True):
        own = [by_cell[cell] for cell in cells]
        gains = [outcome.difference for result in own if (outcome := result.outcome("native"))]
        summaries.append(
            LanguageSummary(
                language=language,
                unsteered=mean_of(result.unsteered for result in own),
                random=mean_of(result.random for result in own),
                native=mean_of(result.native for result in own),
                judge_f1=mean_of(result.judge_f1 for result in own),
                categories=len(cells),
                positive=sum(gain.delta > 0 for gain in gains if gain),
                difference=difference,
                as_source=mean_of(delta for source, _, delta in routes if source == language),
                as_target=mean_of(delta for _, target, delta in routes if target.language == language),
            )
        )
    return summaries


def routes_of(results: Sequence[CellResult]) -> list[tuple[str, Cell, float]]:
    """Each cross-lingual route's source language, target cell and gain."""
    return [
        (outcome.source, Cell(*result.cell.split("/")), outcome.difference.delta)
        for result in results
        for outcome in result.outcomes
        if outcome.source and outcome.difference
    ]


def route_summaries(results: Sequence[CellResult]) -> list[RouteSummary]:
    """`results` may hold the cells of several models."""
    routes = routes_of(results)
    gains = {name: [delta for _, target, delta in routes if target.category == name] for name in CATEGORIES}
    return [
        RouteSummary(
            category=category,
            routes=len(deltas),
            positive=sum(delta > 0 for delta in deltas),
            mean=fmean(deltas),
            median=median(deltas),
            interval=mean_interval(deltas, _seed(category)),
            judge_f1=fmean(result.judge_f1 for result in results if result.cell.endswith(f"/{category}")),
        )
        for category, deltas in gains.items()
        if deltas
    ]


def mean_coherence(results: Sequence[CellResult]) -> dict[str, float | None]:
    outcomes = [outcome for result in results for outcome in result.outcomes]
    families = sorted({outcome.family for outcome in outcomes}, key=FAMILIES.index)
    return {family: mean_of(o.coherence for o in outcomes if o.family == family) for family in families}


def _merit(*figures: float | None) -> tuple[float, ...]:
    """Rounded, so that equal means of other fractions tie."""
    return tuple(-1 if figure is None else round(figure, 9) for figure in figures)


def _differences(tested: Tested) -> dict[tuple[Cell, Condition], Difference | None]:
    families: dict[str, dict[tuple[Cell, Condition], Difference | None]] = defaultdict(dict)
    for cell, conditions in tested.items():
        named = {condition.name: _verdicts(samples) for condition, samples in conditions.items()}
        for condition in conditions:
            if condition.against:
                difference = compare(named[condition.name], named[condition.against], _seed(cell, condition.name))
                families[condition.family][cell, condition] = difference
    return {
        key: difference
        for family in families.values()
        for key, difference in zip(family, with_q_values(list(family.values())), strict=True)
    }


def _over_random(cell: Cell, conditions: Conditions) -> Gain | None:
    controls = [_verdicts(samples) for condition, samples in conditions.items() if condition.family == RANDOM]
    rows = zip(_verdicts(conditions[native(cell)]), map(mean_of, zip(*controls, strict=True)), strict=True)
    gains = [own - control for own, control in rows if own is not None and control is not None]
    return Gain(delta=fmean(gains), interval=mean_interval(gains, _seed(cell, RANDOM))) if gains else None


def _examples(unsteered: Sequence[JudgedText], steered: Sequence[JudgedText]) -> list[ShownPair]:
    """The first of each kind, not the best."""
    pairs = list(zip(unsteered, steered, strict=True))
    kinds = {
        "gained": [(a, b) for a, b in pairs if (a.figurative, b.figurative) == (False, True)][:3],
        "no effect": [(a, b) for a, b in pairs if (a.figurative, b.figurative) == (False, False)][:1],
        "lost": [(a, b) for a, b in pairs if (a.figurative, b.figurative) == (True, False)][:1],
        "least coherent": sorted((p for p in pairs if p[1].coherence is not None), key=lambda p: p[1].coherence or 0)[
            :1
        ],
    }
    return [ShownPair(kind=kind, unsteered=a, native=b) for kind, found in kinds.items() for a, b in found]


def _verdicts(samples: Sequence[JudgedText]) -> list[bool | None]:
    return [sample.figurative for sample in samples]


def _seed(*comparison: object) -> int:
    """13, plus an offset that is fixed for each comparison."""
    return 13 + derive_seed(*map(str, comparison))
