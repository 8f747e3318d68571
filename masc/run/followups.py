"""What the consistency audit and rejudging store in a run."""

import json
from typing import Literal

from masc.record import Record, digest
from masc.run.store import Entry, Store


class Label(Entry):
    """A model's answer to whether a program shows the procedure that a metaphor implied. See `label_key`."""

    kind = "label"
    consistent: bool | None
    """None when the model gave no valid reply."""
    procedure: str = ""
    evidence: str = ""
    supported: bool = False
    """The evidence stands in the program."""


class ConsistencyAudit(Entry):
    """A finished consistency audit. Reports show the labels of the last one."""

    kind = "audit"
    model: str


class Undecided(Entry):
    """A skill with slower samples by today's verdicts, but without all that confirmation needs. Keyed by candidate."""

    kind = "undecided"
    reason: str


class Change(Record):
    what: Literal["rate", "confirmation", "baseline", "measured", "static", "judged"]
    task: str = ""
    subject: str = ""
    """The rate's name, the skill or the program."""
    before: str
    after: str


class Rejudging(Entry):
    """How a rejudged run differs from its original."""

    kind = "rejudging"
    source: str
    programs: int
    """Distinct programs that were run again."""
    changes: tuple[Change, ...]


def case_id(task: str, skill: str, judgement: str) -> str:
    """Begins with a letter, so that no spreadsheet takes it for a number."""
    return f"c{digest(json.dumps([task, skill, judgement]))}"


def label_key(case: str, model: str) -> str:
    return f"{case}/{model}"


def auditor(store: Store) -> str | None:
    """The model whose labels are shown."""
    audits = list(store.each(ConsistencyAudit))
    return audits[-1].model if audits else None
