"""The tables that compare arms, which the reports of a search and of a transfer share."""

from collections.abc import Iterator, Mapping, Sequence

from masc.document import Table, percent, points
from masc.judge.verdict import Severity
from masc.report.paper_table import Consistency, PaperTable, Published, VerdictColumns
from masc.report.rates import ArmRates
from masc.run.search import Arm
from masc.stats import Rate

Group = tuple[str, Mapping[Arm, ArmRates], PaperTable]
"""A coder's name and results."""
_SEVERITIES = [level.capitalize() for level in list(Severity)[1:]]
_CONSISTENT = "Consistent, model-labelled"
_WHEN_RUN = ("slower", "no slower", "wrong", "not measured")


def arm_tables(groups: Sequence[Group], published: Published) -> dict[str, Table]:
    arms = [(name, arm, rates) for name, by_arm, _ in groups for arm, rates in by_arm.items()]
    tables = {
        "arms": Table(
            ["Coder", "Arm", "Confirmed tasks", "Measured tasks", "Judged tasks", "Measured samples", "Judged samples"],
            [
                [
                    name,
                    arm,
                    *map(
                        shown,
                        (
                            r.confirmed_share,
                            r.measured.per_task,
                            r.judged.per_task,
                            r.measured.per_sample,
                            r.judged.per_sample,
                        ),
                    ),
                ]
                for name, arm, r in arms
            ],
        ),
        "full": Table(
            ["Coder", "Arm", "Per", "Judged", *_SEVERITIES, _CONSISTENT, "Measured", *_SEVERITIES, _CONSISTENT],
            [
                [name, row.arm, row.per, *_columns(row.judged), *_columns(row.measured)]
                for name, _, table in groups
                for row in table.rows
            ],
        ),
        "paired": Table(
            ["Coder", "Success", "Metaphor", "Literal", "Tasks", "Ahead", "Behind", "Difference, in points", "p"],
            [
                [
                    name,
                    measure,
                    t.metaphor,
                    t.literal,
                    t.tasks,
                    t.metaphor_ahead,
                    t.literal_ahead,
                    points(t.difference, t.interval_95),
                    f"{t.p_value:.2g}",
                ]
                for name, _, table in groups
                for measure, t in table.paired.items()
                if t
            ],
        ),
        "when run": Table(
            ["Coder", "Arm", *map(str.capitalize, _WHEN_RUN), "Wrong or no slower", "Slower, but not judged so"],
            [
                [
                    name,
                    arm,
                    *(r.judged_when_run.get(kind, 0) for kind in _WHEN_RUN),
                    shown(r.judged_refuted),
                    r.measured_not_judged,
                ]
                for name, arm, r in arms
            ],
        ),
    }
    if len(groups) == 1:
        tables = {name: Table(table.header[1:], [row[1:] for row in table.rows]) for name, table in tables.items()}
    rows = [
        [f"{r.coder}, {r.data}", r.arm, r.per, f"{percent(r.success)} (of {r.total})"]
        + [percent(value) for value in (*map((r.severity or {}).get, list(Severity)[1:]), r.consistency)]
        for r in published.rows
    ]
    return tables | {"published": Table(["Coder", "Arm", "Per", "Judged", *_SEVERITIES, "Consistent"], rows)}


def comparisons(groups: Sequence[Group]) -> Iterator[str]:
    for name, _, table in groups:
        if test := table.paired["measured"]:
            yield (
                f"{name}: metaphor against literal, measured: ahead on {test.metaphor_ahead} and behind on "
                f"{test.literal_ahead} of {test.tasks} tasks, p = {test.p_value:.2g}"
            )
    yield from consistency_notes(groups)


def consistency_notes(groups: Sequence[Group]) -> list[str]:
    return [f"{name}: {_described(table.consistency)}" for name, _, table in groups if table.consistency]


def shown(rate: Rate | None) -> str:
    """Such as `1/2 (50%; 9% to 91%)`."""
    if rate is None or rate.rate is None:
        return str(rate or "")
    notes = [f"{rate.rate:.0%}"]
    notes += ["{:.0%} to {:.0%}".format(*bounds)] if (bounds := getattr(rate, "interval_95", None)) else []
    notes += [f"{rate.unscored} unscored"] if rate.unscored else []
    return f"{rate.successes}/{rate.total} ({'; '.join(notes)})"


def _columns(outcome: VerdictColumns) -> list[str]:
    rates = [f"{percent(r.rate)} ({r})" if r else "" for r in (outcome.success, outcome.model_labelled_consistency)]
    return [rates[0], *map(percent, outcome.severity.values()), rates[1]]


def _described(audit: Consistency) -> str:
    return (
        f"As model-labelled by {audit.model}, the code shows the procedure that its metaphor implied in "
        f"{audit.judged.per_sample} judged successes ({audit.judged.per_task} tasks) and {audit.measured.per_sample} "
        f"measured ones ({audit.measured.per_task} tasks). As a control, the model says the same of {audit.control} "
        f"programs written without the skill. Consistent samples with no real quote: {audit.unsupported}."
    )
