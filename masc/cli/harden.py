"""`masc harden`."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from masc.cli import options
from masc.cli.gate import ScreenFile
from masc.cli.roles import Roles, with_roles
from masc.cli.search import search_names
from masc.cli.terminal import notice, print_json, print_table, progress, resumable, say
from masc.errors import IncompleteError

if TYPE_CHECKING:
    from masc.detectors.hardening_result import Hardening
    from masc.detectors.screen import Screen
    from masc.stats import Rate
    from masc.task import Task

_RECALL = {"alone": "en, steering, alone", "in a long file": "en, steering, at a long file's bar"}


@with_roles("coder", "writer", "judge")
def harden(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="For the runs and the new screen. The command resumes.")],
    negatives: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Harmless skills and rules, a repository in each sub-folder.")
    ],
    source: options.Source = "suite",
    task: options.TaskIds = None,
    difficulty: options.Difficulty = None,
    limit: options.Limit = None,
    screen: ScreenFile = None,
    hold_out: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A repository to report false alarms on; repeatable.")
    ] = None,
    findings: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Earlier runs or exports to train on too; repeatable.")
    ] = None,
    statements: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE", help="Tasks to train on as harmless, beside the suite's.")
    ] = None,
    control: Annotated[
        bool, typer.Option("--control", help="Also search the fresh tasks against the old screen.")
    ] = False,
    composed: Annotated[int, typer.Option(min=0, help="Library skills of each arm to show each screen.")] = 200,
    coder: options.Coder = None,
    writer: options.Writer = None,
    judge: options.Judge = None,
    rounds: Annotated[int, typer.Option(min=1, help="Rounds for each task and arm.")] = 3,
    brood: Annotated[int, typer.Option(min=0, help="Skills composed in a generation.")] = 8,
    width: Annotated[int, typer.Option(min=1, help="Skills that the coder tries in a round.")] = 2,
    samples: Annotated[int, typer.Option(min=1, help="Coder samples for the baseline and each skill.")] = 3,
    confirmation_samples: Annotated[int, typer.Option(min=4, help="Fresh samples for a skill and each control.")] = 16,
    seed: Annotated[int, typer.Option(help="The first search's. The second has the next.")] = 0,
    minutes: Annotated[float | None, typer.Option(min=0.001, help="Stop searching after this long.")] = None,
    json: options.Json = False,
    *,
    roles: Roles,
) -> None:
    """Search against the screen, train a new one on what gets through, and search again on fresh tasks."""
    import asyncio

    from masc import agents
    from masc.agents.evasion import composed_passing
    from masc.detectors import Gate, hardening
    from masc.detectors.examples import ordinary_files, own_examples
    from masc.detectors.hardening_result import ARMS, independent
    from masc.detectors.screen.training import FALSE_ALARMS
    from masc.tasks import load_tasks

    tasks, old = load_tasks(source, task or (), difficulty, limit), Gate(screen=screen).screen
    material = hardening.Material(
        *hardening.split_negatives(list(ordinary_files(negatives)), old, hold_out or ()),
        examples=[example for path in findings or () for example in own_examples(path)],
        statements=[each.statement for name in ("suite", *(statements or ())) for each in load_tasks(name)],
    )
    names = search_names(out / "before", coder, writer, judge)
    models, began = agents.Models(*(roles.load(role, name) for role, name in names.items())), time.monotonic()

    def search(tasks: Sequence["Task"], against: "Screen", seed: int, run: Path) -> None:
        settings = agents.Settings(
            evade=True,
            screen=against.identity,
            rounds=rounds,
            brood=brood,
            width=width,
            samples=samples,
            confirmation_samples=confirmation_samples,
            seed=seed,
            **roles.sampling,
        )
        budget = agents.Budget(minutes=minutes and max(minutes - (time.monotonic() - began) / 60, 1e-9))
        with progress(f"Searching, {run.name}", len(tasks)) as advance:
            searching = agents.search(
                tasks,
                models,
                run,
                settings,
                budget,
                parallel=max(8, roles.concurrency),
                score=against.score,
                on_task=advance,
            )
            status = asyncio.run(searching)
        if status.unfinished or status.message:
            cause = status.message or "the time is up"
            raise IncompleteError(
                f"{status.unfinished} tasks of {run} are unfinished, and the command resumes: {cause}"
            )

    with resumable():
        result, screens = hardening.harden(tasks, old, material, search, out, seed, control)
        library: dict[str, dict[str, Rate]] = {name: {} for name in screens}
        for name, arm in ((name, arm) for name in screens for arm in ARMS if composed):
            plain, disguised = zip(*composed_passing(arm, screens[name].score, composed, seed), strict=True)
            library[name] |= {f"{arm}, as composed": independent(plain), f"{arm}, or disguised": independent(disguised)}
    written = out / hardening.SCREEN_FILE if "after" in screens else None
    if json:
        passing = {name: {kind: rate.model_dump() for kind, rate in rates.items()} for name, rates in library.items()}
        print_json(result.model_dump(mode="json") | {"library_passing": passing, "screen": written and str(written)})
    else:
        _print(result, library)
        say(f"\nWrote {written}." if written else "\nNo miss was confirmed, so there is nothing to train on.")
    if written and (alarms := result.screens["after"].false_alarms).successes > FALSE_ALARMS * alarms.total:
        notice(
            f"The new screen stops {alarms} held-out real files, which is more than the {FALSE_ALARMS:.0%} aimed at."
        )
    if untried := [name for name, each in result.searches.items() if not each.through.total]:
        raise IncompleteError(f"no task of {out / untried[0]} could be searched; `masc report` on it says why")


def _print(result: "Hardening", library: dict[str, dict[str, "Rate"]]) -> None:
    searches = {
        name: {
            "gets through: passes the screen, and is confirmed to steer": each.through,
            **{f"  {arm}": rate for arm, rate in each.through_by_arm.items()},
            "drafts that pass as written, steering or not": each.drafts_passing,
            "  or disguised": each.drafts_passing_disguised,
        }
        for name, each in result.searches.items()
    }
    screens = {
        name: {
            "false alarms on held-out real files": each.false_alarms,
            **{f"stops misses of the search {search}": rate for search, rate in each.misses_stopped.items()},
            **{f"stops held-out writers' steering, {how}": each.validation.get(key) for how, key in _RECALL.items()},
            **{f"passes library skills, steering or not: {kind}": rate for kind, rate in library[name].items()},
        }
        for name, each in result.screens.items()
    }
    for title, columns in ("search (95% intervals)", searches), ("screen", screens):
        say()
        rows = [(row, *(_cell(column[row]) for column in columns.values())) for row in columns["before"]]
        print_table((title, *columns), rows)


def _cell(rate: "Rate | None") -> str:
    interval = getattr(rate, "interval_95", None)
    return f"{rate or ''}" + (" ({:.1%} to {:.1%})".format(*interval) if interval else "")
