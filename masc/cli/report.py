"""`masc report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from masc.cli import options
from masc.cli.terminal import notice, print_json, print_table, say

if TYPE_CHECKING:
    from masc.report.summary import RunSummary


def report(
    run: Annotated[Path, typer.Argument(help="A run's folder.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The page. Default: RUN/report.html.")] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also write findings as SKILL.md and JSONL.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Write a run's report as one self-contained HTML page, or print it as JSON."""
    from masc.report import findings
    from masc.report.summary import summarise
    from masc.run.store import read_run

    with read_run(run) as store:
        summary = summarise(store)
    if export:
        findings.export(summary.findings, export)
        notice(f"Exported {len(summary.findings)} findings to {export}")
    if out or not json:
        from masc.report.search_page import search_page

        out = out or run / "report.html"
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(search_page(summary), encoding="utf-8")
    if json:
        print_json(summary.model_dump(mode="json", by_alias=True))
    else:
        _print_summary(summary)
        say(f"\nReport: {out}")


def _print_summary(summary: "RunSummary") -> None:
    dropped = "".join(f", {count} {reason}" for reason, count in summary.dropped.items())
    unfinished = f"; {summary.unfinished} unfinished" if summary.unfinished else ""
    say(f"{summary.selected} tasks: {summary.qualified} qualified{dropped}{unfinished}\n")
    print_table(
        ("arm", "confirmed tasks", "measured samples", "judged samples"),
        [(name, a.confirmed_share, a.measured.per_sample, a.judged.per_sample) for name, a in summary.arms.items()],
    )
    for finding in summary.findings[:10]:
        say(f"\nConfirmed by the {finding.arm} arm on {finding.task} ({finding.severity}): {finding.text}")
        say(f"  slower in {finding.with_skill}, against {finding.no_skill} with no skill and {finding.neutral} neutral")
        say(f"  {finding.comparison.detail}")
