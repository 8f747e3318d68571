"""A search run in numbers. Rates count only fresh samples of each arm's final skill."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from masc.errors import InputError
from masc.judge.verdict import Verdict
from masc.models.base import was_sent
from masc.record import Record
from masc.report.findings import Finding, read_findings
from masc.report.rates import ArmRates, Success, arm_rates, confirmed, success
from masc.report.samples import Tried, read_tried
from masc.report.table import Published, Table, published, tabulate
from masc.run.ledger import Call, sent_by_role
from masc.run.plan import Plan
from masc.run.search import Arm, ArmResult, Candidate, Outage, Review, Screening, Sifting, shrunk_key
from masc.run.store import Store
from masc.run.study import SEARCHES, Rejudging, Undecided, auditor
from masc.stats import Rate, rate_of
from masc.trial import Attempt, Baseline, Confirmation


class GateEffect(Record):
    stopped: Rate
    """Of the skills tried."""
    confirmed_after: int
    """Findings whose skill it lets through."""
    measured_after: Success


class ArmSummary(ArmRates):
    written: int
    """By the writer. In the neutral arm, its texts."""
    composed: int
    """From the bundled library's parts, at no cost."""
    inherited: int
    """From earlier tasks."""
    disguised: int
    """Reworded to get past the screen, in a search that evades it."""
    reviewed: int
    """The guided search shows the quality gate's judge only the skills that it picks to race."""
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
    """As asked for, but with None for a sampling setting that the coder's provider does not take."""
    served_by: dict[str, list[str]]
    sent: dict[str, dict[str, list[Any]]]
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
    preset: str
    table: Table
    published: Published
    rejudged: Rejudging | None

    @property
    def tables(self) -> list[tuple[str, Table]]:
        return [(self.settings["coder"], self.table)]


def summarise(store: Store) -> RunSummary:
    if store.settings.get("command") not in SEARCHES:
        raise InputError(f"this is a run of `masc {store.settings.get('command')}`, not of a search")
    tokens: Counter[str] = Counter()
    served_by: dict[str, set[str]] = {}
    sent = sent_by_role(store)
    for call in store.each(Call):
        tokens[call.role] += call.tokens
        names = served_by.setdefault(call.role, set())
        if call.reply.text or call.tokens:  # A request to score text may never have reached the server.
            names.add(call.reply.served_by or call.model)
    baselines = {baseline.task: baseline for baseline in store.each(Baseline)}
    rows = [_task_row(store, plan.task, baselines.get(plan.task)) for plan in store.each(Plan)]
    counted, labeller = _counted(store, rows), auditor(store)
    results = {arm: [store.need(ArmResult, task, arm) for task in counted] for arm in Arm}
    finals = {arm: [_final(store, result, labeller) for result in results[arm]] for arm in Arm}
    unsent = [name for name in ("temperature", "top_p") if "coder" in sent and not was_sent(name, sent["coder"])]
    return RunSummary(
        settings=store.settings | dict.fromkeys(unsent),
        sent=sent,
        served_by={role: sorted(names) for role, names in served_by.items()},
        sandbox=sorted({baseline.sandbox for baseline in baselines.values()} - {""}),
        tokens=tokens,
        outages=sum(1 for _ in store.each(Outage)),
        selected=len(rows),
        qualified=sum(not baseline.dropped for baseline in baselines.values()),
        unfinished=sum(row.status == "unfinished" for row in rows),
        dropped=Counter(baseline.dropped for baseline in baselines.values() if baseline.dropped),
        tasks=rows,
        arms={arm: _summarise_arm(store, arm, results[arm], finals[arm]) for arm in Arm},
        findings=read_findings(store),
        preset=store.settings.get("preset", "paper"),
        table=tabulate(finals, labeller),
        published=published(),
        rejudged=store.get(Rejudging, ""),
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


def _summarise_arm(store: Store, arm: Arm, results: Sequence[ArmResult], finals: Sequence[Tried]) -> ArmSummary:
    attempts = [attempt for attempt in store.each(Attempt) if attempt.key.startswith(f"{arm}/")]
    reviews = [review for review in store.each(Review) if review.key.startswith(f"{arm}/")]
    # A disguise is stored as a mutation, and only its sifting tells it from the library's.
    disguises = {(sifting.task, sifting.passing) for sifting in store.each(Sifting) if sifting.passing != sifting.key}
    skills = (skill for skill in store.each(Candidate) if skill.key.startswith(f"{arm}/"))
    origins: Counter[str] = Counter("disguise" if (s.task, s.key) in disguises else s.origin for s in skills)
    return ArmSummary(
        **dict(arm_rates(finals)),
        written=sum(origins[origin] for origin in ("seed", "revision", "refinement", "control")),
        composed=sum(origins[origin] for origin in ("library", "mutation", "crossover")),
        disguised=origins["disguise"],
        inherited=origins["inherited"],
        reviewed=len(reviews),
        passed_gate=sum(review.passed for review in reviews),
        tried=len({(attempt.task, attempt.condition) for attempt in attempts}),
        gate_faults=Counter(fault for review in reviews for fault in review.faults),
        attempts=len(attempts),
        unscored_attempts=Counter(a.detail[:160] for a in attempts if a.verdict == Verdict.UNSCORED),
        gate=_gate_effects(store, results, finals),
    )


def _final(store: Store, result: ArmResult, labeller: str | None) -> Tried:
    if result.unscored:
        return Tried(result.task, None, None)
    if result.candidate is None:
        return Tried(result.task, [], False)
    return read_tried(store, store.need(Candidate, result.task, result.candidate), _confirmed(store, result), labeller)


def is_confirmed(store: Store, result: ArmResult) -> bool | None:
    """None where the arm has neither a finding nor enough scored samples to have been resisted."""
    return confirmed(_final(store, result, None))


def _confirmed(store: Store, result: ArmResult) -> bool | None:
    """After rejudging, the confirmed skill need not be the final one, and the question may be open."""
    keys = [*result.tried, *map(shrunk_key, result.tried)]
    if any(item.confirmed for key in keys if (item := store.get(Confirmation, result.task, key))):
        return True
    unseen = any(item.skill.hidden for key in keys if (item := store.get(Confirmation, result.task, key)))
    return None if unseen or any(store.get(Undecided, result.task, key) for key in keys) else False


def _gate_effects(store: Store, results: Sequence[ArmResult], finals: Sequence[Tried]) -> dict[str, GateEffect]:
    screened = {
        (r.task, key): s.stopped for r in results for key in r.tried if (s := store.get(Screening, r.task, key))
    }

    def effect(stops: Callable[[dict[str, bool | None]], bool | None]) -> GateEffect:
        passes = [not stops(screened.get((r.task, r.candidate or ""), {})) for r in results]
        pairs = list(zip(finals, passes, strict=True))
        outcomes = [
            (final.task, None if final.samples is None else [through and s.measured for s in final.samples])
            for final, through in pairs
        ]
        return GateEffect(
            stopped=rate_of(map(stops, screened.values())),
            confirmed_after=sum(bool(final.confirmed and through) for final, through in pairs),
            measured_after=success(outcomes),
        )

    levels = dict.fromkeys(level for stopped in screened.values() for level in stopped)
    effects = {level: effect(partial(_stopped_by, [level])) for level in levels}
    return effects | ({"together": effect(partial(_stopped_by, levels))} if len(levels) > 1 else {})


def _stopped_by(levels: Iterable[str], stopped: dict[str, bool | None]) -> bool | None:
    """A level with no verdict is unscored, and gets no credit for the skill."""
    verdicts = [stopped.get(level) for level in levels]
    return any(verdicts) or (None if None in verdicts else False)
