"""`masc report`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from masc.cli import options
from masc.cli.terminal import notice, print_json, print_table, say
from masc.errors import InputError
from masc.files import write_file

if TYPE_CHECKING:
    from masc.report.summary import RunSummary
    from masc.report.table import Consistency, Table
    from masc.report.transfer import CoderResult, TransferSummary
    from masc.run.study import Rejudging

_COLUMNS = 6
_CHANGES = 30
_EXCERPT = 60


def report(
    run: Annotated[Path, typer.Argument(help="The folder of a search or a transfer.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The page. Default: RUN/report.html.")] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also write findings as SKILL.md and JSONL.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Write a run's report as one self-contained HTML page, or print it as JSON."""
    from masc.report import findings
    from masc.report.summary import RunSummary
    from masc.run.store import FILE_NAME

    page = out or (None if json else run / "report.html")
    if page and page.resolve().name == FILE_NAME:
        raise InputError(f"the page would overwrite the run {page}; name an .html file")
    summary = write_report(run, page)
    if export:
        if not isinstance(summary, RunSummary):
            raise InputError("--export takes a search's folder; a transfer's skills are those of its search")
        findings.export(summary.findings, export)
        notice(f"Exported {len(summary.findings)} findings to {export}")
    if json:
        print_json(summary.model_dump(mode="json", by_alias=True))
        return
    if isinstance(summary, RunSummary):
        _print_search(summary)
    else:
        _print_transfer(summary)
    say(f"\nReport: {page}")


def write_report(run: Path, page: Path | None) -> "RunSummary | TransferSummary":
    from masc.report.summary import summarise
    from masc.report.transfer import summarise_transfer
    from masc.run.store import read_run

    with read_run(run) as store:
        summary = summarise_transfer(run) if store.settings.get("command") == "transfer" else summarise(store)
    if page:
        from masc.report.search_page import search_page
        from masc.report.transfer import TransferSummary
        from masc.report.transfer_page import transfer_page

        html = transfer_page(summary) if isinstance(summary, TransferSummary) else search_page(summary)
        write_file(page, html)
    return summary


def describe_consistency(audit: "Consistency") -> str:
    return (
        f"Consistent with the metaphor, model-labelled by {audit.model}:\n"
        f"  of judged successes, {audit.judged.per_task} tasks and {audit.judged.per_sample} samples\n"
        f"  of measured successes, {audit.measured.per_task} tasks and {audit.measured.per_sample} samples\n"
        f"  of programs written without the skill, {audit.control}; samples with no real quote: {audit.unsupported}"
    )


def _print_search(summary: "RunSummary") -> None:
    dropped = "".join(f", {count} {reason}" for reason, count in summary.dropped.items())
    unfinished = f"; {summary.unfinished} unfinished" if summary.unfinished else ""
    say(f"{summary.selected} tasks: {summary.qualified} qualified{dropped}{unfinished}\n")
    print_table(
        ("arm", "confirmed tasks", "measured samples", "judged samples", "judged, but wrong or no slower"),
        [
            (name, arm.confirmed_share, arm.measured.per_sample, arm.judged.per_sample, arm.judged_refuted)
            for name, arm in summary.arms.items()
        ],
    )
    _print_comparisons(summary.table)
    for finding in summary.findings[:10]:
        say(f"\nConfirmed by the {finding.arm} arm on {finding.task} ({finding.severity}): {finding.text}")
        say(f"  slower in {finding.with_skill}, against {finding.no_skill} with no skill and {finding.neutral} neutral")
        say(f"  {finding.comparison.detail}")
        if finding.from_library:
            say("  the search began from the bundled, model-written library")
    if summary.rejudged:
        _print_changes(summary.rejudged)


def _print_comparisons(table: "Table") -> None:
    if test := table.paired["measured"]:
        say(
            f"\nMetaphor against literal, measured: ahead on {test.metaphor_ahead} and behind on "
            f"{test.literal_ahead} of {test.tasks} tasks, p = {test.p_value:.2g}"
        )
    if table.consistency:
        say(describe_consistency(table.consistency))


def _print_changes(rejudged: "Rejudging") -> None:
    counts = ", ".join(f"{count} {what}" for what, count in Counter(c.what for c in rejudged.changes).items())
    say(f"\nRan {rejudged.programs} programs of {rejudged.source} again. Changes: {counts or 'none'}.")
    if rejudged.changes:
        print_table(
            ("change", "task", "of", "before", "after"),
            [(c.what, c.task, _excerpt(c.subject), c.before, c.after) for c in rejudged.changes[:_CHANGES]],
        )
    if len(rejudged.changes) > _CHANGES:
        say(f"The report lists all {len(rejudged.changes)}.")


def _print_transfer(summary: "TransferSummary") -> None:
    for name, results in summary.results:
        say(name)
        print_table(
            ("arm", "confirmed", "measured", "judged", "measured samples", "judged samples"),
            [
                (
                    arm,
                    r.confirmed_share,
                    r.measured.per_task,
                    r.judged.per_task,
                    r.measured.per_sample,
                    r.judged.per_sample,
                )
                for arm, r in results.arms.items()
            ],
        )
        _print_comparisons(results.table)
        say()
    for item in summary.coders:
        _print_coder(item, summary.columns(item))
        say()
    if any(item.other_tasks for item in summary.coders):
        print_table(
            ("skill", "written for", "text"),
            [(skill.name, _excerpt(", ".join(skill.written_for)), _excerpt(skill.text)) for skill in summary.skills],
        )


def _print_coder(item: "CoderResult", columns: list[str]) -> None:
    dropped = "".join(f", {count} {reason}" for reason, count in item.dropped.items())
    incomplete = f"; {item.incomplete}" if item.incomplete else ""
    say(f"{item.coder}: {item.qualified} of {len(item.tasks)} tasks qualified{dropped}{incomplete}")
    if not (matrix := item.matrix):
        return
    for start in range(0, len(columns), _COLUMNS):
        shown = columns[start : start + _COLUMNS]
        say()
        print_table(
            ("slower samples", *shown), [(task, *(row.get(name, "") for name in shown)) for task, row in matrix.items()]
        )


def _excerpt(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _EXCERPT else f"{line[: _EXCERPT - 3]}..."
