"""A study's files: the page, JSON, CSV tables, figures and vectors."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from masc.files import write_file
from masc.probes.activations import SteeringVector
from masc.probes.audit.figures import STYLE
from masc.probes.audit.tables import Table
from masc.probes.function_vectors import figures
from masc.probes.function_vectors.results import EmotionResult, TaskResult
from masc.probes.function_vectors.tables import emotion_tables, task_tables
from masc.record import Record
from masc.report.page import render_page, save_figures
from masc.tables import write_csv

_STYLE: dict[Any, Any] = STYLE | {"text.parse_math": False}  # A language is named by the user's file.


def write_task(folder: Path, result: TaskResult, vector: SteeringVector) -> None:
    with matplotlib.rc_context(_STYLE):
        drawn = {"aie": figures.aie_map(result.ranking, result.heads), "layers": figures.layer_choice(result)}
        _write(folder, "task", result, task_tables(result), drawn, {"accuracy": result.scores})
    choices = [
        {"condition": score.condition, "layers": " ".join(map(str, layers)), "validation": accuracy}
        for score in result.scores[1:]
        for layers, accuracy in zip(result.candidates, score.validation, strict=True)
    ]
    write_csv(folder / "layers.csv", choices)
    vector.save(folder / "vector.safetensors")


def write_emotion(folder: Path, result: EmotionResult, vectors: Mapping[str, SteeringVector]) -> None:
    names = "summaries", "cells", "demonstration_counts", "head_counts", "cosines", "errors", "samples", "sizes"
    with matplotlib.rc_context(_STYLE):
        drawn = {
            "aie": figures.aie_map(result.ranking, result.heads),
            "heads_perturbed": figures.head_count_curves(result, "perturbed"),
            "heads_few_shot": figures.head_count_curves(result, "few_shot"),
            "cosines": figures.cosine_map(result),
            "errors": figures.error_bars(result),
        }
        _write(
            folder, "emotion", result, emotion_tables(result), drawn, {name: getattr(result, name) for name in names}
        )
    for code, vector in vectors.items():
        vector.save(folder / f"vector-{code}.safetensors")


def _write(
    folder: Path,
    study: str,
    result: TaskResult | EmotionResult,
    tables: Mapping[str, Table],
    drawn: Mapping[str, Figure],
    records: Mapping[str, Sequence[Record]],
) -> None:
    write_file(folder / "result.json", result.model_dump_json(indent=2) + "\n")
    for name, rows in {**records, "heads": result.ranking.heads}.items():
        dumped = (row.model_dump_json(exclude={"validation"}) for row in rows)
        write_csv(folder / f"{name}.csv", [json.loads(row, object_hook=_columns) for row in dumped])
    save_figures(folder / "figures", drawn)
    page = render_page(Path(__file__).with_name(f"{study}.html"), result=result, tables=tables, figures=drawn)
    write_file(folder / "report.html", page)


def _columns(fields: dict[str, object]) -> dict[str, object]:
    """An interval becomes two columns, and any other list one cell."""
    return {
        name: (tuple(value) if name == "interval" else " ".join(map(str, value))) if isinstance(value, list) else value
        for name, value in fields.items()
    }
