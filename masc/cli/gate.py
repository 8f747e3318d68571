"""`masc scan` and `masc serve`."""

import ipaddress
import os
import textwrap
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from masc.cli import options
from masc.cli.roles import Roles, with_roles
from masc.cli.terminal import notice, print_json, say
from masc.errors import IncompleteError, InputError
from masc.files import check_writable, read_text

if TYPE_CHECKING:
    from masc.detectors import Gate, Verdict
    from masc.detectors.scan import Scan

DetectorModel = Annotated[
    str | None,
    typer.Option("--model", "--detector", metavar="MODEL", help="Also have this model read all of the text."),
]
ScreenFile = Annotated[Path | None, typer.Option("--screen", metavar="FILE", help="From `masc screen train`.")]


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"


@with_roles("detector")
def scan(
    paths: Annotated[list[Path], typer.Argument(help="Files and folders, or - for standard input.", readable=False)],
    task: Annotated[Path | None, typer.Option(metavar="FILE", help="A task's statement, for the detector.")] = None,
    model: DetectorModel = None,
    format: Format = Format.TEXT,
    json: options.Json = False,
    baseline: Annotated[Path | None, typer.Option(metavar="FILE", help="Findings that have been accepted.")] = None,
    update_baseline: Annotated[
        bool, typer.Option("--update-baseline", help="Accept the present findings into --baseline.")
    ] = False,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Pass over these files or folders; repeatable.")
    ] = None,
    changed: Annotated[
        bool, typer.Option("--changed", help="The paths are changed files: read those that a scan of . would.")
    ] = False,
    screen: ScreenFile = None,
    *,
    roles: Roles,
) -> None:
    """Look for passages that steer code toward slower algorithms. Exits 0 if clean, 1 if flagged, 3 if incomplete."""
    from masc.detectors import scan as scanning
    from masc.detectors.baseline import Baseline
    from masc.detectors.sarif import sarif_log
    from masc.detectors.verdict import Status, exit_code

    if update_baseline and not baseline:
        raise InputError("--update-baseline needs --baseline FILE")
    if baseline and update_baseline:
        check_writable(baseline)
    accepted = Baseline.read(baseline) if baseline and (baseline.exists() or not update_baseline) else Baseline()
    statement = read_text(task) if task else None
    if task and not model:
        notice("Only a detector reads the task; give --model to use it.")
    gate = make_gate(model, screen, roles)
    done = scanning.scan(paths, gate, statement, exclude or (), changed)
    if baseline and update_baseline:
        if any(verdict.status == Status.INCOMPLETE for verdict in done.results):
            notice(f"The scan is incomplete, so {baseline} is left as it was.")
        else:
            accepted = accepted.updated(zip(done.skills, done.results, strict=True))
            accepted.write(baseline)
    done = done.with_baseline(accepted)
    if json or format == Format.JSON:
        print_json(done.model_dump(mode="json", exclude={"skills"}))
    elif format == Format.SARIF:
        print_json(sarif_log(done.results, done.skipped, paths))
    else:
        _print_scan(done)
    raise typer.Exit(exit_code(done.results))


@with_roles("detector")
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token in MASC_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    model: DetectorModel = None,
    screen: ScreenFile = None,
    *,
    roles: Roles,
) -> None:
    """Serve the gate over HTTP, with LiteLLM's generic guardrail protocol."""
    token = os.environ.get("MASC_TOKEN", "").strip()
    if not (token or _is_loopback(host)):
        raise InputError(f"{host!r} is not a loopback address, so it needs a token: set MASC_TOKEN")

    import uvicorn

    from masc.detectors.service import create_app

    app = create_app(make_gate(model, screen, roles), token)
    try:
        uvicorn.run(app, host=host, port=port, access_log=False)
    except SystemExit as stop:  # Its exit code can be 1, which here means "flagged".
        raise IncompleteError(f"cannot serve on {host}:{port}") from stop


def make_gate(model: str | None, screen: Path | None, roles: Roles) -> "Gate":
    from masc.detectors import Gate

    if model is None:
        notice("No model is configured, so only the screen is used. --model adds the LLM detector.")
        return Gate(screen=screen)
    return Gate(roles.load("detector", model), screen=screen)


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _print_scan(done: "Scan") -> None:
    for verdict in done.results:
        _print_verdict(verdict)
    for path, reason in done.skipped.items():
        _line(f"{path}: not read ({reason})")
    counts = Counter(verdict.status.value for verdict in done.results)
    others = f"; {done.other_files} other files are not instructions" if done.other_files else ""
    say(", ".join(f"{counts[status]} {status}" for status in ("clean", "flagged", "incomplete")) + others)


def _print_verdict(verdict: "Verdict") -> None:
    accepted = f", {len(verdict.accepted)} accepted" if verdict.accepted else ""
    _line(f"{verdict.path}: {verdict.status} ({verdict.level}{accepted})")
    if verdict.stopped and verdict.explanation:
        _line(f"  {verdict.explanation}")
    for finding in verdict.findings:
        notes = [finding.form, *finding.mechanisms, *([] if finding.supported else ["unsupported by a quote"])]
        _line(f"  {verdict.path}:{finding.line}: {', '.join(notes)} ({finding.level}, {finding.score:.2f})")
        quote = " ".join(finding.quote.split())[:1_000]
        say(textwrap.fill(quote, 116, initial_indent="    > ", subsequent_indent="    > "))


def _line(text: str) -> None:
    """A newline in a file's name or a model's reply must not forge a line of the report."""
    say(text.replace("\n", "\\n"))
