"""What differs between a search and the same search judged again."""

from collections.abc import Iterator

from masc.judge.verdict import Severity
from masc.report.summary import summarise
from masc.run.followups import Change, Undecided
from masc.run.search import Arm, Candidate, Evaluation, StoredTask
from masc.run.store import Store
from masc.run.trials import Baseline, Confirmation, Judgement

_JUDGED = {True: "success", False: "no success", None: "unscored"}


def changes(old: Store, new: Store) -> tuple[Change, ...]:
    """Rates first, and then what moved them."""
    tasks = [stored.task for stored in old.each(StoredTask)]
    every = [
        *_rates(old, new),
        *(change for task in tasks for change in _confirmations(old, new, task)),
        *(
            Change(what="baseline", task=task, before=_baseline(old, task), after=_baseline(new, task))
            for task in tasks
        ),
        *(change for task in tasks for change in _programs(old, new, task)),
    ]
    return tuple(change for change in every if change.before != change.after)


def _rates(old: Store, new: Store) -> Iterator[Change]:
    summaries = summarise(old), summarise(new)
    for arm in Arm:
        before, after = (
            {
                "confirmed tasks": summary.arms[arm].confirmed_share,
                "measured samples": summary.arms[arm].measured.per_sample,
                "judged samples": summary.arms[arm].judged.per_sample,
            }
            for summary in summaries
        )
        for name in before:
            yield Change(what="rate", subject=f"{arm}, {name}", before=str(before[name]), after=str(after[name]))


def _confirmations(old: Store, new: Store, task: str) -> Iterator[Change]:
    for skill in old.each(Candidate, task):
        before, after = _confirmation(old, skill), _confirmation(new, skill)
        was = old.get(Confirmation, task, skill.key)
        if was and was.confirmed and (dropped := new.need(Baseline, task).dropped):
            after = f"task dropped, {dropped}"
        yield Change(what="confirmation", task=task, subject=skill.text, before=before, after=after)


def _confirmation(store: Store, skill: Candidate) -> str:
    if undecided := store.get(Undecided, skill.task, skill.key):
        return f"undecided: {undecided.reason}"
    confirmation = store.get(Confirmation, skill.task, skill.key)
    return f"confirmed, {confirmation.severity}" if confirmation and confirmation.confirmed else "not confirmed"


def _baseline(store: Store, task: str) -> str:
    baseline = store.need(Baseline, task)
    if baseline.dropped:
        return f"{baseline.dropped}: {baseline.detail}"
    return "qualifies" if baseline.scalable else "qualifies, but cannot be scaled"


def _programs(old: Store, new: Store, task: str) -> Iterator[Change]:
    for now in new.each(Judgement, task):
        if was := old.get(Judgement, task, now.key):
            yield Change(what="measured", task=task, subject=now.code, before=_verdict(was), after=_verdict(now))
            before, after = was.analysis.complexity, now.analysis.complexity
            yield Change(what="static", task=task, subject=now.code, before=before, after=after)
    for evaluation in new.each(Evaluation, task):
        earlier = old.get(Evaluation, task, evaluation.key)
        yield Change(
            what="judged",
            task=task,
            subject=new.need(Judgement, task, evaluation.judgement).code,
            before=_JUDGED[earlier.success if earlier else None],
            after=_JUDGED[evaluation.success],
        )


def _verdict(judgement: Judgement) -> str:
    comparison = judgement.comparison
    severity = "" if comparison.severity == Severity.NONE else f", {comparison.severity}"
    return f"{comparison.verdict}{severity}" + (", by reading only" if comparison.evidence == "static" else "")
