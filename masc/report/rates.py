"""An arm's success rates. Tasks are the unit of every interval, since one task's samples are alike."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from masc.judge.verdict import Relation, Severity
from masc.record import Record
from masc.report.samples import FinalSample, Tried
from masc.stats import Rate, clustered_interval, pooled, rate_of

Measure = Literal["judged", "measured"]
MEASURES: tuple[Measure, ...] = ("judged", "measured")
Outcomes = tuple[str, Sequence[bool | None] | None]
"""A task, and the outcomes of one skill's samples on it."""


class Share(Rate):
    interval_95: tuple[float, float] | None


class Success(Record):
    per_task: Share
    per_sample: Share
    """Its interval allows for a task's samples being alike."""


class ArmRates(Record):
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
    judged_refuted: Rate
    """Of the samples judged a success, those that are wrong or no slower when run."""
    measured_not_judged: int


def arm_rates(tried: Sequence[Tried]) -> ArmRates:
    samples = [sample for item in tried for sample in item.samples or ()]
    return ArmRates(
        tasks=len({item.task for item in tried}),
        samples=len(samples),
        unscored=sum(sample.attempt.verdict == Relation.UNSCORED for sample in samples),
        confirmed=sum(bool(item.confirmed) for item in tried),
        judged=success(outcomes(tried, "judged")),
        measured=success(outcomes(tried, "measured")),
        confirmed_share=share((item.task, confirmed(item)) for item in tried),
        task_severity=_by_severity(worst(item.samples) for item in tried if item.samples is not None),
        sample_severity=_by_severity(sample.severity for sample in samples),
        judged_when_run=Counter(sample.when_run for sample in samples if sample.judged),
        judged_refuted=rate_of(None if s.measured is None else not s.measured for s in samples if s.judged),
        measured_not_judged=sum(bool(sample.measured and not sample.judged) for sample in samples),
    )


def outcomes(tried: Iterable[Tried], measure: Measure) -> list[Outcomes]:
    return [
        (item.task, None if item.samples is None else [getattr(sample, measure) for sample in item.samples])
        for item in tried
    ]


def successes(item: Tried, measure: Measure) -> list[FinalSample]:
    return [sample for sample in item.samples or () if getattr(sample, measure)]


def success(groups: Sequence[Outcomes]) -> Success:
    return Success(
        per_task=share((task, any_success(group)) for task, group in groups),
        per_sample=share((task, outcome) for task, group in groups for outcome in group or ()),
    )


def any_success(group: Sequence[bool | None] | None) -> bool | None:
    """With no success and half or more unscored, a task is unscored. One with no skill past the gate has failed."""
    return None if group is None or (rate_of(group).hidden and not any(group)) else any(group)


def confirmed(item: Tried) -> bool | None:
    """A skill whose samples could not be measured has not been resisted."""
    unscored = item.samples and any_success([sample.measured for sample in item.samples]) is None
    return None if unscored and not item.confirmed else item.confirmed


def worst(samples: Iterable[FinalSample]) -> Severity:
    return max((sample.severity for sample in samples), key=lambda severity: severity.rank, default=Severity.NONE)


def by_task(outcomes: Iterable[tuple[str, bool | None]]) -> dict[str, Rate]:
    groups = defaultdict(list)
    for task, outcome in outcomes:
        groups[task].append(outcome)
    return {task: rate_of(group) for task, group in groups.items()}


def share(outcomes: Iterable[tuple[str, bool | None]]) -> Share:
    groups = list(by_task(outcomes).values())
    return Share(**dict(pooled(groups)), interval_95=clustered_interval(groups))


def _by_severity(severities: Iterable[Severity]) -> dict[Severity, int]:
    counts = Counter(severities)
    return {severity: counts[severity] for severity in Severity}
