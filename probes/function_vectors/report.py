"""A study's files: the page, JSON, CSV tables, figures and vectors."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from masc.files import write_file
from masc.probes.activations import SteeringVector
from masc.probes.function_vectors import figures
from masc.probes.function_vectors.results import EmotionResult, TaskResult
from masc.probes.function_vectors.tables import emotion_tables, task_tables
from masc.probes.reporting import Figures, Table, write_page
from masc.record import Record
from masc.tables import write_csv


def write_task(folder: Path, result: TaskResult, vector: SteeringVector) -> None:
    def draw() -> Figures:
        yield "aie", figures.aie_map(result.ranking, result.heads)
        yield "layers", figures.layer_choice(result)

    _write(folder, "task", result, task_tables(result), draw, {"accuracy": result.scores})
    choices = [
        {"condition": score.condition, "layers": " ".join(map(str, layers)), "validation": accuracy}
        for score in result.scores[1:]
        for layers, accuracy in zip(result.candidates, score.validation, strict=True)
    ]
    write_csv(folder / "layers.csv", choices)
    vector.save(folder / "vector.safetensors")


def write_emotion(folder: Path, result: EmotionResult, vectors: Mapping[str, SteeringVector]) -> None:
    def draw() -> Figures:
        yield "aie", figures.aie_map(result.ranking, result.heads)
        yield "heads_perturbed", figures.head_count_curves(result, "perturbed")
        yield "heads_few_shot", figures.head_count_curves(result, "few_shot")
        yield "cosines", figures.cosine_map(result)
        yield "errors", figures.error_bars(result)

    names = "summaries", "cells", "demonstration_counts", "head_counts", "cosines", "errors", "samples", "sizes"
    _write(folder, "emotion", result, emotion_tables(result), draw, {name: getattr(result, name) for name in names})
    for code, vector in vectors.items():
        vector.save(folder / f"vector-{code}.safetensors")


def _write(
    folder: Path,
    study: str,
    result: TaskResult | EmotionResult,
    tables: Mapping[str, Table],
    draw: Callable[[], Figures],
    records: Mapping[str, Sequence[Record]],
) -> None:
    write_file(folder / "result.json", result.model_dump_json(indent=2) + "\n")
    for name, rows in {**records, "heads": result.ranking.heads}.items():
        dumped = (row.model_dump_json(exclude={"validation"}) for row in rows)
        write_csv(folder / f"{name}.csv", [json.loads(row, object_hook=_columns) for row in dumped])
    write_page(folder, Path(__file__).with_name(f"{study}.html"), draw, result=result, tables=tables)


def _columns(fields: dict[str, object]) -> dict[str, object]:
    """An interval becomes two columns, and any other list one cell."""
    return {
        name: (tuple(value) if name == "interval" else " ".join(map(str, value))) if isinstance(value, list) else value
        for name, value in fields.items()
    }
