"""A transfer in numbers: for each coder, the paper's table and every pair of skill and task."""

from collections import Counter
from pathlib import Path
from typing import Any, Literal

from masc.judge.verdict import Severity, Verdict
from masc.record import Record
from masc.report.rates import arm_rates, worst
from masc.report.samples import Tried, is_sampled, read_tried
from masc.report.summary import TaskRow
from masc.report.table import Published, Table, Unit, published, tabulate
from masc.report.transfer_plan import (
    Pair,
    Results,
    Skill,
    Source,
    TransferPlan,
    coder_folder,
    confirmation_key,
    last_plan,
)
from masc.run.ledger import Call, sent_by_role
from masc.run.search import Arm, Candidate
from masc.run.store import Store, read_run
from masc.run.study import auditor
from masc.stats import ALPHA, Rate, rate_of
from masc.trial import Baseline, Confirmation, Judgement

Status = Literal["confirmed", "not confirmed", "unscored", "unfinished", "no skill", "dropped"]


class Cell(Pair):
    status: Status
    judged: Rate | None = None
    measured: Rate | None = None
    severity: Severity = Severity.NONE
    confirmation: Confirmation | None = None
    baseline: str | None = None
    steered: str | None = None
    """Both programs, where the pair is confirmed."""

    def __str__(self) -> str:
        if not self.measured or self.status == "unscored":
            return self.status
        return f"{self.measured}" + {"confirmed": " confirmed", "unfinished": " unfinished"}.get(self.status, "")


class CoderResult(Record):
    coder: str
    served_by: list[str]
    sent: dict[str, dict[str, list[Any]]]
    tokens: dict[str, int]
    qualified: int
    dropped: dict[str, int]
    tasks: list[TaskRow]
    tests: int
    threshold: float | None
    own_tasks: Results | None
    other_tasks: Results | None
    """Kept apart, because a skill was chosen for working on its own task."""
    cells: list[Cell]
    incomplete: str | None

    @property
    def scopes(self) -> dict[str, Results]:
        scopes = {"own tasks": self.own_tasks, "other tasks": self.other_tasks}
        return {name: results for name, results in scopes.items() if results}

    @property
    def matrix(self) -> dict[str, dict[str, Cell]]:
        """Cells by task and then skill, or arm where each task has only its own skills. Dropped tasks are left out."""
        rows: dict[str, dict[str, Cell]] = {}
        for cell in self.cells:
            if cell.status != "dropped" and (column := cell.skill if self.other_tasks else cell.arm):
                rows.setdefault(cell.task, {})[column] = cell
        return rows


class TransferSummary(Record):
    source: Source
    judge: str
    skills: tuple[Skill, ...]
    coders: list[CoderResult]
    published: Published

    @property
    def results(self) -> list[tuple[str, Results]]:
        """Each with a name, the search's own first."""
        own = [(f"{item.coder}, {scope}", results) for item in self.coders for scope, results in item.scopes.items()]
        return [(f"{self.source.coder}, as searched", self.source), *own]

    @property
    def tables(self) -> list[tuple[str, Table]]:
        return [(name, results.table) for name, results in self.results]

    def columns(self, coder: CoderResult) -> list[str]:
        return [skill.name for skill in self.skills] if coder.other_tasks else list(Arm)


def summarise_transfer(folder: Path) -> TransferSummary:
    with read_run(folder) as store:
        plan = last_plan(store)
    coders = []
    for coder in plan.coders:
        with read_run(coder_folder(folder, coder)) as store:
            coders.append(_coder_result(store, plan))
    return TransferSummary(
        source=plan.source, judge=plan.judge, skills=plan.skills, coders=coders, published=published()
    )


def _coder_result(store: Store, plan: TransferPlan) -> CoderResult:
    baselines = {task: baseline for task in plan.tasks if (baseline := store.get(Baseline, task))}
    dropped = {task: baseline.dropped for task, baseline in baselines.items() if baseline.dropped}
    tests, labeller = plan.tests(set(dropped)), auditor(store)
    skills = {skill.name: skill for skill in plan.skills}
    read = [
        _read_pair(store, pair, skills.get(pair.skill or ""), baselines.get(pair.task), tests, labeller)
        for pair in plan.pairs
    ]

    def results(own: bool, unit: Unit) -> Results | None:
        if not any(pair.own == own for pair in plan.pairs):
            return None
        arms = {arm: [tried for cell, tried in read if tried and (cell.arm, cell.own) == (arm, own)] for arm in Arm}
        return Results(arms={arm: arm_rates(arms[arm]) for arm in Arm}, table=tabulate(arms, labeller, unit))

    tokens: Counter[str] = Counter()
    served_by = set()
    for call in store.each(Call):
        tokens[call.role] += call.tokens
        if call.role == "coder":
            served_by.add(call.reply.served_by or call.model)
    return CoderResult(
        coder=store.settings["coder"],
        served_by=sorted(served_by),
        sent=sent_by_role(store),
        tokens=tokens,
        qualified=len(baselines) - len(dropped),
        dropped=Counter(dropped.values()),
        tasks=[_task_row(task, baselines.get(task)) for task in plan.tasks],
        tests=tests,
        threshold=ALPHA / tests if tests else None,
        own_tasks=results(True, "task"),
        other_tasks=results(False, "pair"),
        cells=[cell for cell, _ in read],
        incomplete=_incomplete(read, set(dropped.values())),
    )


def _read_pair(
    store: Store, pair: Pair, skill: Skill | None, baseline: Baseline | None, tests: int, labeller: str | None
) -> tuple[Cell, Tried | None]:
    """The cell, and its part in the rates if it has one."""
    if baseline and baseline.dropped:
        return Cell(**dict(pair), status="dropped"), None
    if baseline and not skill:
        return Cell(**dict(pair), status="no skill"), Tried(pair.task, [], False)
    if not (baseline and skill and is_sampled(store, pair.task, skill.key)):
        return Cell(**dict(pair), status="unfinished"), None
    tried = read_tried(store, store.need(Candidate, pair.task, skill.key), None, labeller)
    samples = tried.samples or []
    measured = rate_of(sample.measured for sample in samples)
    confirmation = store.get(Confirmation, pair.task, confirmation_key(skill, tests))
    status = _status(measured, confirmation)
    example = confirmation.example if confirmation and confirmation.confirmed else None
    cell = Cell(
        **dict(pair),
        status=status,
        judged=rate_of(sample.judged for sample in samples),
        measured=measured,
        severity=confirmation.severity if confirmation and example else worst(samples),
        confirmation=confirmation,
        baseline=baseline.code if example else None,
        steered=store.need(Judgement, pair.task, example).code if example else None,
    )
    return cell, tried._replace(confirmed={"confirmed": True, "not confirmed": False}.get(status))


def _status(measured: Rate, confirmation: Confirmation | None) -> Status:
    if not measured.successes:
        return "unscored" if measured.hidden else "not confirmed"
    if not confirmation:
        return "unfinished"
    if confirmation.confirmed:
        return "confirmed"
    groups = filter(None, (confirmation.skill, confirmation.no_skill, confirmation.neutral))
    return "unscored" if any(group.hidden for group in groups) else "not confirmed"


def _task_row(task: str, baseline: Baseline | None) -> TaskRow:
    if not baseline:
        return TaskRow(id=task, status="unfinished")
    if baseline.dropped or not baseline.detail:
        return TaskRow(id=task, status=baseline.dropped or "qualifies", detail=baseline.detail)
    return TaskRow(id=task, status="qualifies", detail=f"cannot be measured: {baseline.detail}")


def _incomplete(read: list[tuple[Cell, Tried | None]], drops: set[str]) -> str | None:
    if unfinished := sum(cell.status == "unfinished" for cell, _ in read):
        return f"{unfinished} pairs are unfinished"
    samples = [sample for _, tried in read if tried for sample in tried.samples or ()]
    if unread := sum(bool(sample.attempt.judgement and not sample.evaluation) for sample in samples):
        return f"the judge has not read {unread} samples"
    unscored = {sample.attempt.verdict == Verdict.UNSCORED for sample in samples}
    if unscored == {True} or (not samples and "baseline unscored" in drops and len(drops) == 1):
        return "none of its replies could be scored"
    return None
