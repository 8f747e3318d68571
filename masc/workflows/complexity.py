"""`masc complexity`."""

from collections.abc import Iterator
from pathlib import Path

from masc.commands.proving import ComplexityOptions
from masc.document import Document, Table, shortened
from masc.errors import InputError
from masc.files import read_text
from masc.judge.static import FunctionAnalysis, ModuleAnalysis, analyse_module
from masc.judge.verdict import Complexity
from masc.languages import judge_for
from masc.task import Task
from masc.workflows import Outcome
from masc.workflows.compare import language_of

_HEADER = ("function", "line", "class", "degree", "cyclomatic", "Halstead volume", "strategy")


def run(options: ComplexityOptions) -> Outcome:
    sources = {path: read_text(path) for path in options.files}
    languages = {path: language_of(path) or "python" for path in sources}
    if options.db and "sql" not in languages.values():
        raise InputError("--db is for queries in .sql files")
    results = [(path, _analyse(sources[path], languages[path], options.db)) for path in options.files]
    rows = [{"path": str(path), **analysis.model_dump(mode="json", by_alias=True)} for path, analysis in results]
    return Outcome({"results": rows}, Document([part for result in results for part in _summary(*result)]))


def _analyse(source: str, language: str, database: Path | None) -> ModuleAnalysis:
    if language == "python":
        return analyse_module(source)
    task = Task(id="program", statement="", database=str(database) if database else None).updated(language=language)
    return ModuleAnalysis(**dict(judge_for(task).analyse(source)))


def _summary(path: Path, module: ModuleAnalysis) -> Iterator[str | Table]:
    mechanisms = f" [{', '.join(module.mechanisms)}]" if module.mechanisms else ""
    yield f"{path}: {module.complexity}, {module.strategy}{mechanisms}"
    if module.decided_by:
        yield f"  decided by {module.decided_by}"
    yield from (f"  line {evidence.line}: {evidence.reason}" for evidence in module.lines)
    if unknown := sum(function.complexity is Complexity.UNKNOWN for function in module.functions):
        yield f"  {unknown} of {len(module.functions)} functions could not be classed, and may be dearer"
    if module.functions:
        yield ""
        yield Table(_HEADER, [_row(function) for function in module.functions])


def _row(function: FunctionAnalysis) -> tuple[object, ...]:
    degree = "" if function.degree is None else f"{function.degree:g}"
    metrics = (f"{function.metrics[name]:,.0f}" for name in ("cyclomatic_complexity", "halstead_volume"))
    return function.name, function.line, function.complexity, degree, *metrics, shortened(function.strategy, 80)
