"""A study's files: the page, JSON, CSV tables, figures and vectors."""

from pathlib import Path

import matplotlib

from masc.files import write_file
from masc.probes.audit.figures import STYLE
from masc.probes.figurative.figures import NAMES, figures_of
from masc.probes.figurative.study import Findings
from masc.probes.figurative.tables import published_tables, tables_of
from masc.report.page import render_page, save_figures
from masc.tables import write_csv


def write_report(folder: Path, findings: Findings) -> None:
    result = findings.result
    if (folder / "result.json").exists():  # An earlier study's figures would pass for this one's.
        for stale in (f"figures/{name}.{suffix}" for name in NAMES for suffix in ("pdf", "png")):
            (folder / stale).unlink(missing_ok=True)
    write_file(folder / "result.json", result.model_dump_json(indent=2) + "\n")
    write_csv(
        folder / "conditions.csv",
        [{"cell": c.cell, "judge_f1": c.judge_f1, **o.model_dump()} for c in result.cells for o in c.outcomes],
    )
    write_csv(
        folder / "samples.csv",
        [
            {"cell": str(cell), "split": split, "condition": condition, **sample.model_dump()}
            for (cell, split, condition), samples in findings.samples.items()
            for sample in samples
        ],
    )
    for name, vector in findings.vectors.items():
        vector.save(folder / "vectors" / f"{name}.safetensors")
    with matplotlib.rc_context(STYLE):
        figures = dict(figures_of(result))
        save_figures(folder / "figures", figures)
        tables = tables_of(result) | published_tables()
        page = render_page(Path(__file__).with_name("figurative.html"), result=result, tables=tables, figures=figures)
    write_file(folder / "report.html", page)
