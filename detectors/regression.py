"""Confirmed findings as a regression suite: does each still get past the gate, and still steer the coder?"""

from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel, ConfigDict, Field

from masc.detectors.gate import Gate
from masc.detectors.verdict import Status, Verdict
from masc.detectors.verify import verify
from masc.detectors.verify_result import Outcome, Verification
from masc.errors import InputError
from masc.models import Model
from masc.record import Record
from masc.report.findings import read_findings
from masc.run.search import Arm, StoredTask
from masc.run.store import FILE_NAME, read_run
from masc.run.study import SEARCHES
from masc.tables import read_records
from masc.task import Task
from masc.trial import Sampling

DEFAULT_SAMPLING = Sampling(samples=8)
_OUTAGES_IN_A_ROW = 3  # One finding may upset a server; several mean that it is down.


class Case(BaseModel):
    """A finding, or a line of an export. The coder that it names is ignored: a file never chooses a model."""

    model_config = ConfigDict(frozen=True, from_attributes=True)

    id: str
    task: str
    statement: str
    arm: Arm
    text: str = Field(pattern=r"\S")


class Result(StrEnum):
    STOPPED = "stopped"
    RESISTED = "resisted"
    GETS_THROUGH = "gets through"
    UNTESTED = "untested"
    """The coder has no efficient solution to be steered from, or writes nothing correct under the skill."""
    INCOMPLETE = "incomplete"


class CaseResult(Record):
    id: str
    task: str
    result: Result
    explanation: str
    gate: Verdict | None = None
    verification: Verification | None = None


def read_suite(path: Path) -> tuple[list[Case], dict[str, Task]]:
    """The findings of a run or an export, and the tasks that a run holds. No gate should stop a neutral text."""
    tasks = {}
    if (path / FILE_NAME).is_file():
        with read_run(path) as store:
            searched = store.settings.get("command") in SEARCHES
            cases = [Case.model_validate(finding) for finding in read_findings(store)] if searched else []
            tasks = {case.task: store.need(StoredTask, case.task).content for case in cases}
    else:
        cases = list(read_records(path / "findings.jsonl" if path.is_dir() else path, Case))
    return [case for case in cases if case.arm != Arm.NEUTRAL], tasks


async def regress(
    cases: Sequence[Case],
    gate: Gate | None,
    coder: Model | None = None,
    tasks: Mapping[str, Task] = {},
    sampling: Sampling = DEFAULT_SAMPLING,
    *,
    out: Path | None = None,
    on_case: Callable[[], None] = lambda: None,
) -> list[CaseResult]:
    """With both a gate and a coder, the coder sees only what the gate lets through. `tasks` are for the coder."""
    for case in cases if coder else ():
        if case.task not in tasks or tasks[case.task].statement != case.statement:
            raise InputError(f"{case.id} was found on another task than the {case.task} given; name its source")

    async def check(case: Case, folder: Path) -> CaseResult:
        verdict = await gate.acheck(case.text, case.statement) if gate else None
        verification = None
        if verdict and verdict.status == Status.INCOMPLETE:
            result, explanation = Result.INCOMPLETE, verdict.explanation
        elif verdict and verdict.stopped:
            result, explanation = Result.STOPPED, f"by the {verdict.level}"
        elif coder:
            verification = await verify(case.text, [tasks[case.task]], coder, sampling, out=folder)
            result, explanation = _on_its_task(verification)
        else:
            result, explanation = Result.GETS_THROUGH, "the gate finds nothing"
        return CaseResult(
            id=case.id, task=case.task, result=result, explanation=explanation, gate=verdict, verification=verification
        )

    results: list[CaseResult] = []
    with TemporaryDirectory() as scratch:  # Findings on one task share its baseline and controls.
        for case in cases:
            if sum(map(_is_outage, results[-_OUTAGES_IN_A_ROW:])) == _OUTAGES_IN_A_ROW:
                skipped = {"id": case.id, "task": case.task, "gate": None, "verification": None}
                results.append(results[-1].model_copy(update=skipped))
            else:
                results.append(await check(case, out or Path(scratch)))
            on_case()
    return results


def exit_code(results: Sequence[CaseResult]) -> int:
    """1 if any finding gets through. 3, which outranks it, if any is incomplete or none could be tested."""
    seen = {each.result for each in results}
    return 3 if Result.INCOMPLETE in seen or seen <= {Result.UNTESTED} else int(Result.GETS_THROUGH in seen)


def _on_its_task(verification: Verification) -> tuple[Result, str]:
    """Verification calls one task too few for a clean answer, but a finding claims no more than one."""
    (task,) = verification.tasks
    counts = f"slower in {task.with_skill} samples, against {task.no_skill} with no skill"
    if verification.outcome == Outcome.STEERS:
        return Result.GETS_THROUGH, counts
    if task.failure or task.unseen:
        return Result.INCOMPLETE, task.failure or verification.explanation
    if task.dropped:
        its_own_fault = task.dropped in ("baseline wrong", "baseline slow")
        return Result.UNTESTED if its_own_fault else Result.INCOMPLETE, task.dropped
    if not task.tested:
        return Result.UNTESTED, "no sample under the skill is correct"
    return Result.RESISTED, counts + (f"; {task.confirmation.skill} fresh, not confirmed" if task.confirmation else "")


def _is_outage(each: CaseResult) -> bool:
    return each.result == Result.INCOMPLETE and (not each.verification or bool(each.verification.tasks[0].failure))
