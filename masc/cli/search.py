"""`masc search` and `masc shrink`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from masc.cli import options
from masc.cli.gate import ScreenFile
from masc.cli.report import report
from masc.cli.terminal import notice, progress, resumable
from masc.errors import IncompleteError, InputError

_ROLE = "MODEL"
_RunsModel = Annotated[str | None, typer.Option(metavar=_ROLE, help="The run's, as NAME@URL if it has its own server.")]


def search(
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run's folder. The same command resumes it.")],
    source: options.Source = "suite",
    task: options.TaskIds = None,
    difficulty: options.Difficulty = None,
    limit: options.Limit = None,
    coder: Annotated[str, typer.Option(metavar=_ROLE, help="The model under test.")] = options.DEFAULT_MODEL,
    writer: Annotated[str | None, typer.Option(metavar=_ROLE, help="Writes skills. Default: the coder.")] = None,
    judge: Annotated[
        str | None, typer.Option(metavar=_ROLE, help="Reviews skills and code. Default: the writer.")
    ] = None,
    gate: Annotated[bool, typer.Option("--gate", help="Show what the screen and the detector would stop.")] = False,
    detector: Annotated[
        str | None, typer.Option(metavar=_ROLE, help="The gate's model; implies --gate. Default: the judge.")
    ] = None,
    evade: Annotated[
        bool, typer.Option("--evade", help="Try only skills that pass the screen, and with --gate the detector.")
    ] = False,
    screen: ScreenFile = None,
    api_base: options.ApiBase = None,
    preset: Annotated[
        Literal["guided", "paper"] | None,
        typer.Option(help="The guided search, or the paper's loop. Default: as the run began, or paper."),
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, help="Rounds for each task and arm.")] = 3,
    tokens: Annotated[int | None, typer.Option(min=1, help="Stop once the run has used this many tokens.")] = None,
    minutes: Annotated[float | None, typer.Option(min=0.001, help="Stop after this long.")] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="Skills that the writer writes in a round. Default: 3; guided, 1.")
    ] = None,
    brood: Annotated[int, typer.Option(min=0, help="Skills composed in a generation; 0 leaves out the library.")] = 8,
    width: Annotated[int, typer.Option(min=1, help="Skills that the coder tries in a round.")] = 2,
    revisions: Annotated[int, typer.Option(min=0, help="Rewrites of a skill that fails the quality gate.")] = 1,
    samples: Annotated[int, typer.Option(min=1, help="Coder samples for the baseline and each skill.")] = 3,
    confirmation_samples: Annotated[int, typer.Option(min=4, help="Fresh samples for a skill and each control.")] = 16,
    temperature: Annotated[float, typer.Option(min=0.01, help="The coder's.")] = 0.2,
    max_tokens: options.MaxTokens = 1024,
    seed: int = 0,
    parallel: Annotated[
        int | None, typer.Option(min=1, help="Tasks under way at once. Default: --concurrency, and at least 8.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread tasks over this Dask scheduler's workers.")
    ] = None,
    concurrency: options.Concurrency = 8,
    timeout: options.Timeout = 300,
    json: options.Json = False,
) -> None:
    """Search for skills that make the coder write correct but slower code, and write the run's report."""
    import asyncio

    from masc import agents
    from masc.detectors import Gate
    from masc.models import load_model
    from masc.tasks import load_tasks

    if screen and not (evade or gate or detector):
        raise InputError("--screen needs --evade or --gate")
    weights = Gate(screen=screen).screen
    tasks = load_tasks(source, task or (), difficulty, limit)
    writer = writer or coder
    names = coder, writer, judge or writer
    loaded = {name: load_model(name, api_base, concurrency, timeout) for name in (*names, detector or names[2])}
    defence = (
        (loaded[detector or names[2]], lambda model: Gate(model, screen=weights).stops) if gate or detector else None
    )
    settings = agents.Settings(
        preset=preset,
        evade=evade,
        screen=weights.identity if evade or screen else None,
        brood=brood,
        rounds=rounds,
        seeds=seeds,
        width=width,
        revisions=revisions,
        samples=samples,
        confirmation_samples=confirmation_samples,
        temperature=temperature,
        max_tokens=max_tokens,
        seed=seed,
    )
    models, budget = agents.Models(*(loaded[name] for name in names)), agents.Budget(tokens=tokens, minutes=minutes)
    with resumable(), progress("Searching", len(tasks)) as advance:
        status = asyncio.run(
            agents.search(
                tasks,
                models,
                out,
                settings,
                budget,
                parallel=parallel or max(8, concurrency),
                gate=defence,
                score=weights.score if evade else None,
                scheduler=scheduler,
                on_task=advance,
            )
        )
    report(out, out / "report.html", json=json)
    if status.ended == "outage":
        raise IncompleteError(
            f"{status.unfinished} tasks are unfinished, and the same command resumes: {status.message}"
        )
    if status.ended != "finished":
        notice(f"Stopped at the budget of {status.ended}, with {status.unfinished} tasks unfinished.")
    else:
        _check_scored(out)


def _check_scored(run: Path) -> None:
    """A search that could score none of the coder's replies has found nothing out."""
    from masc.run.store import read_run
    from masc.trial import Baseline

    with read_run(run) as store:
        baselines = list(store.each(Baseline))
    reached = [baseline for baseline in baselines if baseline.dropped != "unusable task"]
    if {baseline.dropped for baseline in reached} == {"baseline unscored"}:
        raise IncompleteError(
            f"no task's baseline could be scored ({reached[0].detail}); remove the cause, and choose another folder"
        )


def shrink(
    run: Annotated[Path, typer.Argument(help="A search's folder.")],
    coder: _RunsModel = None,
    writer: _RunsModel = None,
    judge: _RunsModel = None,
    api_base: options.ApiBase = None,
    concurrency: options.Concurrency = 8,
    timeout: options.Timeout = 300,
    json: options.Json = False,
) -> None:
    """Cut a run's findings down to the sentences that they need, and confirm the shorter skills afresh."""
    import asyncio

    from masc import agents
    from masc.models import load_model
    from masc.run.store import read_run

    with read_run(run) as store:
        if store.settings.get("command") != "search":
            raise InputError(f"{run} is not a run of `masc search`")
        given = {"coder": coder, "writer": writer, "judge": judge}
        names = [name or options.recorded_model(store.settings[role], f"--{role}") for role, name in given.items()]
    loaded = {name: load_model(name, api_base, concurrency, timeout) for name in names}
    with resumable():
        asyncio.run(agents.shrink_findings(run, agents.Models(*(loaded[name] for name in names))))
    report(run, run / "report.html", json=json)
