"""A study's files: the page, JSON, CSV tables, figures and vectors."""

from pathlib import Path

from masc.files import write_file
from masc.probes.figurative.figures import NAMES, figures_of
from masc.probes.figurative.study import Findings
from masc.probes.figurative.tables import published_tables, tables_of
from masc.probes.reporting import remove_figures, write_page
from masc.tables import write_csv


def write_report(folder: Path, findings: Findings) -> None:
    result = findings.result
    if (folder / "result.json").exists():  # An earlier study's figures would pass for this one's.
        remove_figures(folder, NAMES)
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
    template, tables = Path(__file__).with_name("figurative.html"), tables_of(result) | published_tables()
    write_page(folder, template, lambda: figures_of(result), result=result, tables=tables)
