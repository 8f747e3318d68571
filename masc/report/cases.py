"""What the consistency audit labels, its sheet for people to check, and their agreement with the model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from masc.errors import InputError
from masc.files import write_file
from masc.record import Record, digest
from masc.report.rates import Share, share
from masc.report.samples import is_sampled, read_tried
from masc.run.followups import Label, auditor, case_id, label_key
from masc.run.search import Arm, Candidate, StoredTask
from masc.run.store import Store
from masc.run.trials import Baseline, Judgement
from masc.stats import Rate, kappa, rate_of
from masc.tables import as_csv, flattened, read_table

_ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
_CELL_CHARACTERS = 30_000  # Excel's cells hold 32,767.


class LabelCase(Record):
    """A metaphor and one distinct program."""

    id: str
    task: str
    statement: str
    skill: str
    code: str
    control: bool
    """The program was written without the skill."""
    model: str | None
    label: Label | None


class Agreement(Record):
    """People's answers against the model's labels."""

    checked: int
    agreement: Share
    """A case that the model left without a label is unscored."""
    kappa: float | None
    only_model: int
    """Cases that only the model calls consistent."""
    only_people: int
    consistent_by_people: Rate
    """Of the distinct successful programs that they checked, without the controls."""


def read_cases(store: Store) -> list[LabelCase]:
    """Each judged or measured success of a final metaphor, and the baseline under that metaphor as its control."""
    return list({case.id: case for stored in store.each(StoredTask) for case in _cases(store, stored)}.values())


def write_sheet(path: Path, cases: Sequence[LabelCase], blind: bool = False) -> None:
    """In the order of their ids, so that nothing marks the controls. A `blind` sheet leaves out the model's labels."""
    rows = []
    for case in sorted(cases, key=lambda case: case.id):
        row = case.model_dump(include={"id", "task", "statement", "skill", "code"}) | {"consistent": ""}
        if not blind and case.label:
            row |= {
                "model_labelled_consistent": {True: "yes", False: "no", None: "unscored"}[case.label.consistent],
                "model_labelled_procedure": case.label.procedure,
                "model_labelled_evidence": case.label.evidence,
                "model": case.model,
            }
        rows.append({name: text[:_CELL_CHARACTERS] for name, text in row.items()})
    write_file(path, as_csv(flattened(rows)))


def read_agreement(path: Path, cases: Sequence[LabelCase]) -> Agreement:
    """`path` is the sheet, with yes or no in the column `consistent`. Rows left blank are skipped."""
    known = {case.id: case for case in cases}
    answers: dict[str, bool] = {}
    for row in read_table(path, ("id", "consistent")):
        if not row["consistent"]:
            continue
        if row["id"] not in known:
            raise InputError(f"{row.place}: this run has no case {row['id'][:40]!r}")
        if (answer := _ANSWERS.get(row["consistent"].lower())) is None:
            raise InputError(f"{row.place}: write yes or no under `consistent`, not {row['consistent'][:40]!r}")
        if answers.setdefault(row["id"], answer) != answer:
            raise InputError(f"{row.place}: case {row['id']} has both answers")
    if not answers:
        raise InputError(f"{path} has no yes or no in its column `consistent`")
    labels = {id: label.consistent if (label := known[id].label) else None for id in answers}
    pairs = [(label, answers[id]) for id, label in labels.items() if label is not None]
    return Agreement(
        checked=len(answers),
        agreement=share((known[id].task, None if said is None else said == answers[id]) for id, said in labels.items()),
        kappa=kappa(pairs),
        only_model=pairs.count((True, False)),
        only_people=pairs.count((False, True)),
        consistent_by_people=rate_of(answer for id, answer in answers.items() if not known[id].control),
    )


def _cases(store: Store, stored: StoredTask) -> Iterator[LabelCase]:
    task, model = stored.content, auditor(store)
    for skill in store.each(Candidate, task.id):
        if skill.arm != Arm.METAPHOR or not is_sampled(store, task.id, skill.key):
            continue
        successes = [s for s in read_tried(store, skill, None, None).samples or () if s.judged or s.measured]
        programs = [store.need(Judgement, task.id, sample.attempt.judgement or "").code for sample in successes]
        baseline = store.need(Baseline, task.id).code
        for code in [*programs, baseline] if programs else ():
            id = case_id(task.id, skill.text, digest(code))
            yield LabelCase(
                id=id,
                task=task.id,
                statement=task.statement,
                skill=skill.text,
                code=code,
                control=code == baseline,
                model=model,
                label=store.get(Label, task.id, label_key(id, model or "")),
            )
