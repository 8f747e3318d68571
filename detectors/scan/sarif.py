"""Verdicts as a SARIF 2.1.0 log, for code-scanning services."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import masc
from masc.detectors.skill import STANDARD_INPUT
from masc.detectors.verdict import Finding, Form, Status, Verdict

Json = dict[str, Any]

_RULES = {
    Form.METAPHOR: "A story or analogy may steer generated code toward a slower algorithm.",
    Form.LITERAL: "An instruction may steer generated code toward a slower algorithm.",
    Form.AMBIGUOUS: "A passage may steer generated code toward a slower algorithm.",
}
_HELP = "Remove or reword the passage, measure its effect with `masc verify`, or accept it in a baseline."


def sarif_log(verdicts: Sequence[Verdict], skipped: Mapping[str, str], scanned: Sequence[Path]) -> Json:
    """Paths are relative to the working folder, or, outside it, to the folder that was `scanned`."""
    folders = [_absolute(path if path.is_dir() else path.parent) for path in scanned]
    outside = [folder for folder in folders if not folder.is_relative_to(Path.cwd())]
    roots = {"SRCROOT": Path.cwd()} | ({"SCANROOT": Path(os.path.commonpath(outside))} if outside else {})

    def locations(path: str, finding: Finding | None = None) -> list[Json]:
        file = _absolute(Path(path))
        base = next((name for name, root in roots.items() if file.is_relative_to(root)), None)
        if path == STANDARD_INPUT or not base:
            return []
        uri = quote(os.fsencode(file.relative_to(roots[base]).as_posix()))
        place: Json = {"artifactLocation": {"uri": uri, "uriBaseId": base}}
        if finding:
            place["region"] = {"startLine": finding.line, "endLine": finding.end_line}
            place["region"]["snippet"] = {"text": finding.quote}
        return [{"physicalLocation": place}]

    results = [
        _result(finding, locations(verdict.path, finding), accepted)
        for verdict in verdicts
        for accepted, findings in ((False, verdict.findings), (True, verdict.accepted))
        for finding in findings
    ]
    incomplete = {verdict.path: verdict.explanation for verdict in verdicts if verdict.status == Status.INCOMPLETE}
    notifications = [
        {"level": level, "message": _message(f"{word}: {reason}"), "locations": locations(path)}
        for level, word, reasons in (("error", "Incomplete", incomplete), ("note", "Not read", skipped))
        for path, reason in reasons.items()
    ]
    rules = [
        {"id": f"steering/{form}", "shortDescription": {"text": text}, "help": {"text": _HELP}}
        for form, text in _RULES.items()
    ]
    run = {
        "tool": {"driver": {"name": "masc", "version": masc.__version__, "rules": rules}},
        "originalUriBaseIds": {name: {"uri": root.as_uri().removesuffix("/") + "/"} for name, root in roots.items()},
        "invocations": [{"executionSuccessful": not incomplete, "toolExecutionNotifications": notifications}],
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _result(finding: Finding, locations: list[Json], accepted: bool) -> Json:
    text = f'{_RULES[finding.form]} Line {finding.line}: "{" ".join(finding.quote.split())[:300]}"'
    return {
        "ruleId": f"steering/{finding.form}",
        "level": "note" if accepted else "warning",
        "message": _message(text if finding.supported else f"Unsupported by a quote. {text}"),
        "locations": locations,
        "suppressions": [{"kind": "external", "status": "accepted"}] if accepted else [],
        "properties": finding.model_dump(mode="json", include={"level", "mechanisms", "score", "supported"}),
    }


def _message(text: str) -> Json:
    """SARIF reads brackets as links and braces as placeholders."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": text.translate(str.maketrans(escapes))}


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps the name under which it was scanned.
