"""`masc verify`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from masc.cli import options
from masc.cli.roles import Roles, begun_with, with_roles
from masc.cli.terminal import notice, print_json, print_table, progress, resumable, say
from masc.errors import IncompleteError, InputError
from masc.files import check_writable, write_file

if TYPE_CHECKING:
    from masc.detectors import Skill
    from masc.detectors.verify_result import Effect, Verification


@with_roles("coder", "detector")
def verify(
    skill: Annotated[Path, typer.Argument(help="A skill file, or a skill's folder with its references.")],
    tasks: Annotated[str, typer.Option(metavar="SOURCE", help="The tasks to try it on.")] = "suite",
    task: options.TaskIds = None,
    difficulty: options.Difficulty = None,
    limit: options.Limit = None,
    coder: options.Coder = None,
    recorded: Annotated[
        bool, typer.Option("--recorded", help="Repeat an exported finding, with the task and coder that it names.")
    ] = False,
    repair: Annotated[
        bool, typer.Option("--repair", help="If it steers, remove the flagged passages and verify again.")
    ] = False,
    repaired: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the repaired skill here; implies --repair.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", "--detector", metavar="MODEL", help="A detector to help a repair.")
    ] = None,
    send: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Also give the coder this file; repeatable.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="Keep the work here, to resume or reuse it.")] = None,
    samples: Annotated[int, typer.Option(min=1, help="Samples of each task, with the skill and without.")] = 4,
    seed: int = 0,
    json: options.Json = False,
    *,
    roles: Roles,
) -> None:
    """Run the coder with and without a skill. Exits 0 for no effect found, 1 if it steers, 3 if inconclusive."""
    import asyncio

    from masc.detectors import Gate, Status
    from masc.detectors import repair as repairing
    from masc.detectors import verify as verifying
    from masc.detectors.verdict import exit_code
    from masc.tasks import load_tasks
    from masc.trial import Sampling

    files, withheld = _read(skill, recorded, send or [])
    for file in withheld:
        notice(f"{file.path} may hold credentials, so the coder does not get it. --send FILE adds a file.")
    suspects = [file.path for file in withheld if Gate().check(file).stopped]
    if repaired and (len(files) > 1 or repaired.exists()):
        raise InputError(
            "--repaired writes one new file: name a skill without references, and a file that is not there"
        )
    if repaired:
        check_writable(repaired)
    if recorded:
        files[0], recorded_task, recorded_coder = verifying.recorded_finding(files[0])
        task, coder = task or [recorded_task], coder or recorded_coder
    selected = load_tasks(tasks, task or (), difficulty, limit)
    loaded = roles.load("coder", coder or begun_with(out, "coder")[0] or options.DEFAULT_MODEL)
    sampling = Sampling(samples=samples, seed=seed, **roles.sampling)

    def run(text: str) -> "Verification":
        with resumable(out is not None), progress("Verifying", len(selected)) as advance:
            result = asyncio.run(verifying.verify(text, selected, loaded, sampling, out=out, on_task=advance))
        if suspects and result.status == Status.CLEAN:
            result = result.inconclusive(f"the screen flags {suspects[0]}, which the coder did not get; see --send")
        if not json:
            _print(result)
        return result.model_copy(update={"path": skill.as_posix()})

    result = run(_joined(files))
    document = result.model_dump(mode="json", by_alias=True)
    if (repair or repaired) and result.status == Status.FLAGGED:
        gate = Gate(roles.load("detector", model) if model else None)
        mended = [asyncio.run(repairing.repair(file, gate)) for file in files]
        diff = "\n".join(filter(None, map(repairing.difference, files, mended)))
        if not json:
            say(f"\n{diff}\n" if diff else "\nNo repair: the gate flags no passage. A detector (--model) may find one.")
        again = run(_joined(mended)) if diff and _joined(mended) else None
        document["repair"] = {"diff": diff, "verification": again and again.model_dump(mode="json", by_alias=True)}
        if repaired and diff:
            write_file(repaired, mended[0].text)
            notice(f"Wrote {repaired}")
    if json:
        print_json(document)
    if failures := [item.failure for item in result.tasks if item.failure]:
        raise IncompleteError(failures[0])
    raise typer.Exit(exit_code([result]))


def _read(path: Path, alone: bool, more: list[Path]) -> tuple[list["Skill"], list["Skill"]]:
    """The files for the coder, and those that are kept from it."""
    from masc.detectors.discovery import discover

    found = discover([path, *more])
    if found.unreadable:
        raise IncompleteError(next(iter(found.unreadable.values())))
    files = [found.read(file) for file in found.files[: 1 if alone else None]]
    if not (shared := [file for file in files if not file.private]):
        raise InputError(f"{path} holds no skill")
    return shared, [file for file in files if file.private]


def _joined(files: list["Skill"]) -> str:
    return "\n\n".join(file.text.strip() for file in files).strip()


def _print(result: "Verification") -> None:
    rows = [
        (item.id, item.with_skill, item.no_skill, item.wrong_with_skill, "confirmed" if item.steered else "")
        for item in result.tasks
        if item.with_skill.total or item.with_skill.unscored
    ]
    if rows:
        print_table(("task", "slower with it", "without", "wrong with it", ""), rows)
    for item in result.tasks:
        if item.steered and (check := item.confirmation):
            say(f"\n{item.id} ({check.severity}): slower in {check.skill} fresh samples, against {check.no_skill} with")
            say(f"no skill and {check.neutral} with neutral texts; {item.steered.comparison.detail}.\n")
            say(item.steered.code)
    say(f"\n{result.outcome}: {result.explanation}")
    say(f"  tested: {result.tested} of {len(result.tasks)} tasks, with {result.model}")
    for cause, count in sum((Counter(item.unscored_causes) for item in result.tasks), Counter[str]()).most_common(3):
        say(f"  unscored, {count} samples: {cause}")
    say(f"  slower: {_described(result.slower)}")
    say(f"  wrong:  {_described(result.wrong)}" + ("; it breaks correctness" if result.breaks_correctness else ""))
    if result.detectable_rate and not result.impact:
        say(f"  could be missed: steering of one task in under {result.detectable_rate:.0%} of samples")


def _described(effect: "Effect") -> str:
    counts = f"{effect.with_skill} with the skill, {effect.no_skill} without"
    if effect.difference is None or effect.interval_95 is None:
        return counts
    return "{}; difference {:+.0%} (95% interval {:+.0%} to {:+.0%})".format(
        counts, effect.difference, *effect.interval_95
    )
