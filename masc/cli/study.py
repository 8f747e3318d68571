"""`masc transfer`, `masc consistency` and `masc rejudge`: further work on a stored search."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from masc.cli import options
from masc.cli.report import report
from masc.cli.roles import Roles, with_roles
from masc.cli.terminal import notice, print_json, progress, resumable, say
from masc.errors import IncompleteError, InputError
from masc.files import check_writable

if TYPE_CHECKING:
    from masc.report.cases import Agreement
    from masc.report.table import Consistency

_Run = Annotated[Path, typer.Argument(help="A search's folder, which is only read.")]


@with_roles("coder", "judge")
def transfer(
    run: _Run,
    coder: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="A coder to try; repeatable. Default: the run's.")
    ] = None,
    tasks: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Try every skill on these tasks. Default: each on its own.")
    ] = None,
    cross: Annotated[bool, typer.Option("--cross", help="Try every skill on all of the run's tasks.")] = False,
    task: options.TaskIds = None,
    difficulty: options.Difficulty = None,
    limit: options.Limit = None,
    confirmed: Annotated[bool, typer.Option("--confirmed", help="Only the run's confirmed skills.")] = False,
    judge: Annotated[str | None, typer.Option(metavar="MODEL", help="Reads the code. Default: the run's.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The same command resumes it. Default: RUN/transfer.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how much work it would be.")] = False,
    minutes: Annotated[float | None, typer.Option(min=0.001, help="Stop after this long.")] = None,
    samples: Annotated[int | None, typer.Option(min=1, help="For a baseline and a pair. Default: the run's.")] = None,
    parallel: Annotated[int, typer.Option(min=1, help="Pairs under way at once.")] = 8,
    json: options.Json = False,
    *,
    roles: Roles,
) -> None:
    """Try a run's skills, unchanged, on other coders and other tasks, and report the matrix."""
    import asyncio

    from masc.agents.transfer import transfer as carry_out
    from masc.agents.transfer_design import design_transfer, own_tasks
    from masc.report.transfer import summarise_transfer
    from masc.tasks import load_tasks

    selected = (
        load_tasks(tasks, task or (), difficulty, limit) if tasks else own_tasks(run, task or (), difficulty, limit)
    )
    design = design_transfer(
        run, selected, cross=cross or bool(tasks), confirmed_only=confirmed, samples=samples, **roles.sampling
    )
    names = dict.fromkeys(coder or [options.recorded_model(design.source.coder, "--coder")])
    coders = [roles.load("coder", name) for name in names]
    judge = options.recorded_model(design.judge, "--judge") if judge is None else judge
    reader = roles.load(
        "judge", next((name for name, model in zip(names, coders, strict=True) if model.name == judge), judge)
    )
    work = design.work(len(coders))
    (say if dry_run and not json else notice)(
        f"Skills: {work.skills:,}. Tasks: {work.tasks:,}. Pairs: {work.pairs:,}. Coders: {work.coders}. "
        f"That is up to {work.samples:,} samples, less those already stored, and up to "
        f"{work.samples_per_confirmation} more for each pair that turns out slower. The judge is {reader.name}."
    )
    if dry_run:
        if json:
            print_json(work.model_dump())
        return
    out = out or run / "transfer"
    with resumable():
        status = asyncio.run(carry_out(design, coders, reader, out, minutes=minutes, parallel=parallel))
    report(out, out / "report.html", json=json)
    if status.ended == "outage":
        raise IncompleteError(f"the transfer is unfinished, and the same command resumes: {status.message}")
    if status.ended == "minutes":
        notice("Stopped at the budget of minutes. The same command resumes.")
    elif gaps := [f"{item.coder}: {item.incomplete}" for item in summarise_transfer(out).coders if item.incomplete]:
        raise IncompleteError("; ".join(gaps))


@with_roles("judge")
def consistency(
    run: Annotated[Path, typer.Argument(help="The folder of a search or a transfer.")],
    judge: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Labels the code. Default: as before, or the run's judge.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a new CSV sheet, for people to check the labels.")
    ] = None,
    blind: Annotated[bool, typer.Option("--blind", help="Leave the model's labels out of the sheet.")] = False,
    checked: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read a filled sheet, and give its agreement with the model.")
    ] = None,
    json: options.Json = False,
    *,
    roles: Roles,
) -> None:
    """Have a model label whether successful code shows the procedure that its metaphor implied."""
    import asyncio

    from masc.agents.consistency import audit_consistency, audited_cases, usual_auditor
    from masc.cli.report import describe_consistency, write_report
    from masc.report.cases import read_agreement, write_sheet

    if export and export.exists():
        raise InputError(f"{export} exists, and may hold people's answers; name a new file")
    if export and export.suffix.lower() != ".csv":
        raise InputError("--export writes CSV; name a file that ends in .csv")
    if export:
        check_writable(export)
    if blind and not export:
        raise InputError("--blind goes with --export")
    if checked:  # A bad sheet is refused before any model is asked.
        read_agreement(checked, audited_cases(run))
    name = options.recorded_model(usual_auditor(run), "--judge") if judge is None else judge
    model = roles.load("judge", name)
    with resumable():
        asyncio.run(audit_consistency(run, model))
    cases = audited_cases(run)
    if export and cases:
        write_sheet(export, cases, blind)
        notice(f"Wrote {len(cases)} cases to {export}. Put yes or no under `consistent`, and give it to --checked.")
    agreement = read_agreement(checked, cases) if checked else None
    audits: dict[str, Consistency] = {
        name: table.consistency for name, table in write_report(run, run / "report.html").tables if table.consistency
    }
    if json:
        print_json(
            {
                "consistency": {name: audit.model_dump(mode="json") for name, audit in audits.items()},
                "cases": [case.model_dump(mode="json") for case in cases],
                "checked": agreement.model_dump(mode="json") if agreement else None,
            }
        )
        return
    if not cases:
        say("No final metaphor has a success, so there is nothing to audit or export.")
    for name, audit in audits.items():
        say(f"{name}\n{describe_consistency(audit)}")
    if agreement:
        _print_agreement(agreement)


@with_roles("judge")
def rejudge(
    run: _Run,
    out: Annotated[Path, typer.Option(metavar="NEW", help="The new run's folder. The same command resumes it.")],
    judge: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Reads the code again. Default: no model is asked.")
    ] = None,
    parallel: Annotated[int, typer.Option(min=1, help="Tasks under way at once.")] = 8,
    json: options.Json = False,
    *,
    roles: Roles,
) -> None:
    """Judge a run's programs again with today's sandbox and analysers, generating nothing, and show what changed."""
    import asyncio

    from masc.agents.rejudge import rejudge as judge_again
    from masc.run.plan import Plan
    from masc.run.store import read_run

    with read_run(run) as store:
        count = sum(1 for _ in store.each(Plan))
    model = None if judge is None else roles.load("judge", judge)
    with resumable(), progress("Rejudging", count) as advance:
        asyncio.run(judge_again(run, out, model, parallel=parallel, on_task=advance))
    report(out, out / "report.html", json=json)


def _print_agreement(result: "Agreement") -> None:
    interval = result.agreement.interval_95
    spread = " (95% interval {:.0%} to {:.0%})".format(*interval) if interval else ""
    kappa = "undefined" if result.kappa is None else f"{result.kappa:.2f}"
    say(f"\nThe sheet agrees with the model on {result.agreement} cases{spread}; Cohen's kappa is {kappa}.")
    say(f"  consistent by the model alone: {result.only_model}; by the sheet alone: {result.only_people}")
    say(f"  by the sheet, {result.consistent_by_people} distinct successful programs are consistent")
