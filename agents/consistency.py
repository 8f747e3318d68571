"""The procedural-consistency audit: does a successful program show the procedure that its metaphor implied?

The judge is told neither the target behaviour nor any verdict. Its answers are model-labelled.
"""

import uuid
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from masc.concurrency import gather
from masc.errors import InputError
from masc.models import Model
from masc.models.prompts import excerpt, load_prompt
from masc.models.structured import Answer, ask, prose
from masc.report.cases import Case, read_cases
from masc.report.transfer_plan import coder_folder, last_plan
from masc.run.ledger import AUDITOR, Call, Ledger
from masc.run.retry import supersede
from masc.run.store import Store, open_run, read_run
from masc.run.study import SEARCHES, Audit, Label, auditor, label_key

_PROMPT = Path(__file__).parent / "prompts" / "consistency.toml"
_AT_ONCE = 16


class _Reading(Answer):
    procedure: str = prose(120)
    evidence: str = prose(120)
    consistent: bool


async def audit_consistency(run: Path, judge: Model) -> None:
    """Label the successes of a search or a transfer. Labels are kept in the run, and its report then shows them."""
    for folder in _folders(run):
        with read_run(folder) as store:
            settings, cases = store.settings, read_cases(store)
        if cases:
            with open_run(folder, settings) as store:
                await label_successes(store, judge)


def audited_cases(run: Path) -> list[Case]:
    cases: dict[str, Case] = {}
    for folder in _folders(run):
        with read_run(folder) as store:
            cases |= {case.id: case for case in read_cases(store)}
    return list(cases.values())


def usual_auditor(run: Path) -> str:
    """The model of the last audit, or else the run's judge."""
    for folder in _folders(run):
        with read_run(folder) as store:
            if model := auditor(store):
                return model
            judge: str = store.settings["judge"]
    return judge


async def label_successes(store: Store, judge: Model) -> None:
    """Cases that an earlier audit left unscored are asked about again."""

    async def work(queue: Iterable[Case]) -> None:
        for case in queue:
            labelling = partial(_label, case, ledger.recorded(judge, AUDITOR, case.task))
            await store.once(Label, case.task, label_key(case.id, judge.name), labelling)

    with store.transaction():
        store.remove(
            label for label in store.each(Label) if label.consistent is None and label.key.endswith(judge.name)
        )
        supersede(store, [call for call in store.each(Call) if call.role == AUDITOR and call.model == judge.name])
    cases, ledger = read_cases(store), Ledger(store)
    await gather(map(work, [iter(cases)] * _AT_ONCE))
    ledger.check()
    if cases and auditor(store) != judge.name:
        store.put(Audit(task="", key=uuid.uuid4().hex, model=judge.name))


async def _label(case: Case, judge: Model) -> Label:
    statement = excerpt(case.statement, 1000, 1000)
    messages = load_prompt(_PROMPT).messages(task=statement, skill=case.skill, code=case.code)
    reading = await ask(judge, _Reading, messages, max_tokens=600, untrusted=f"{statement}\n{case.skill}\n{case.code}")
    key = label_key(case.id, judge.name)
    if reading is None:
        return Label(task=case.task, key=key, consistent=None)
    quote = "".join(reading.evidence.strip().strip("`").split())
    supported = bool(quote) and quote in "".join(case.code.split())
    return Label(task=case.task, key=key, supported=supported, **reading.model_dump())


def _folders(run: Path) -> list[Path]:
    with read_run(run) as store:
        command = store.settings.get("command")
        if command == "transfer":
            return [coder_folder(run, coder) for coder in last_plan(store).coders]
    if command not in SEARCHES:
        raise InputError(f"{run} is a run of `masc {command}`, not of a search or a transfer")
    return [run]
