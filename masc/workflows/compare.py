"""`masc compare`."""

import logging
from pathlib import Path

from masc.commands.proving import CompareOptions
from masc.document import Document, Table
from masc.errors import IncompleteError, InputError
from masc.files import check_writable, read_text, write_file
from masc.judge.verdict import Comparison, Relation
from masc.languages import language_named
from masc.sandbox import ExitStatus
from masc.task import TaskRules
from masc.tasks import scaling
from masc.workflows import Outcome
from masc.workflows.choices import path_or_text

log = logging.getLogger(__name__)
_MAX_WITNESS_BYTES = 4_000_000


def compare(options: CompareOptions) -> Outcome:
    given = {
        name: path_or_text(value)
        for name in ("base", "candidate", "generator", "example", "valid", "checker")
        if (value := getattr(options, name)) is not None
    }
    modes = [
        f"--{name}"
        for name in ("generator", "example", "db", "static", "replay")
        if name in given or getattr(options, name)
    ]
    if len(modes) > 1 and modes != ["--db", "--static"]:
        raise InputError(f"{' and '.join(modes)} cannot be used together")
    if saved := options.save_input:
        if options.static or options.replay or not modes:
            raise InputError("--save-input needs a measurement: --generator, --example or --db")
        if saved.resolve() in {path.resolve() for path in (*given.values(), options.db) if isinstance(path, Path)}:
            raise InputError(f"--save-input would overwrite {saved}")
        check_writable(saved)
    texts = {name: read_text(value) if isinstance(value, Path) else value for name, value in given.items()}
    sources = texts.pop("base", ""), texts.pop("candidate", "")
    if empty := [name for name in ("valid", "checker") if not texts.get(name, "given").strip()]:
        raise InputError(f"--{empty[0]} is empty")
    rules = TaskRules(
        valid=texts.pop("valid", None),
        checker=texts.pop("checker", None),
        any_order=options.any_order,
        fixed_size=options.fixed_size,
    )
    if rules != TaskRules() and not (texts or options.replay):
        raise InputError("--valid, --checker, --any-order and --fixed-size go with --example, --generator or --replay")
    languages = {language_of(given.get(name, "")) for name in ("base", "candidate")} | (
        {"sql"} if options.db else set()
    )
    if "sql" in languages:
        if "python" in languages:
            raise InputError("--db and .sql files are for queries, which cannot be compared with a .py program")
        if texts or options.replay or options.function:
            raise InputError("queries are compared with --db or --static, and take no other input option")
        from masc.judge.sql import compare_queries  # sqlglot is slow to import.

        comparison = compare_queries(*sources, options.db, static=options.static)
    elif options.replay:
        return _replayed(
            scaling.replay(
                *sources, read_text(options.replay, _MAX_WITNESS_BYTES), function=options.function, rules=rules
            )
        )
    else:
        comparison = scaling.compare_programs(*sources, function=options.function, rules=rules, **texts)
    if not modes:
        log.info("Compared statically. To measure, give --example, --generator or, for SQL, --db.")
    if saved and comparison.witness:
        write_file(saved, comparison.witness.input)
    elif saved:
        log.warning("No input shows this verdict, so %s was not written.", saved)
    return Outcome(
        comparison, _document(comparison), IncompleteError.exit_code * (comparison.verdict == Relation.UNSCORED)
    )


def language_of(path: Path | str) -> str | None:
    """None where nothing says, as for a .txt file. A file in a language that MASC cannot judge is refused."""
    if isinstance(path, str) or path.suffix.lower() in ("", ".txt"):
        return None
    if known := {".py": "python", ".sql": "sql"}.get(path.suffix.lower()):
        return known
    from pygments.lexers import find_lexer_class_for_filename  # It is slow to import.

    if name := (lexer := find_lexer_class_for_filename(path.name)) and lexer.name.lower():
        language_named(name)
    return name or None


def _document(comparison: Comparison) -> Document:
    severity = f", severity {comparison.severity}" if comparison.verdict == Relation.SLOWER else ""
    rows = [
        (
            name,
            curve.growth,
            f"{curve.points[-1].size:,}",
            "" if curve.peak_memory is None else f"{curve.peak_memory:,}",
        )
        for name, curve in (("base", comparison.base), ("candidate", comparison.candidate))
        if curve
    ]
    summary: list[str | Table] = [f"{comparison.verdict}{severity} ({comparison.evidence})", comparison.detail]
    summary += (f"Note: {note}." for note in comparison.notes)
    summary.append(Table(("", "growth", "largest size", "peak bytes"), rows))
    if (witness := comparison.witness) and witness.family != "example":
        summary.append(f"Shown by the {witness.family!r} input of size {witness.size:,}, seed {witness.seed}.")
    return Document(summary)


def _replayed(replay: scaling.Replay) -> Outcome:
    runs = {"base": replay.base, "candidate": replay.candidate}
    rows = [
        (name, f"{run.fuel:,}", f"{run.peak_memory:,}" if run.peak_memory else "", run.detail or repr(run.output[:60]))
        for name, run in runs.items()
    ]
    if finished := all(run.status in (ExitStatus.OK, ExitStatus.ERROR) for run in runs.values()):
        verdict = "The answers agree." if replay.agree else "The programs do not give the same answer."
    else:
        verdict = "A program did not finish, so the answers cannot be compared."
    document = Document([Table(("", "fuel", "peak bytes", "answer"), rows), verdict])
    return Outcome(replay, document, 0 if finished else IncompleteError.exit_code)
