"""What the commands that read a model's states share."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Literal

import typer

from masc.cli.terminal import notice, progress
from masc.errors import InputError

log = logging.getLogger(__name__)

Precision = Literal["float32", "bfloat16", "float16"]
StudyModel = Annotated[
    str | None, typer.Option(help="hf:NAME or hf:FOLDER. Default: SmolLM2-360M, or Qwen3-8B with the paper's preset.")
]
Preset = Annotated[Literal["small", "paper"], typer.Option(help="For two cores, or the paper's sizes.")]
StudyFolder = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="For the report and vectors. The same command resumes.")
]


def embedded_name(name: str) -> str:
    """A folder may be named without `hf:`."""
    if name.startswith("hf:"):
        return name
    if not Path(name).is_dir():
        raise InputError(f"{name} would be a served model, whose states cannot be read; pass --model hf:NAME_OR_FOLDER")
    return f"hf:{name}" if name.startswith(("/", ".")) else f"hf:./{name}"


def logged_progress(description: str, total: int, done: int) -> AbstractContextManager[Callable[[], None]]:
    log.info("%s: %d prompts%s", description, total, f", of which {done} are stored" if done else "")
    return progress(description, total, done)


def point_to_study(out: Path | None) -> None:
    notice(f"Report: {out / 'report.html'}" if out else "With --out FOLDER, the study saves its report and vectors.")
