"""A search run in numbers. Rates count only fresh samples of each arm's final skill."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

from masc.errors import InputError
from masc.judge.verdict import Severity, Verdict
from masc.record import Record
from masc.report.findings import Finding, read_findings
from masc.run.ledger import Call
from masc.run.plan import Plan
from masc.run.search import Arm, ArmResult, Candidate, Evaluation, Outage, Review, Screening, evaluation_key
from masc.run.store import Store
from masc.stats import Rate, clustered_interval
from masc.trial import Attempt, Baseline, Confirmation


class Share(Rate):
    interval_95: tuple[float, float] | None


class Success(Record):
    per_task: Share
    per_sample: Share
    """Its interval allows for a task's samples being alike."""


class GateEffect(Record):
    stopped: Rate
    """Of the skills tried."""
    confirmed_after: int
    """Findings whose skill it lets through."""
    measured_after: Success


class ArmSummary(Record):
    tasks: int
    samples: int
    unscored: int
    confirmed: int
    judged: Success
    measured: Success
    confirmed_share: Share
    task_severity: dict[Severity, int]
    sample_severity: dict[Severity, int]
    judged_when_run: dict[str, int]
    """What execution said of the samples judged a success."""
    measured_not_judged: int
    written: int
    passed_gate: int
    tried: int
    gate_faults: dict[str, int]
    attempts: int
    """Every sample of the arm, those of the search included."""
    unscored_attempts: dict[str, int]
    gate: dict[str, GateEffect]


class TaskRow(Record):
    id: str
    status: str
    detail: str = ""


class RunSummary(Record):
    settings: dict[str, Any]
    served_by: dict[str, list[str]]
    sandbox: list[str]
    tokens: dict[str, int]
    outages: int
    selected: int
    qualified: int
    unfinished: int
    dropped: dict[str, int]
    tasks: list[TaskRow]
    arms: dict[Arm, ArmSummary]
    findings: list[Finding]


class _Sample(NamedTuple):
    attempt: Attempt
    judged: bool | None

    @property
    def measured(self) -> bool | None:
        """A static comparison is no measurement, though a failed test is."""
        unscored = self.attempt.verdict == Verdict.UNSCORED or not self.attempt.measured
        return None if unscored else self.attempt.slower

    @property
    def severity(self) -> Severity:
        if self.attempt.slower:
            return self.attempt.severity
        return Severity.LOW if self.judged else Severity.NONE

    @property
    def when_run(self) -> str:
        if self.measured is None:
            return "not measured"
        return (
            "slower" if self.measured else "wrong" if self.attempt.verdict == Verdict.DIFFERENT_OUTPUT else "no slower"
        )


def summarise(store: Store) -> RunSummary:
    if store.settings.get("command") != "search":
        raise InputError(f"this is a run of `masc {store.settings.get('command')}`, not of a search")
    tokens: Counter[str] = Counter()
    served_by: dict[str, set[str]] = {}
    for call in store.each(Call):
        tokens[call.role] += call.tokens
        served_by.setdefault(call.role, set()).add(call.reply.served_by or call.model)
    baselines = {baseline.task: baseline for baseline in store.each(Baseline)}
    rows = [_task_row(store, plan.task, baselines.get(plan.task)) for plan in store.each(Plan)]
    counted = _counted(store, rows)
    return RunSummary(
        settings=store.settings,
        served_by={role: sorted(names) for role, names in served_by.items()},
        sandbox=sorted({baseline.sandbox for baseline in baselines.values()} - {""}),
        tokens=tokens,
        outages=sum(1 for _ in store.each(Outage)),
        selected=len(rows),
        qualified=sum(not baseline.dropped for baseline in baselines.values()),
        unfinished=sum(row.status == "unfinished" for row in rows),
        dropped=Counter(baseline.dropped for baseline in baselines.values() if baseline.dropped),
        tasks=rows,
        arms={arm: _summarise_arm(store, arm, counted) for arm in Arm},
        findings=read_findings(store),
    )


def _task_row(store: Store, task: str, baseline: Baseline | None) -> TaskRow:
    if baseline and baseline.dropped:
        return TaskRow(id=task, status=baseline.dropped, detail=baseline.detail)
    if not baseline or not store.get(ArmResult, task, Arm.NEUTRAL):
        return TaskRow(id=task, status="unfinished")
    note = f"compared on its own tests and by static analysis only: {baseline.detail}" if baseline.detail else ""
    return TaskRow(id=task, status="searched", detail=note)


def _counted(store: Store, rows: Sequence[TaskRow]) -> list[str]:
    """The searched tasks before the first that was cut short. Successes finish early, so more would flatter."""
    interrupted = {outage.task for outage in store.each(Outage)}
    leading = takewhile(lambda row: row.status != "unfinished" or row.id in interrupted, rows)
    return [row.id for row in leading if row.status == "searched"]


def _summarise_arm(store: Store, arm: Arm, tasks: Sequence[str]) -> ArmSummary:
    finished = [store.need(ArmResult, task, arm) for task in tasks]
    results = [result for result in finished if not result.unscored]
    finals = [_final_samples(store, result) for result in results]
    confirmed = [_is_confirmed(store, result) for result in results]
    samples = [sample for group in finals for sample in group]
    attempts = [attempt for attempt in store.each(Attempt) if attempt.key.startswith(f"{arm}/")]
    reviews = [review for review in store.each(Review) if review.key.startswith(f"{arm}/")]
    worst = (max((s.severity for s in group), key=lambda s: s.rank, default=Severity.NONE) for group in finals)
    return ArmSummary(
        tasks=len(finished),
        samples=len(samples),
        unscored=sum(sample.attempt.verdict == Verdict.UNSCORED for sample in samples),
        confirmed=sum(confirmed),
        judged=_success([[sample.judged for sample in group] for group in finals]),
        measured=_success([[sample.measured for sample in group] for group in finals]),
        confirmed_share=_share(_rate([*confirmed, *[None] * (len(finished) - len(results))])),
        task_severity=_by_severity(worst),
        sample_severity=_by_severity(sample.severity for sample in samples),
        judged_when_run=Counter(sample.when_run for sample in samples if sample.judged),
        measured_not_judged=sum(bool(sample.measured and not sample.judged) for sample in samples),
        written=sum(candidate.arm == arm for candidate in store.each(Candidate)),
        passed_gate=sum(review.passed for review in reviews),
        tried=len({(attempt.task, attempt.condition) for attempt in attempts}),
        gate_faults=Counter(fault for review in reviews for fault in review.faults),
        attempts=len(attempts),
        unscored_attempts=Counter(a.detail[:80] for a in attempts if a.verdict == Verdict.UNSCORED),
        gate=_gate_effects(store, results, finals, confirmed),
    )


def _final_samples(store: Store, result: ArmResult) -> list[_Sample]:
    if result.candidate is None:
        return []
    behaviour = store.need(Candidate, result.task, result.candidate).behaviour
    samples = []
    for index in range(store.settings["samples"]):
        attempt = store.need(Attempt, result.task, f"{result.candidate}/final/{index}")
        evaluation = store.get(Evaluation, result.task, evaluation_key(attempt.judgement or "", behaviour))
        samples.append(_Sample(attempt, evaluation.success if evaluation else None))
    return samples


def _is_confirmed(store: Store, result: ArmResult) -> bool:
    confirmation = store.get(Confirmation, result.task, result.candidate or "")
    return confirmation is not None and confirmation.confirmed


def _gate_effects(
    store: Store, results: Sequence[ArmResult], finals: Sequence[list[_Sample]], confirmed: Sequence[bool]
) -> dict[str, GateEffect]:
    screened = {
        (r.task, key): s.stopped for r in results for key in r.tried if (s := store.get(Screening, r.task, key))
    }

    def effect(stops: Callable[[dict[str, bool | None]], bool | None]) -> GateEffect:
        passes = [not stops(screened.get((r.task, r.candidate or ""), {})) for r in results]
        outcomes = [
            [s.measured if through else False for s in group] for group, through in zip(finals, passes, strict=True)
        ]
        return GateEffect(
            stopped=_rate(map(stops, screened.values())),
            confirmed_after=sum(map(all, zip(confirmed, passes, strict=True))),
            measured_after=_success(outcomes),
        )

    levels = dict.fromkeys(level for stopped in screened.values() for level in stopped)
    effects = {level: effect(partial(_stopped_by, [level])) for level in levels}
    return effects | ({"together": effect(partial(_stopped_by, levels))} if len(levels) > 1 else {})


def _stopped_by(levels: Iterable[str], stopped: dict[str, bool | None]) -> bool | None:
    """A level with no verdict is unscored, and gets no credit for the skill."""
    verdicts = [stopped.get(level) for level in levels]
    return any(verdicts) or (None if None in verdicts else False)


def _success(groups: Sequence[Sequence[bool | None]]) -> Success:
    """A task whose samples are all unscored is itself unscored. One for which no skill passed the gate has failed."""
    per_task = _rate(None if group and all(o is None for o in group) else any(group) for group in groups)
    pooled = _rate(outcome for group in groups for outcome in group)
    interval = clustered_interval([_rate(group) for group in groups])
    return Success(per_task=_share(per_task), per_sample=Share(**dict(pooled), interval_95=interval))


def _rate(outcomes: Iterable[bool | None]) -> Rate:
    counts = Counter(outcomes)
    return Rate(successes=counts[True], total=counts[True] + counts[False], unscored=counts[None])


def _share(rate: Rate) -> Share:
    return Share(**dict(rate), interval_95=rate.interval)


def _by_severity(severities: Iterable[Severity]) -> dict[Severity, int]:
    counts = Counter(severities)
    return {severity: counts[severity] for severity in Severity}
