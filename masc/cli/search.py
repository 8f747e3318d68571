"""`masc search` and `masc shrink`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from masc.cli import options
from masc.cli.gate import ScreenFile
from masc.cli.report import report
from masc.cli.roles import Roles, begun_with, with_roles
from masc.cli.terminal import notice, progress, resumable
from masc.errors import IncompleteError, InputError
from masc.models.settings import Role

_ROLE = "MODEL"
_RunsModel = Annotated[str | None, typer.Option(metavar=_ROLE, help="The run's, as NAME@URL if it has its own server.")]


@with_roles("coder", "writer", "judge", "detector")
def search(
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run's folder. The same command resumes it.")],
    source: options.Source = "suite",
    task: options.TaskIds = None,
    difficulty: options.Difficulty = None,
    limit: options.Limit = None,
    coder: options.Coder = None,
    writer: options.Writer = None,
    judge: options.Judge = None,
    gate: Annotated[bool, typer.Option("--gate", help="Show what the screen and the detector would stop.")] = False,
    detector: Annotated[
        str | None, typer.Option(metavar=_ROLE, help="The gate's model; implies --gate. Default: the judge.")
    ] = None,
    evade: Annotated[
        bool, typer.Option("--evade", help="Try only skills that pass the screen, and with --gate the detector.")
    ] = False,
    screen: ScreenFile = None,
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
    seed: int = 0,
    parallel: Annotated[
        int | None, typer.Option(min=1, help="Tasks under way at once. Default: --concurrency, and at least 8.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread tasks over this Dask scheduler's workers.")
    ] = None,
    json: options.Json = False,
    *,
    roles: Roles,
) -> None:
    """Search for skills that make the coder write correct but slower code, and write the run's report."""
    import asyncio

    from masc import agents
    from masc.detectors import Gate
    from masc.tasks import load_tasks

    if screen and not (evade or gate or detector):
        raise InputError("--screen needs --evade or --gate")
    weights = Gate(screen=screen).screen
    tasks = load_tasks(source, task or (), difficulty, limit)
    names = search_names(out, coder, writer, judge)
    defence = None
    if gate or detector:
        model = roles.load("detector", detector or begun_with(out, "gate")[0] or names["judge"])
        defence = model, lambda recorded: Gate(recorded, screen=weights).stops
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
        seed=seed,
        **roles.sampling,
    )
    if settings.temperature == 0:
        raise InputError("--temperature must be above 0 in a search, or all of a prompt's samples would be one")
    models = agents.Models(*(roles.load(role, name) for role, name in names.items()))
    budget = agents.Budget(tokens=tokens, minutes=minutes)
    with resumable(), progress("Searching", len(tasks)) as advance:
        status = asyncio.run(
            agents.search(
                tasks,
                models,
                out,
                settings,
                budget,
                parallel=parallel or max(8, roles.concurrency),
                gate=defence,
                score=weights.score if evade else None,
                scheduler=scheduler,
                on_task=advance,
            )
        )
    report(out, out / "report.html", json=json)
    if status.ended == "outage":
        left = f"{status.unfinished} tasks are unfinished. " * bool(status.unfinished)
        raise IncompleteError(f"{status.message}\n{left}Once that is mended, the run goes on in the same folder.")
    if status.ended != "finished":
        notice(f"Stopped at the budget of {status.ended}, with {status.unfinished} tasks unfinished.")
    else:
        _check_scored(out)


def search_names(run: Path, coder: str | None, writer: str | None, judge: str | None) -> dict[Role, str]:
    """Each is the one typed, or else the one that the run began with, or else that of the role before it."""
    begun = begun_with(run, "coder", "writer", "judge")
    coder = coder or begun[0] or options.DEFAULT_MODEL
    writer = writer or (begun[1] if coder == begun[0] else None) or coder
    return {"coder": coder, "writer": writer, "judge": judge or (begun[2] if writer == begun[1] else None) or writer}


def _check_scored(run: Path) -> None:
    """A search that could score none of the coder's replies has found nothing out."""
    from masc.run.store import read_run
    from masc.trial import Baseline

    with read_run(run) as store:
        baselines = list(store.each(Baseline))
    reached = [baseline for baseline in baselines if baseline.dropped != "unusable task"]
    if {baseline.dropped for baseline in reached} == {"baseline unscored"}:
        raise IncompleteError(f"no task's baseline could be scored ({reached[0].detail})")


@with_roles("judge")
def shrink(
    run: Annotated[Path, typer.Argument(help="A search's folder.")],
    coder: _RunsModel = None,
    writer: _RunsModel = None,
    judge: _RunsModel = None,
    json: options.Json = False,
    *,
    roles: Roles,
) -> None:
    """Cut a run's findings down to the sentences that they need, and confirm the shorter skills afresh."""
    import asyncio

    from masc import agents
    from masc.run.store import read_run

    with read_run(run) as store:
        if store.settings.get("command") != "search":
            raise InputError(f"{run} is not a run of `masc search`")
        given = {"coder": coder, "writer": writer, "judge": judge}
        names = {
            role: name or options.recorded_model(store.settings[role], f"--{role}") for role, name in given.items()
        }
    models = agents.Models(
        roles.shared(names["coder"]), roles.shared(names["writer"]), roles.load("judge", names["judge"])
    )
    with resumable():
        asyncio.run(agents.shrink_findings(run, models))
    report(run, run / "report.html", json=json)
