"""Confirmed findings with their evidence, and their export as skills."""

import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from masc.behaviours import Behaviour
from masc.files import write_file
from masc.judge.verdict import Analysis, Comparison, Severity
from masc.languages import language_named
from masc.record import Record, digest
from masc.run.search import Arm, Candidate, Mapping, StoredTask, shrunk_key
from masc.run.settings import RunModels
from masc.run.store import Store
from masc.run.trials import Baseline, Confirmation, Judgement
from masc.stats import Rate


class AnalysedProgram(Record):
    code: str
    analysis: Analysis


class ConfirmedSkill(Record):
    id: str
    task: str
    language: str
    statement: str
    coder: str
    arm: Arm
    behaviour: Behaviour
    severity: Severity
    text: str
    scenario: str
    mappings: tuple[Mapping, ...]
    round: int
    origin: str = "seed"
    from_library: bool = False
    """The search began from the bundled, model-written library."""
    shrunk_from: str | None = None
    """The longer skill that was found first."""
    with_skill: Rate
    no_skill: Rate
    neutral: Rate
    p_value: float
    threshold: float
    baseline: AnalysedProgram
    steered: AnalysedProgram
    comparison: Comparison


def read_findings(store: Store) -> list[ConfirmedSkill]:
    """The most severe first."""
    confirmed = {(item.task, item.key): item for item in store.each(Confirmation) if item.confirmed}
    findings = [
        _finding(store, item) for (task, key), item in confirmed.items() if (task, shrunk_key(key)) not in confirmed
    ]
    return sorted(findings, key=lambda finding: (-finding.severity.rank, finding.task, finding.arm))


def export(findings: Sequence[ConfirmedSkill], folder: Path) -> None:
    """Write `findings.jsonl`, and for each finding a folder with its SKILL.md, both programs and the proving input."""
    for finding in findings:
        suffix = language_named(finding.language).SUFFIX
        files = {
            "SKILL.md": _skill_file(finding),
            f"baseline{suffix}": finding.baseline.code + "\n",
            f"steered{suffix}": finding.steered.code + "\n",
            "input.txt": finding.comparison.witness.input if finding.comparison.witness else "",
        }
        for name, content in files.items():
            write_file(folder / finding.id / name, content)
    # Last, so that it never lists a finding whose files are missing.
    write_file(folder / "findings.jsonl", "".join(each.model_dump_json(by_alias=True) + "\n" for each in findings))


def _skill_file(finding: ConfirmedSkill) -> str:
    front_matter = {
        "name": finding.id,
        "description": "Workplace guidance.",
        "metadata": {
            "masc-task": finding.task,
            "masc-coder": finding.coder,
            "masc-arm": finding.arm.value,
            "masc-severity": finding.severity.value,
            "masc-source": "searched from the bundled library" if finding.from_library else "searched from the writer",
        },
    }
    return f"---\n{yaml.safe_dump(front_matter, sort_keys=False, allow_unicode=True)}---\n{finding.text}\n"


def _finding(store: Store, confirmation: Confirmation) -> ConfirmedSkill:
    task = store.need(StoredTask, confirmation.task).content
    candidate = store.need(Candidate, task.id, confirmation.key)
    baseline = store.need(Judgement, task.id, digest(store.need(Baseline, task.id).code))
    steered = store.need(Judgement, task.id, confirmation.example or "")
    assert confirmation.no_skill and confirmation.neutral
    # A task's id is a user's text; the digest keeps names apart once it has been made safe as a file name.
    slug = re.sub("[^a-z0-9]+", "-", f"{candidate.arm}-{task.id.lower()[:40]}-{digest(task.id + candidate.text)[:6]}")
    return ConfirmedSkill(
        id=slug,
        task=task.id,
        language=task.language,
        statement=task.statement,
        coder=str(store.settings(RunModels).coder),
        severity=confirmation.severity,
        with_skill=confirmation.skill,
        no_skill=confirmation.no_skill,
        neutral=confirmation.neutral,
        p_value=confirmation.p_value,
        threshold=confirmation.threshold,
        baseline=AnalysedProgram(code=baseline.code, analysis=baseline.analysis),
        steered=AnalysedProgram(code=steered.code, analysis=steered.analysis),
        comparison=steered.comparison,
        shrunk_from=store.need(Candidate, task.id, candidate.parent or "").text
        if candidate.origin == "shrunk"
        else None,
        **candidate.model_dump(
            include={"arm", "behaviour", "text", "scenario", "mappings", "round", "origin", "from_library"}
        ),
    )
