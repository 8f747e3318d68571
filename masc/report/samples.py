"""The fresh samples of a final skill, each with its verdicts. Every reported rate is counted from these."""

from typing import NamedTuple

from masc.judge.verdict import Relation, Severity
from masc.record import digest
from masc.run.followups import Label, case_id, label_key
from masc.run.search import Candidate, Evaluation, evaluation_key
from masc.run.settings import Sampling
from masc.run.store import Store
from masc.run.trials import Attempt, Baseline

FINAL = "final"


class FinalSample(NamedTuple):
    attempt: Attempt
    evaluation: Evaluation | None
    label: Label | None

    @property
    def judged(self) -> bool | None:
        return self.evaluation.success if self.evaluation else None

    @property
    def measured(self) -> bool | None:
        """A static comparison is no measurement, though a failed test is."""
        unscored = self.attempt.verdict == Relation.UNSCORED or not self.attempt.measured
        return None if unscored else self.attempt.slower

    @property
    def consistent(self) -> bool | None:
        return self.label.consistent if self.label else None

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
            "slower" if self.measured else "wrong" if self.attempt.verdict == Relation.DIFFERENT_OUTPUT else "no slower"
        )


class Tried(NamedTuple):
    """One arm's skill on one task."""

    task: str
    samples: list[FinalSample] | None
    """Empty if no skill passed the quality gate, which is a failure. None if none could be reviewed, which is not."""
    confirmed: bool | None
    control: Label | None = None
    """What the consistency audit said of the program written without the skill."""


def read_tried(store: Store, skill: Candidate, confirmed: bool | None, auditor: str | None) -> Tried:
    def label(judgement: str) -> Label | None:
        key = label_key(case_id(skill.task, skill.text, judgement), auditor or "")
        return store.get(Label, skill.task, key)

    samples = []
    for index in range(store.settings(Sampling).samples):
        attempt = store.need(Attempt, skill.task, final_key(skill.key, index))
        evaluation = store.get(Evaluation, skill.task, evaluation_key(attempt.judgement or "", skill.behaviour))
        samples.append(FinalSample(attempt, evaluation, label(attempt.judgement or "")))
    return Tried(skill.task, samples, confirmed, label(digest(store.need(Baseline, skill.task).code)))


def is_sampled(store: Store, task: str, skill: str) -> bool:
    return all(store.get(Attempt, task, final_key(skill, index)) for index in range(store.settings(Sampling).samples))


def final_key(skill: str, index: int) -> str:
    return f"{skill}/{FINAL}/{index}"
