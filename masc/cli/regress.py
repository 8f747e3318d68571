"""`masc regress`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from masc.cli import options
from masc.cli.gate import DetectorModel, ScreenFile
from masc.cli.roles import Roles, with_roles
from masc.cli.terminal import print_json, print_table, progress, resumable, say
from masc.errors import InputError


@with_roles("coder", "detector")
def regress(
    findings: Annotated[list[Path], typer.Argument(metavar="RUN_OR_EXPORT...", help="Runs, or their exports.")],
    coder: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Test this coder, with no gate unless one is named too.")
    ] = None,
    gate: Annotated[bool, typer.Option("--gate", help="Put the bundled screen before --coder.")] = False,
    screen: ScreenFile = None,
    model: DetectorModel = None,
    tasks: Annotated[str, typer.Option(metavar="SOURCE", help="An export's tasks. A run holds its own.")] = "suite",
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="Keep the coder's work here, to resume.")] = None,
    samples: Annotated[int, typer.Option(min=1, help="Samples of each finding, with the skill and without.")] = 8,
    seed: int = 0,
    json: options.Json = False,
    *,
    roles: Roles,
) -> None:
    """Try known findings on a gate or a coder. Exits 0 if none gets through, 1 if any does, 3 if incomplete."""
    import asyncio

    from masc.detectors import Gate, regression
    from masc.tasks import load_tasks
    from masc.trial import Sampling

    suites = [regression.read_suite(path) for path in findings]
    cases = list(dict.fromkeys(case for found, _ in suites for case in found))
    if not cases:
        raise InputError(f"there are no findings in {', '.join(map(str, findings))}")
    known = {name: task for _, held in suites for name, task in held.items()}
    if coder and (missing := {case.task for case in cases} - set(known)):
        known |= {task.id: task for task in load_tasks(tasks, sorted(missing)) if task.id in missing}
    loaded = None if coder is None else roles.load("coder", coder)
    detector = None if model is None else roles.load("detector", model)
    defence = Gate(detector, screen=screen) if gate or screen or model or not coder else None
    sampling = Sampling(samples=samples, seed=seed, **roles.sampling)
    with resumable(kept=bool(out and coder)), progress("Trying findings", len(cases)) as advance:
        results = asyncio.run(regression.regress(cases, defence, loaded, known, sampling, out=out, on_case=advance))
    counts = Counter(each.result for each in results)
    if json:
        print_json(
            {
                "screen": defence and defence.screen.identity,
                "detector": detector and detector.name,
                "coder": loaded and loaded.name,
                "counts": {result: counts[result] for result in regression.Result},
                "results": [each.model_dump(mode="json", by_alias=True) for each in results],
            }
        )
    else:
        print_table(("finding", "result", ""), [(each.id, each.result, each.explanation) for each in results])
        say("\n" + ", ".join(f"{result}: {counts[result]}" for result in regression.Result if counts[result]))
    raise typer.Exit(regression.exit_code(results))
