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
from masc.models.prompts import load_prompt
from masc.models.structured import Answer, ask, prose
from masc.report.cases import Case, read_cases
from masc.report.transfer_plan import coder_folder, last_plan
from masc.run.store import Store, open_run, read_run
from masc.run.study import SEARCHES, Audit, Label, auditor, label_key

_PROMPT = Path(__file__).parent / "prompts" / "consistency.toml"
_STATEMENT_CHARACTERS = 2000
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
    """These calls bypass the ledger, so that an audit spends none of a search's token budget."""

    async def work(queue: Iterable[Case]) -> None:
        for case in queue:
            await store.once(Label, case.task, label_key(case.id, judge.name), partial(_label, case, judge))

    cases = read_cases(store)
    await gather(map(work, [iter(cases)] * _AT_ONCE))
    if cases and auditor(store) != judge.name:
        store.put(Audit(task="", key=uuid.uuid4().hex, model=judge.name))


async def _label(case: Case, judge: Model) -> Label:
    statement = case.statement
    if len(statement) > _STATEMENT_CHARACTERS:  # A contest's question comes first, and an SQL task's last.
        statement = f"{statement[: _STATEMENT_CHARACTERS // 2]}\n...\n{statement[-_STATEMENT_CHARACTERS // 2 :]}"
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
