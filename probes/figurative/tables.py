"""A study's tables, as the page and the terminal show them. Rates are percentages, and differences are points."""

from collections.abc import Iterator
from pathlib import Path

from masc.document import Styled, Table, number, percent, points
from masc.files import read_toml
from masc.probes.figurative.conditions import CROSS, NATIVE, POOLED, UNSTEERED
from masc.probes.figurative.results import CellResult, ConditionResult, FigurativeResult, Score
from masc.stats.paired import Difference


def tables_of(result: FigurativeResult) -> dict[str, Table]:
    """Only those that have rows."""
    coherence = "Coherence" + (" stand-in" if result.rater == "stand-in" else "")
    routes = [(cell, o) for cell in result.cells for o in cell.outcomes if o.family == CROSS]
    tables = {
        "cells": Table(
            ["Cell", "Unsteered", "Random", "Native", "Δ", "q", "Over random", coherence, "Judge F1", "Verdict"],
            [_cell_row(cell) for cell in result.cells],
        ),
        "languages": Table(
            ["Language", "Unsteered", "Random", "Native", "Δ > 0", "Pooled Δ", "p", "q", "Mean judge F1"],
            [
                [
                    row.language,
                    *map(percent, (row.unsteered, row.random, row.native)),
                    f"{row.positive}/{row.categories}",
                    _gain(row.difference),
                    *_p_and_q(row.difference),
                    number(row.judge_f1),
                ]
                for row in result.languages
            ],
        ),
        "routes": Table(
            ["Target", "Direction", "TCR", "Δ", "p", "q", coherence, "Judge F1"],
            [[cell.cell, o.condition, *_outcome_row(o), number(cell.judge_f1)] for cell, o in routes],
        ),
        "categories": Table(
            ["Category", "Positive routes", "Mean Δ", "Median Δ", "Mean judge F1"],
            [
                [
                    row.category,
                    f"{row.positive}/{row.routes}",
                    points(row.mean, row.interval),
                    points(row.median),
                    number(row.judge_f1),
                ]
                for row in result.routes
            ],
        ),
        **{f"{axis} pooling": _pooling(result, axis) for axis in POOLED},
        "tiers": Table(["Cell", "Judge F1", "Tier", "Candidates, by falling TCR"], list(_tier_rows(result))),
        "coherence": Table(["Condition", coherence], [[name, number(v)] for name, v in result.coherence.items()]),
        "matched": Table(
            ["Cell", "Prompts", "Rows", "Δ, captions as negatives", "Δ, matched literal", "Pattern", "Judge F1"],
            [
                [
                    *(cell.cell, check.prompts, str(check.caption.pairs), _gain(check.caption), _gain(check.matched)),
                    *("retained" if check.retained else "changed", number(cell.judge_f1)),
                ]
                for cell in result.cells
                if (check := cell.matched)
            ],
        ),
        "validation": _validation(result),
        "detector": Table(
            [
                "Cell",
                "F1",
                "Precision",
                "Recall",
                "Yes on figurative",
                "Yes on negatives",
                "Negatives",
                "Yes on captions",
            ],
            [
                [
                    name,
                    *map(number, (c.f1, c.precision, c.recall)),
                    *map(str, (c.positives, c.negatives, c.against, c.captions)),
                ]
                for name, c in result.detector_checks.items()
            ],
        ),
        "rater": Table(
            ["Language", "F1", "Intact, and passed", "Damaged, and passed"],
            [[name, number(c.f1), str(c.positives), str(c.negatives)] for name, c in result.rater_checks.items()],
        ),
        "sizes": Table(
            ["Cell", *map(str.capitalize, next(iter(result.sizes.values())))],
            [[name, *map(str, sizes.values())] for name, sizes in result.sizes.items()],
        ),
        "conditions": Table(
            ["Cell", "Condition", "Against", "TCR", "Δ", "p", "q", coherence, "Judge F1"],
            [
                [cell.cell, o.condition, o.against or "", *_outcome_row(o), number(cell.judge_f1)]
                for cell in result.cells
                for o in cell.outcomes
            ],
        ),
    }
    return {name: table for name, table in tables.items() if table.rows}


def published_tables() -> dict[str, Table]:
    tables = read_toml(Path(__file__).with_name("published.toml"))
    return {f"published {name}": Table(**table) for name, table in tables.items()}


def _cell_row(cell: CellResult) -> list[str]:
    unsteered, native = (next(o for o in cell.outcomes if o.condition == name) for name in (UNSTEERED, NATIVE))
    return [
        cell.cell,
        _rate(unsteered),
        percent(cell.random),
        _rate(native),
        _gain(native.difference),
        _p_and_q(native.difference)[1],
        points(cell.over_random.delta, cell.over_random.interval) if cell.over_random else "n/a",
        f"{number(unsteered.coherence)} → {number(native.coherence)}",
        number(cell.judge_f1),
        "; ".join(cell.doubts) or "shown",
    ]


def _outcome_row(outcome: ConditionResult) -> list[str]:
    test = [_gain(outcome.difference), *_p_and_q(outcome.difference)] if outcome.against else [""] * 3
    return [_rate(outcome), *test, _coherence(outcome)]


def _pooling(result: FigurativeResult, axis: str) -> Table:
    rows = [
        [cell.cell, percent(cell.native), *map(_shaded, outcomes), number(cell.judge_f1)]
        for cell in result.cells
        if any(outcomes := [cell.outcome(name) for name in POOLED[axis]])
    ]
    return Table(["Cell", "Native", "Mean", "Mean, LTO", "Residual", "Residual, LTO", "Judge F1"], rows)


def _shaded(outcome: ConditionResult | None) -> str:
    if not (outcome and (difference := outcome.difference) and difference.q is not None):
        return "n/a"
    shade = f"{'up' if difference.delta > 0 else 'down'}{_level(difference.q)}"
    return Styled(f"{points(difference.delta)} (q = {difference.q:.2g})", shade)


def _tier_rows(result: FigurativeResult) -> Iterator[list[str]]:
    for cell in result.cells:
        ranked = sorted((o for o in cell.outcomes if o.tier), key=lambda o: -(o.tcr.rate or 0))
        for tier in dict.fromkeys(o.tier for o in ranked):
            members = ", ".join(f"{o.condition} {percent(o.tcr.rate)}" for o in ranked if o.tier == tier)
            yield [cell.cell, number(cell.judge_f1), str(tier), members]


def _validation(result: FigurativeResult) -> Table:
    choice = result.choice
    header = ["TCR (coherence)", "Judge F1", "Unsteered"]
    for c in choice.candidates:
        mark = " ✓" if (c.layer, c.strength) == (choice.layer, choice.strength) else ""
        header.append(f"Layer {c.layer} at {c.strength:g}{mark}")
    rows = [
        [name, number(result.detector_checks[name].f1)]
        + [f"{percent(s.tcr.rate)} ({_coherence(s)})" for s in (score, *(c.cells[name] for c in choice.candidates))]
        for name, score in choice.unsteered.items()
    ]
    if len(rows) > 1:
        rows.append(["Mean", "", "", *(f"{percent(c.tcr)} ({number(c.coherence)})" for c in choice.candidates)])
    return Table(header, rows)


def _rate(score: Score) -> str:
    tcr = score.tcr
    return f"{percent(tcr.rate)} ({tcr.successes}/{tcr.total}{f', {tcr.unscored} unscored' if tcr.unscored else ''})"


def _coherence(score: Score) -> str:
    return number(score.coherence) + (f", {score.coherence_unscored} unscored" if score.coherence_unscored else "")


def _gain(difference: Difference | None) -> str:
    return points(difference.delta, difference.interval, "*" * _level(difference.p)) if difference else "n/a"


def _level(p: float) -> int:
    return sum(p < threshold for threshold in (0.05, 0.01, 0.001))


def _p_and_q(difference: Difference | None) -> list[str]:
    return [number(value, ".2g") for value in ((difference.p, difference.q) if difference else (None, None))]
