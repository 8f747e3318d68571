"""A study's files: the page, JSON, CSV tables, figures and vectors."""

from pathlib import Path

from masc.errors import InputError
from masc.files import write_file
from masc.probes.figurative.cells import ALL_CELLS
from masc.probes.figurative.conditions import SAVED, vector_name
from masc.probes.figurative.figures import NAMES, figures_of
from masc.probes.figurative.results import read_result
from masc.probes.figurative.study import Findings
from masc.probes.figurative.tables import published_tables, tables_of
from masc.probes.reporting import remove_figures, write_page
from masc.tables import write_csv


def write_report(folder: Path, findings: Findings) -> None:
    result = findings.result
    if (folder / "result.json").exists():  # An earlier study's files would pass for this one's.
        remove_figures(folder, NAMES)
        for name in _earlier_vectors(folder) - findings.vectors.keys():
            (folder / "vectors" / f"{name}.safetensors").unlink(missing_ok=True)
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


def _earlier_vectors(folder: Path) -> set[str]:
    """The names that the folder's last report saved its cells' vectors under. Any other file is the user's."""
    try:
        studied = read_result(folder).sizes
    except InputError:
        return set()
    return {vector_name(cell, family) for cell in ALL_CELLS if str(cell) in studied for family in SAVED}
