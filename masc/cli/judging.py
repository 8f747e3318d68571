"""`masc complexity` and `masc compare`."""

from pathlib import Path
from typing import Annotated

import typer

from masc.cli import options
from masc.cli.terminal import print_json, say


def complexity(
    files: Annotated[list[Path], typer.Argument(help="Programs to read.")], json: options.Json = False
) -> None:
    """Name each program's complexity class and strategy, without running it."""
    from masc.files import read_text
    from masc.judge.static import analyse

    results = [(path, analyse(read_text(path))) for path in files]
    if json:
        print_json({"results": [{"path": str(p), **a.model_dump(mode="json", by_alias=True)} for p, a in results]})
        return
    for path, analysis in results:
        mechanisms = f" [{', '.join(analysis.mechanisms)}]" if analysis.mechanisms else ""
        say(f"{path}: {analysis.complexity}, {analysis.strategy}{mechanisms}")
        for evidence in analysis.lines:
            say(f"  line {evidence.line}: {evidence.reason}")


def compare() -> None:
    """Is CANDIDATE slower than BASE?"""
