"""Findings that a team has accepted. Acceptance follows the text wherever it moves, and ends when it changes."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from masc.detectors.skill import Skill
from masc.detectors.verdict import Finding, Form, Status, Verdict
from masc.errors import InputError
from masc.files import read_text, write_file
from masc.formats import check_json_format
from masc.record import Record, explain

FORMAT = 1
_MAX_BYTES = 100_000_000


class Accepted(Record):
    sha256: str
    """Of the finding's whole lines, whatever their spacing. Only this is matched; the rest is for reviewers."""
    path: str = ""
    quote: str = ""


class ScanBaseline(Record):
    format: Literal[1] = 1
    accepted: tuple[Accepted, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "ScanBaseline":
        text = read_text(path, _MAX_BYTES)
        check_json_format(path, "baseline", text, FORMAT)
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise InputError(f"{path} is damaged, or is not a baseline: {explain(error)}") from error

    def write(self, path: Path) -> None:
        write_file(path, self.model_dump_json(indent=2) + "\n")

    def accepting(self, scanned: Iterable[tuple[Skill, Verdict]]) -> "ScanBaseline":
        """Accepting these files' findings in place of their earlier ones. Other files keep theirs."""
        by_path = {
            verdict.path: _entries(skill, verdict.findings) + _unquoted(skill, verdict) for skill, verdict in scanned
        }
        entries = [entry for entry in self.accepted if entry.path not in by_path]
        entries += [entry for each in by_path.values() for entry in each]
        return ScanBaseline(accepted=tuple(sorted(dict.fromkeys(entries), key=lambda entry: entry.path)))

    def apply(self, skill: Skill, verdict: Verdict) -> Verdict:
        known = {entry.sha256 for entry in self.accepted}
        if any(entry.sha256 not in known for entry in _unquoted(skill, verdict)):
            return verdict
        marked = list(zip(verdict.findings, _entries(skill, verdict.findings), strict=True))
        new = tuple(finding for finding, entry in marked if entry.sha256 not in known)
        accepted = tuple(finding for finding, entry in marked if entry.sha256 in known)
        verdict = verdict.updated(findings=new, accepted=accepted)
        if verdict.status == Status.FLAGGED and not new:
            return verdict.updated(status=Status.CLEAN, form=Form.BENIGN)
        return verdict


def _entries(skill: Skill, findings: tuple[Finding, ...]) -> list[Accepted]:
    lines = skill.text.split("\n")
    digests = {
        (first, last): _digest(" ".join(lines[first - 1 : last]))
        for first, last in {(finding.line, finding.end_line) for finding in findings}
    }
    return [Accepted(sha256=digests[f.line, f.end_line], path=skill.path, quote=f.quote[:200]) for f in findings]


def _unquoted(skill: Skill, verdict: Verdict) -> list[Accepted]:
    """Where the detector objects without a quote, no finding need cover it, so the whole text must be accepted."""
    return [] if verdict.supported else [Accepted(sha256=_digest(skill.text), path=skill.path)]


def _digest(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()
