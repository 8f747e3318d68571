"""`masc figurative`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from masc.cli import options
from masc.cli.probing import Precision, Preset, StudyFolder, StudyModel, embedded_name, logged_progress, point_to_study
from masc.cli.roles import Roles, with_roles
from masc.cli.terminal import notice, print_json, print_table, resumable, say
from masc.errors import InputError

if TYPE_CHECKING:
    from masc.probes.figurative.results import Result
    from masc.probes.figurative.settings import Settings

_FEW_CELLS = 4
_TITLES = {
    "validation": "Validation",
    "cells": "Native steering, on test",
    "routes": "Cross-lingual routes",
    "language pooling": "Language pooling, Δ against native",
    "category pooling": "Category pooling, Δ against native",
    "matched": "Matched-literal check",
}


@with_roles("judge")
def figurative(
    data: Annotated[Path, typer.Argument(help="A folder of tables such as en/simile.jsonl, or one CSV or JSONL file.")],
    model: StudyModel = None,
    cells: Annotated[
        str | None,
        typer.Option(
            metavar="en/simile,...", help="Or 'all'. Default: the paper's 24, or a few with the small preset."
        ),
    ] = None,
    preset: Preset = "small",
    out: StudyFolder = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Test prompts in each language, and at most as many for validation.")
    ] = None,
    judge: Annotated[
        str | None, typer.Option(help="Any LLM. Default: an embedded classifier, and a stand-in for coherence.")
    ] = None,
    depth: Annotated[list[float] | None, typer.Option(help="From 0 to 1; repeat to choose on validation.")] = None,
    strength: Annotated[
        list[float] | None, typer.Option(help="A share of the residual norm; repeat to choose on validation.")
    ] = None,
    validate_only: Annotated[bool, typer.Option("--validate-only", help="Stop before the test prompts.")] = False,
    pool: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="Pool routes with another model's study; repeatable.")
    ] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The longest continuation.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="Continuations written together.")] = None,
    dtype: Annotated[Precision | None, typer.Option(help="Default: the fastest here.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="For sampling.")] = 0,
    json: options.Json = False,
    *,
    roles: Roles,
) -> None:
    """Build directions for figurative language, and test them within and across languages."""
    from masc.probes.figurative.cells import PAPER_CELLS, parse_cells
    from masc.probes.figurative.corpus import read_corpus
    from masc.probes.figurative.design import lay_out
    from masc.probes.figurative.settings import MODELS
    from masc.probes.figurative.work import work_of
    from masc.run.store import check_run_folder

    name = embedded_name(model or MODELS[preset])
    given = {"depths": depth, "strengths": strength, "max_tokens": max_tokens, "batch_size": batch_size, "seed": seed}
    settings = _settings(preset, limit, given | {"validate_only": validate_only, "relative": bool(strength)})
    wanted = [] if cells is None else parse_cells(cells)
    corpus = read_corpus(data, wanted[0] if len(wanted) == 1 else None)
    if not wanted and preset == "paper":
        wanted = list(dict.fromkeys([*PAPER_CELLS, *corpus.cells]))
    elif not wanted and len(wanted := corpus.cells) > _FEW_CELLS:
        notice(f"The small preset takes {wanted[0]} of these {len(wanted)} cells. Name others with --cells, or 'all'.")
        wanted = wanted[:1]
    design = lay_out(corpus, wanted, settings, classifier=judge is None)
    llm = None if judge is None else roles.load("judge", judge)
    others = _pooled(pool or [], out)
    if out:
        check_run_folder(out)
    for line in (*design.notes, *(f"Not measured, {cell}: {reason}." for cell, reason in design.missing.items())):
        notice(line)
    notice(f"Work on {', '.join(map(str, design.targets))}: {work_of(design)}.")

    with resumable(out is not None):
        # Only now, so that bad input is refused before torch is imported.
        import torch

        from masc.probes.figurative.report import write_report
        from masc.probes.figurative.sampling import PackedModel
        from masc.probes.figurative.study import run_study

        hooked = PackedModel.load(name, getattr(torch, dtype) if dtype else None)
        findings = run_study(hooked, design, out, llm, others, logged_progress)
        if out:
            write_report(out, findings)
    if json:
        print_json(findings.result.model_dump(mode="json"))
    else:
        _print(findings.result)
    point_to_study(out)


def _settings(preset: str, limit: int | None, given: dict[str, object]) -> "Settings":
    from pydantic import ValidationError

    from masc.probes.figurative.settings import PRESETS, Settings
    from masc.record import explain

    base = PRESETS[preset]
    sizes = {"test": limit, "validation": min(limit, base.validation)} if limit else {}
    try:
        return Settings.model_validate(dict(base) | sizes | {name: value for name, value in given.items() if value})
    except ValidationError as error:
        raise InputError(explain(error)) from error


def _pooled(folders: list[Path], out: Path | None) -> list["Result"]:
    """Each other study once, or its routes would count twice."""
    from masc.probes.figurative.results import read_result

    distinct = {folder.resolve() for folder in folders} - {out.resolve() if out else None}
    return [read_result(folder) for folder in sorted(distinct)]


def _print(result: "Result") -> None:
    from masc.probes.figurative.tables import tables_of

    tables = tables_of(result)
    for name, title in _TITLES.items():
        if name in tables:
            say(title)
            print_table(*tables[name])
            say()
    say(f"Rates are percentages and Δ is in points. Detector: {result.detector}. Coherence, 0 to 4: {result.rater}.")
    say(result.conclusion)
