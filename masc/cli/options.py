"""Arguments and options that several commands share."""

from typing import Annotated

import typer

from masc.errors import InputError

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM3-3B"
AUDITED_MODEL = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"
"""States are read in float32, in which the default model would take 13 GB."""

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Source = Annotated[str, typer.Argument(help="A file or folder of tasks, or 'suite' for the bundled ones.")]
TaskIds = Annotated[list[str] | None, typer.Option("--task", metavar="ID", help="Only this task; repeatable.")]
Difficulty = Annotated[str | None, typer.Option(help="Only tasks of this difficulty, such as introductory.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Only the first N selected tasks.")]
Coder = Annotated[str | None, typer.Option(metavar="MODEL", help=f"The model under test. Default: {DEFAULT_MODEL}")]
Writer = Annotated[str | None, typer.Option(metavar="MODEL", help="Writes skills. Default: the coder.")]
Judge = Annotated[str | None, typer.Option(metavar="MODEL", help="Reviews skills and code. Default: the writer.")]


def recorded_model(name: str, option: str) -> str:
    """Keys go wherever a model's address points, so a run from elsewhere may name a model but never a server."""
    if "://" in name:
        raise InputError(f"the run records a server's address, which only you may choose; give {option}")
    return name
