"""A study's files: the page, JSON, CSV tables, figures and vectors."""

from contextlib import suppress
from pathlib import Path

from masc.document import Document, titled
from masc.errors import InputError
from masc.probes.figurative.cells import ALL_CELLS
from masc.probes.figurative.conditions import SAVED, vector_name
from masc.probes.figurative.figures import figures_of
from masc.probes.figurative.results import read_result
from masc.probes.figurative.study import Findings
from masc.probes.figurative.tables import published_tables, tables_of

_TITLES = {
    "validation": "Validation",
    "cells": "Native steering, on test",
    "routes": "Cross-lingual routes",
    "language pooling": "Language pooling, Δ against native",
    "category pooling": "Category pooling, Δ against native",
    "matched": "Matched-literal check",
}


def document_of(findings: Findings) -> Document:
    result, tables = findings.result, tables_of(findings.result)
    legend = (
        f"Rates are percentages and Δ is in points. Detector: {result.detector}. Coherence, 0 to 4: {result.rater}."
    )
    conditions = [{"cell": c.cell, "judge_f1": c.judge_f1, **o.model_dump()} for c in result.cells for o in c.outcomes]
    samples = [
        {"cell": str(cell), "split": split, "condition": condition, **sample.model_dump()}
        for (cell, split, condition), group in findings.samples.items()
        for sample in group
    ]
    summary, page = [*titled(tables, _TITLES), legend, result.conclusion], Path(__file__).with_name("figurative.html")
    records = {"conditions": conditions, "samples": samples}
    return Document(summary, tables | published_tables(), records, lambda: figures_of(result), page, {"result": result})


def remove_earlier_vectors(folder: Path, findings: Findings) -> None:
    """Those of the folder's last study would pass for this one's. Any other file is the user's."""
    with suppress(InputError):
        studied = read_result(folder).sizes
        earlier = {vector_name(cell, family) for cell in ALL_CELLS if str(cell) in studied for family in SAVED}
        for name in earlier - findings.vectors.keys():
            (folder / "vectors" / f"{name}.safetensors").unlink(missing_ok=True)
