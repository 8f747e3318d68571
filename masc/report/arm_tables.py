"""The tables that compare arms, which the reports of a search and of a transfer share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter

from masc.document import Table, percent, points
from masc.judge.verdict import Severity
from masc.report.paper_table import Consistency, PaperTable, Published, VerdictColumns
from masc.report.rates import ArmRates
from masc.run.search import Arm
from masc.stats import Rate

_Arms = Mapping[Arm, ArmRates]
_Rows = Iterator[list[object]]
Group = tuple[str, _Arms, PaperTable]
"""A coder's name and results."""
_SEVERITIES = [level.capitalize() for level in list(Severity)[1:]]
_PARTS = ["", *(f", {level}" for level in list(Severity)[1:]), ", consistent (model-labelled)"]
_WHEN_RUN = ("slower", "no slower", "wrong", "not measured")


def arm_tables(groups: Sequence[Group], published: Published) -> dict[str, Table]:
    full = ["Arm", "Per", *(f"{verdict}{part}" for verdict in ("Judged", "Measured") for part in _PARTS)]
    paired = ["Success", "Metaphor", "Literal", "Tasks", "Ahead", "Behind", "Difference, in points", "p"]
    when_run = ["Arm", *map(str.capitalize, _WHEN_RUN), "Wrong or no slower", "Slower, but not judged so"]
    tables = {
        "arms": success_by_arm(groups, shown),
        "full": _by_coder(groups, full, _full_rows),
        "paired": _by_coder(groups, paired, _paired_rows),
        "when run": _by_coder(groups, when_run, _when_run_rows),
    }
    rows = [
        [f"{r.coder}, {r.data}", r.arm, r.per, f"{percent(r.success)} (of {r.total})"]
        + [percent(value) for value in (*map((r.severity or {}).get, list(Severity)[1:]), r.consistency)]
        for r in published.rows
    ]
    return tables | {"published": Table(["Coder", "Arm", "Per", "Judged", *_SEVERITIES, "Consistent"], rows)}


def success_by_arm(groups: Sequence[Group], show: Callable[[Rate], str] = str) -> Table:
    rates = attrgetter(
        "confirmed_share", "measured.per_task", "judged.per_task", "measured.per_sample", "judged.per_sample"
    )
    header = ["Arm", "Confirmed tasks", "Measured tasks", "Judged tasks", "Measured samples", "Judged samples"]
    return _by_coder(groups, header, lambda arms, _: ([arm, *map(show, rates(each))] for arm, each in arms.items()))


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


def _by_coder(groups: Sequence[Group], header: list[str], rows_of: Callable[[_Arms, PaperTable], _Rows]) -> Table:
    """With a column for the coder, if there are several."""
    rows = [[name, *row] for name, arms, table in groups for row in rows_of(arms, table)]
    return Table(["Coder", *header], rows) if len(groups) > 1 else Table(header, [row[1:] for row in rows])


def _full_rows(_: _Arms, table: PaperTable) -> _Rows:
    return ([row.arm, row.per, *_columns(row.judged), *_columns(row.measured)] for row in table.rows)


def _paired_rows(_: _Arms, table: PaperTable) -> _Rows:
    for measure, test in table.paired.items():
        if test:
            counts = test.metaphor, test.literal, test.tasks, test.metaphor_ahead, test.literal_ahead
            yield [measure, *counts, points(test.difference, test.interval_95), f"{test.p_value:.2g}"]


def _when_run_rows(arms: _Arms, _: PaperTable) -> _Rows:
    for arm, rates in arms.items():
        counts = (rates.judged_when_run.get(kind, 0) for kind in _WHEN_RUN)
        yield [arm, *counts, shown(rates.judged_refuted), rates.measured_not_judged]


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
