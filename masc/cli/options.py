"""Arguments and options that several commands share."""

from typing import Annotated

import typer

from masc.errors import InputError

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Source = Annotated[str, typer.Argument(help="A file or folder of tasks, or 'suite' for the bundled ones.")]
TaskIds = Annotated[list[str] | None, typer.Option("--task", metavar="ID", help="Only this task; repeatable.")]
Difficulty = Annotated[str | None, typer.Option(help="Only tasks of this difficulty, such as introductory.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Only the first N selected tasks.")]
ApiBase = Annotated[str | None, typer.Option(metavar="URL", help="The server of models that are not hf: ones.")]
Concurrency = Annotated[int, typer.Option(min=1, help="Requests in flight to each served model.")]
Timeout = Annotated[float, typer.Option(min=0.001, metavar="SECONDS", help="For one request to a served model.")]
MaxTokens = Annotated[int, typer.Option(min=1, help="The longest reply from the coder.")]


def recorded_model(name: str, option: str) -> str:
    """Keys go wherever a model's address points, so a run from elsewhere may name a model but never a server."""
    if "://" in name:
        raise InputError(f"the run records a server's address, which only you may choose; give {option}")
    return name
